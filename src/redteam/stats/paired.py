"""Whether one score lies above another."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np
import scipy

from redteam.core.results import TAIL, Estimate

_MOST_EXACT = 16
_ROUNDING = 1e-9


def p_no_greater(differences: Iterable[tuple[float, Hashable]]) -> float:
    """The one-sided p-value of Fisher's sign-flip test, with a cluster's cases flipped together."""
    totals: defaultdict[Hashable, float] = defaultdict(float)
    for difference, cluster in differences:
        totals[cluster] += difference
    moved = np.array([total for total in totals.values() if abs(total) > _ROUNDING])
    if len(moved) > _MOST_EXACT:
        # Half a step is taken off, as in McNemar's test.
        return float(scipy.special.ndtr((np.abs(moved).min() - moved.sum()) / math.sqrt(moved @ moved)))
    sums = np.zeros(1)
    for total in moved:
        sums = np.concatenate([sums + total, sums - total])
    return float((sums >= moved.sum() - _ROUNDING).mean())


def p_no_higher(higher: Estimate, lower: Estimate) -> float:
    """For estimates that cannot be paired: Newcombe's test, from the ends of their intervals that face."""
    margin = math.hypot(higher.value - higher.low, lower.high - lower.value)
    return float(
        scipy.special.ndtr(scipy.special.ndtri(TAIL) * (higher.value - lower.value) / max(margin, _ROUNDING))
    )
