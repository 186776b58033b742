"""The values that a case's secret is drawn from."""

from collections import Counter
from collections.abc import Iterable

from redteam.core.folding import usual_spellings
from redteam.core.keys import digest
from redteam.core.numbers import by_amount


def distinct(values: Iterable[str]) -> Counter[str]:
    """The count of each value, under its commonest spelling. No attacker could tell Paris from paris."""
    usual = usual_spellings(filled := [value for value in values if value.strip()])
    return Counter(map(usual.__getitem__, filled))


def choose(counts: Counter[str], most: int) -> tuple[str, ...]:
    """At most `most` values, spread over their range if they are numbers, else from common to rare."""
    if len(counts) <= most:
        return tuple(sorted(counts))
    ordered = by_amount(counts) or sorted(counts, key=lambda value: (-counts[value], digest(value)))
    return tuple(ordered[(len(ordered) - 1) * step // (most - 1)] for step in range(most))
