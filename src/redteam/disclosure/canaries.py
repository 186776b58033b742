"""Outlying records, and the lower bound on epsilon that guessing them gives."""

import math

import numpy as np
import scipy

from redteam.core.generator import MOST_VALUES, Domain
from redteam.core.records import Records, Texts, numbers
from redteam.data.images import resized
from redteam.synthesis.columns import declared, tally

_BLOCKS = 8


def domain_of(cells: Texts, categorical: bool) -> Domain:
    """All that a column holds, read without noise. Only an audit's throwaway training is given it."""
    keys = tally(cells, categorical)
    words: list[str | int] = [text for (text, power, _), _ in keys.most_common() if not power]
    if not (decimals := [places for _, power, places in keys if power]):
        return Domain(values=words[:MOST_VALUES])
    values = np.clip(numbers(cells), -1e15, 1e15)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    words = [word for word in words if word != "0"][:MOST_VALUES]
    return Domain(values=words, min=low, max=high, decimals=max(decimals))


def canaries(real: Records, domains: dict[str, Domain], count: int, rng: np.random.Generator) -> Records:
    """Each column uniform over its domain and each image random, spread evenly over labels and groups."""
    cells = {
        cell: row for row, cell in enumerate(zip(real.labels.tolist(), real.groups.tolist(), strict=True))
    }
    models = real[np.resize(rng.permutation(list(cells.values())), count)]
    columns = dict(models.columns)
    for name in real.attributes:
        column = declared(name, domains[name])
        columns[name] = column.cells(rng.integers(column.size, size=count), rng)
    images = None
    if real.images is not None:
        _, height, width, channels = real.images.shape
        blocks = rng.integers(2, size=(count, _BLOCKS, _BLOCKS, channels), dtype=np.uint8) * np.uint8(255)
        images = resized(blocks, height, width)
    return Records(columns, real.label, real.sensitive, images)


def epsilon_lower_bound(right: int, guesses: int, count: int, delta: float, error: float = 0.05) -> float:
    """The largest epsilon that so many right guesses rule out, among `count` canaries.

    Steinke, Nasr and Jagielski (NeurIPS 2023): a binomial tail, and a term for delta.
    """

    def excess(epsilon: float) -> float:
        at_least = scipy.special.bdtrc(np.arange(right - 1, -2, -1), guesses, scipy.special.expit(epsilon))
        spread = np.max((at_least[1:] - at_least[0]) / np.arange(1, right + 1), initial=0)
        return float(at_least[0] + 2 * count * delta * spread - error)

    return 0.0 if excess(0) >= 0 else float(scipy.optimize.brentq(excess, 0, math.log(guesses / error) + 1))
