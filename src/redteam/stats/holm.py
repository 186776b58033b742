"""Holm's correction for many tests."""

from collections.abc import Mapping


def holm[Key](p_values: Mapping[Key, float]) -> dict[Key, float]:
    """Adjusted so that the chance of any false alarm at a level is at most that level."""
    adjusted, highest = {}, 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[key] = highest = min(max(highest, (len(p_values) - rank) * p_values[key]), 1.0)
    return adjusted
