"""Measures of fairness and fidelity, and the bootstrap that gives them intervals."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import rel_entr

from redteam.core.records import Floats, Ints
from redteam.core.results import Estimate

_DRAWS = 30
_T = 2.045
"""Student's 97.5% point for that many draws."""


def bootstrap(
    statistic: Callable[..., float], sizes: Sequence[int], rng: np.random.Generator, high: float
) -> Estimate:
    """`statistic` takes a weight for each row of each sample."""
    value = min(statistic(*(np.ones(size) for size in sizes)), high)
    draws = [statistic(*(rng.exponential(size=size) for size in sizes)) for _ in range(_DRAWS)]
    width = _T * float(np.std(draws, ddof=1))
    return Estimate(value, max(value - width, 0.0), min(value + width, high))


def _shares(bins: Ints, size: int, weights: Floats) -> Floats:
    return np.asarray(np.bincount(bins, weights, size) / weights.sum())


def group_kl(groups: Ints, count: int, weights: Floats) -> float:
    """Of the groups' shares from equal ones, in nats."""
    return max(float(rel_entr(_shares(groups, count, weights), 1 / count).sum()), 0.0)


def equalized_odds(labels: Ints, predicted: Ints, groups: Ints, weights: Floats) -> float:
    """The widest gap between two groups in how often a true label gets some prediction."""
    counts = np.zeros((groups.max() + 1, labels.max() + 1, predicted.max() + 1))
    np.add.at(counts, (groups, labels, predicted), weights)
    totals = counts.sum(axis=2, keepdims=True)
    rates, seen = counts / np.maximum(totals, 1e-300), totals > 0
    gaps = rates.max(axis=0, where=seen, initial=0) - rates.min(axis=0, where=seen, initial=1)
    return max(float(gaps.max()), 0.0)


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
