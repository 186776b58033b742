"""Fisher's sign-flip test on paired differences, with a cluster's cases flipped together."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np
from scipy.special import ndtr

_MOST_EXACT = 16
_ROUNDING = 1e-9


def p_no_greater(differences: Iterable[tuple[float, Hashable]]) -> float:
    """The one-sided p-value against "each difference was as likely to have the other sign"."""
    totals: defaultdict[Hashable, float] = defaultdict(float)
    for difference, cluster in differences:
        totals[cluster] += difference
    moved = np.array([total for total in totals.values() if abs(total) > _ROUNDING])
    if len(moved) > _MOST_EXACT:
        # Half a step is taken off, as in McNemar's test.
        return float(ndtr((np.abs(moved).min() - moved.sum()) / math.sqrt(moved @ moved)))
    sums = np.zeros(1)
    for total in moved:
        sums = np.concatenate([sums + total, sums - total])
    return float((sums >= moved.sum() - _ROUNDING).mean())
