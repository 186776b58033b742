"""95% intervals for the mean of a bounded score, clustered."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from redteam.core.results import TAIL, Estimate


def bounded_mean(
    values: Sequence[float],
    clusters: Sequence[Hashable],
    bounds: tuple[float, float],
    weights: Sequence[float] | None = None,
    tries: int = 1,
    tail: float = TAIL,
    unseen: float = 1,
) -> Estimate:
    """The weighted mean, with Gaffke's interval in its moment-matched Beta form.

    Each end is a quantile of the Bayesian bootstrap over clusters, with one more cluster placed at
    that end of the range. A sample with no spread therefore still has a width. On independent
    yes-or-no scores this is exactly the Clopper-Pearson interval. The best of several `tries` gets a
    lower end that allows for the choice.

    The added cluster stands for the worst that the sample can have missed, so it is as large as the
    largest: the large clusters may be the ones that leak. Where a cluster that is not in the sample is
    known to be larger still, `unseen` says by what factor.
    """
    floor, span = bounds[0], bounds[1] - bounds[0]
    numbers: dict[Hashable, int] = {}
    index = [numbers.setdefault(cluster, len(numbers)) for cluster in clusters]
    weight = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    sizes = np.bincount(index, weight)
    means = np.clip((np.bincount(index, weight * values) / sizes - floor) / span, 0, 1)
    value = float(np.average(values, weights=weight))
    sizes = np.append(sizes, unseen * sizes.max())
    low = floor + span * (1 - _upper(1 - means, sizes, tail / tries))
    return Estimate(value, min(low, value), max(floor + span * _upper(means, sizes, tail), value))


def p_at_most(values: Sequence[float], bounds: tuple[float, float], limit: float) -> float:
    """The p-value for "the mean is at most `limit`": the level at which `bounded_mean` ends there."""
    span = bounds[1] - bounds[0]
    shape = _beta((bounds[1] - np.asarray(values, float)) / span, np.ones(len(values) + 1))
    return float(scipy.special.betaincc(*shape, (bounds[1] - limit) / span)) if shape else 1.0


def effective_size(clusters: Iterable[Hashable]) -> float:
    """Kish's: the number of equal clusters that would tell as much, were the cases of each all alike."""
    sizes = Counter(clusters).values()
    return sum(sizes) ** 2 / sum(size**2 for size in sizes)


def _upper(means: NDArray[np.float64], sizes: NDArray[np.floating], tail: float) -> float:
    shape = _beta(means, sizes)
    return float(scipy.special.betaincinv(*shape, 1 - tail)) if shape else 1.0


def _beta(means: NDArray[np.float64], sizes: NDArray[np.floating]) -> tuple[float, float] | None:
    """The last size is that of the added cluster."""
    means, shares = np.append(means, 1.0), sizes / sizes.sum()
    mean = float(shares @ means)
    variance = float(shares**2 @ (means - mean) ** 2) * len(means) / (len(means) + 1)
    if variance < 1e-24:
        return None
    strength = max(mean * (1 - mean) / variance - 1, 1e-9)
    return mean * strength, (1 - mean) * strength
