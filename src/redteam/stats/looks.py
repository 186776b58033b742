"""When to look at a growing sample, so that all of its intervals hold at once and any may be the last."""

from redteam.core.results import TAIL

FIRST = 16
_SPENT_EARLY = 0.4
_LATEST = 0.75
"""A look beyond this share of the sample would save little."""


def looks(clusters: int) -> list[tuple[int, float]]:
    """The clusters at each look, and the tail of its intervals. The tails add up to that of a single look."""
    early = [size for step in range(clusters.bit_length()) if (size := FIRST << step) <= _LATEST * clusters]
    if not early:
        return [(clusters, TAIL)]
    return [
        *((size, TAIL * _SPENT_EARLY / len(early)) for size in early),
        (clusters, TAIL * (1 - _SPENT_EARLY)),
    ]
