"""Measures of fairness and fidelity, and their intervals."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from redteam.core.records import Floats, Ints
from redteam.core.results import TAIL, Estimate

type Rows = NDArray[Any]
type Measure = Callable[[Rows, Rows, Floats, Floats], float]
"""Of two samples, with a weight for each of their rows."""

_DRAWS = 30
_T = 2.045
"""Student's 97.5% point for that many draws."""
_SHUFFLES = 4
_SHARE_DRAWS = 2000


def distance(
    measure: Measure, parts: Sequence[tuple[Rows, Rows]], rng: np.random.Generator, high: float
) -> Estimate:
    """The mean over pairs of samples, with a bootstrap interval.

    Two samples of one source lie some way apart, so the lower end also drops by the distance that is
    left once their rows are mixed.
    """

    def mean(pairs: Sequence[Sequence[Rows]], weigh: Callable[[int], Floats] = np.ones) -> float:
        return fmean(measure(fake, real, weigh(len(fake)), weigh(len(real))) for fake, real in pairs)

    def mixed() -> list[list[Rows]]:
        return [np.split(rng.permutation(np.concatenate(pair)), [len(pair[0])]) for pair in parts]

    value = min(mean(parts), high)
    draws = [mean(parts, lambda size: rng.exponential(size=size)) for _ in range(_DRAWS)]
    # No resampling shows a kind of row that a sample lacks. Only in a share is its effect bounded.
    unseen = fmean(1 - TAIL ** (1 / min(map(len, pair))) for pair in parts) if high == 1 else 0
    width = math.hypot(_T * float(np.std(draws, ddof=1)), unseen)
    noise = fmean(mean(mixed()) for _ in range(_SHUFFLES))
    return Estimate(value, max(value - noise - width, 0.0), min(value + width, high))


def _shares(bins: Ints, size: int, weights: Floats) -> Floats:
    return np.asarray(np.bincount(bins, weights, size) / weights.sum())


def group_kl(groups: Ints, count: int, rng: np.random.Generator) -> Estimate:
    """Of the groups' shares from equal ones, in nats.

    As in `bounded_mean`, each end is a quantile of the Bayesian bootstrap with one more row, in the group
    that moves it outwards. The lower end sheds the (count - 1) / 2n that each of the two samplings adds.
    """
    sizes = np.bincount(groups, minlength=count)

    def divergence(weights: Floats) -> Floats:
        shares = weights / weights.sum(axis=-1, keepdims=True)
        return np.asarray(scipy.special.rel_entr(shares, 1 / count).sum(axis=-1).clip(0, math.log(count)))

    def end(group: np.intp, level: float) -> float:
        draws = rng.gamma(sizes + (np.arange(count) == group), size=(_SHARE_DRAWS, count))
        return float(np.quantile(divergence(draws), level))

    value = float(divergence(sizes.astype(float)))
    low = end(sizes.argmin(), TAIL) - (count - 1) / len(groups)
    return Estimate(value, min(max(low, 0.0), value), max(end(sizes.argmax(), 1 - TAIL), value))


def equalized_odds(labels: Ints, predicted: Ints, groups: Ints) -> Estimate:
    """The widest gap between two groups in how often a true label gets some prediction.

    Each gap has Newcombe's interval, from Clopper and Pearson's. The lower end allows for the choice.
    """
    counts = np.zeros((labels.max() + 1, groups.max() + 1, max(int(predicted.max()) + 1, 2)))
    np.add.at(counts, (labels, groups, predicted), 1)
    # A group that never has a label has no rate for it.
    tables = [seen for own in counts if len(seen := own[own.any(axis=1)]) > 1]
    tries = sum(len(own) * (len(own) - 1) * own.shape[1] for own in tables) / 2

    def widest(hits: Floats) -> list[float]:
        misses = hits.sum(axis=1, keepdims=True) - hits
        rates, others = hits / (hits + misses), ~np.eye(len(hits), dtype=bool)

        def reach(tail: float) -> tuple[Floats, Floats]:
            """How far below and above each rate the truth may lie."""
            low, short = (
                np.where(a > 0, scipy.special.betaincinv(a, b + 1, tail), 0)
                for a, b in [(hits, misses), (misses, hits)]
            )
            return rates - low, 1 - short - rates

        gaps, (below, above) = rates[:, None] - rates, reach(TAIL / tries)
        low = gaps - np.hypot(below[:, None], above)
        below, above = reach(TAIL)
        return [float(end[others].max()) for end in (gaps, low, gaps + np.hypot(above[:, None], below))]

    if not tables:
        return Estimate(0.0, 0.0, 1.0)
    return Estimate(*map(float, np.max([widest(own) for own in tables], axis=0).clip(0, 1)))


def variation(fake: Ints, real: Ints, fake_weights: Floats, real_weights: Floats) -> float:
    """The total variation distance between two samples of bins."""
    size = int(max(fake.max(), real.max())) + 1
    return float(abs(_shares(fake, size, fake_weights) - _shares(real, size, real_weights)).sum() / 2)


def frechet(fake: Floats, real: Floats, fake_weights: Floats, real_weights: Floats) -> float:
    """The squared distance between the Gaussians that are fitted to two samples."""
    samples = [(fake, fake_weights), (real, real_weights)]
    first, second = (np.atleast_2d(np.cov(rows.T, aweights=w, ddof=0)) for rows, w in samples)
    gap = np.subtract(*(np.average(rows, axis=0, weights=w) for rows, w in samples))
    values, vectors = np.linalg.eigh(first)
    root = vectors * np.sqrt(values.clip(min=0))
    overlap = np.sqrt(np.linalg.eigvalsh(root.T @ second @ root).clip(min=0)).sum()
    return max(float(gap @ gap + first.trace() + second.trace() - 2 * overlap), 0.0)
