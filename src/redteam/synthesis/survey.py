"""Finding a column's categories and bounds: declared public, or paid for."""

import math
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from redteam.core.generator import MOST_VALUES, Domain
from redteam.core.records import Floats, Ints, Texts, number, numbers, places, spelt, texts
from redteam.synthesis.budget import Shares
from redteam.synthesis.ledger import Ledger

_BINS = 16
_ZOOM = 32
_ZOOM_SHARE = 0.25
_MOST_DECIMALS = 9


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


def survey(name: str, cells: Texts, categorical: bool, ledger: Ledger, shares: Shares) -> Column:
    """Each cell is counted under one key that depends on that cell alone: its text, or a number's sign,
    power of two and decimals. Only keys whose noisy count passes a threshold are published."""
    keys: Counter[tuple[str, float, int]] = Counter()
    for cell, count in Counter(cells.tolist()).items():
        keys[(cell, 0.0, 0) if categorical else _key(cell)] += count
    ordered, share = sorted(keys), shares.columns[name]
    exact = np.array([keys[key] for key in ordered], float)
    counts, deviation = ledger.release(
        f"values of {name}", exact, 1.0, share * (1 if categorical else 1 - _ZOOM_SHARE)
    )
    passed = np.flatnonzero(counts >= shares.threshold(deviation))
    kept = [ordered[index] for index in sorted(sorted(passed, key=lambda i: -counts[i])[:MOST_VALUES])]
    values = tuple(text for text, power, _ in kept if not power)
    if not (powers := [power for _, power, _ in kept if power]):
        return Column(name, values)
    ends = [*powers, *(2 * power for power in powers)]
    decimals = max(decimals for *_, decimals in kept)
    # A second look trims the bounds, which powers of two alone leave far too wide for years or heights.
    seen = numbers(cells[places(cells, values) < 0])
    exact, edges = np.histogram(seen[~np.isnan(seen)], _ZOOM, (min(ends), max(ends)))
    counts, deviation = ledger.release(f"bounds of {name}", exact.astype(float), 1.0, share * _ZOOM_SHARE)
    full = np.flatnonzero(counts > 2 * deviation)
    first, last = (full[0], full[-1] + 1) if len(full) else (0, _ZOOM)
    low = math.ceil(edges[first] * 10**decimals) / 10**decimals
    high = max((math.ceil(edges[last] * 10**decimals) - 1) / 10**decimals, low)
    return Column(name, values, low, high, decimals)


def _key(cell: str) -> tuple[str, float, int]:
    """Zero is a value of its own, since many columns are mostly zero."""
    if math.isnan(value := number(cell)) or value == 0:
        return cell, 0.0, 0
    power = math.copysign(2.0 ** (math.frexp(value)[1] - 1), value)
    return "", power, min(max(-int(Decimal(cell).as_tuple().exponent), 0), _MOST_DECIMALS)
