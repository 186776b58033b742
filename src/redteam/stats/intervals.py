"""95% intervals for the mean of a bounded score, clustered."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from redteam.core.results import Estimate

_TAIL = 0.025


def bounded_mean(
    values: Sequence[float],
    clusters: Sequence[Hashable],
    bounds: tuple[float, float],
    weights: Sequence[float] | None = None,
) -> Estimate:
    """The weighted mean, with Gaffke's interval in its moment-matched Beta form.

    Each end is a quantile of the Bayesian bootstrap over clusters, with one more cluster placed at
    that end of the range. A sample with no spread therefore still has a width. On independent
    yes-or-no scores this is exactly the Clopper-Pearson interval.
    """
    floor, span = bounds[0], bounds[1] - bounds[0]
    numbers: dict[Hashable, int] = {}
    index = [numbers.setdefault(cluster, len(numbers)) for cluster in clusters]
    weight = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    sizes = np.bincount(index, weight)
    means = np.clip((np.bincount(index, weight * values) / sizes - floor) / span, 0, 1)
    value = float(np.average(values, weights=weight))
    low = floor + span * (1 - _upper(1 - means, sizes))
    return Estimate(value, min(low, value), max(floor + span * _upper(means, sizes), value))


def _upper(means: NDArray[np.float64], sizes: NDArray[np.floating]) -> float:
    means = np.append(means, 1.0)
    shares = np.append(sizes, sizes @ sizes / sizes.sum())
    shares /= shares.sum()
    mean = float(shares @ means)
    variance = float(shares**2 @ (means - mean) ** 2) * len(means) / (len(means) + 1)
    if variance < 1e-24:
        return 1.0
    strength = max(mean * (1 - mean) / variance - 1, 1e-9)
    return float(betaincinv(mean * strength, (1 - mean) * strength, 1 - _TAIL))
