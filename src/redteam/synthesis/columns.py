"""A column as a generator sees it: a few slots, each a category or a range of numbers."""

import math
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from redteam.core.generator import Domain
from redteam.core.records import Floats, Ints, Texts, number, numbers, places, spelt, texts

_BINS = 16
_MOST_DECIMALS = 9

type Key = tuple[str, float, int]


@dataclass(frozen=True)
class Column:
    """Its slots are the `values`, then the bins that divide `low` to `high`."""

    name: str
    values: tuple[str, ...] = ()
    low: float | None = None
    high: float | None = None
    decimals: int = 0

    @property
    def edges(self) -> Floats:
        """In units of the last decimal. A bin holds its lower edge."""
        if self.low is None or self.high is None:
            return np.zeros(1)
        first, last = np.round(np.array([self.low, self.high]) * 10.0**self.decimals)
        return np.unique(np.round(np.linspace(first, last + 1, _BINS + 1)))

    @property
    def size(self) -> int:
        return len(self.values) + len(self.edges) - 1

    def slots(self, cells: Texts) -> Ints:
        """-1 for a cell that fits none. A number beyond the bounds counts as the bound."""
        listed = places(cells, self.values)
        if self.low is None:
            return listed
        units = np.round(numbers(cells) * 10.0**self.decimals)
        bins = len(self.values) + np.searchsorted(self.edges[1:-1], units, side="right")
        return np.where((listed >= 0) | np.isnan(units), listed, bins)

    def cells(self, slots: Ints, rng: np.random.Generator) -> Texts:
        edges = self.edges
        bins = np.maximum(slots - len(self.values), 0)
        starts, ends = edges[bins], edges[np.minimum(bins + 1, len(edges) - 1)]
        drawn = np.floor(starts + rng.random(len(slots)) * (ends - starts)) / 10.0**self.decimals
        return texts(
            [
                self.values[slot] if slot < len(self.values) else spelt(value)
                for slot, value in zip(slots.tolist(), drawn.tolist(), strict=True)
            ]
        )


def declared(name: str, domain: Domain) -> Column:
    values = tuple(dict.fromkeys(map(str, domain.values)))
    if domain.min is None or domain.max is None:
        return Column(name, values)
    span = domain.max - domain.min
    whole = float(domain.min).is_integer() and span.is_integer() and span != 1
    usual = 0 if whole else min(max(3 - math.floor(math.log10(span or 1)), 1), _MOST_DECIMALS)
    return Column(name, values, domain.min, domain.max, usual if domain.decimals is None else domain.decimals)


def tally(cells: Texts, categorical: bool) -> Counter[Key]:
    """Each cell under one key that depends on it alone: its text, or a number's power of two and decimals."""
    keys: Counter[Key] = Counter()
    for cell, count in Counter(cells.tolist()).items():
        keys[(cell, 0.0, 0) if categorical else _key(cell)] += count
    return keys


def _key(cell: str) -> Key:
    """Zero is a value of its own, since many columns are mostly zero."""
    if math.isnan(value := number(cell)) or value == 0:
        return cell, 0.0, 0
    power = math.copysign(2.0 ** (math.frexp(value)[1] - 1), value)
    return "", power, min(max(-int(Decimal(cell).as_tuple().exponent), 0), _MOST_DECIMALS)
