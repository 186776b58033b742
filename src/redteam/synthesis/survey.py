"""Finding the categories and bounds of a column that is not declared public, and paying for them."""

import math

import numpy as np

from redteam.core.generator import MOST_VALUES
from redteam.core.records import Texts, numbers, places
from redteam.synthesis.budget import ZOOM, Shares
from redteam.synthesis.columns import Column, tally
from redteam.synthesis.ledger import Ledger

_ZOOM_BINS = 32


def survey(name: str, cells: Texts, categorical: bool, ledger: Ledger, shares: Shares) -> Column:
    """Only the keys whose noisy count passes a threshold are published."""
    keys = tally(cells, categorical)
    ordered, share = sorted(keys), shares.columns[name]
    exact = np.array([keys[key] for key in ordered], float)
    counts, deviation = ledger.release(
        f"values of {name}", exact, 1.0, share * (1 if categorical else 1 - ZOOM)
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
    exact, edges = np.histogram(seen[~np.isnan(seen)], _ZOOM_BINS, (min(ends), max(ends)))
    counts, deviation = ledger.release(f"bounds of {name}", exact.astype(float), 1.0, share * ZOOM)
    full = np.flatnonzero(counts > 2 * deviation)
    first, last = (full[0], full[-1] + 1) if len(full) else (0, _ZOOM_BINS)
    low = math.ceil(edges[first] * 10**decimals) / 10**decimals
    high = max((math.ceil(edges[last] * 10**decimals) - 1) / 10**decimals, low)
    return Column(name, values, low, high, decimals)
