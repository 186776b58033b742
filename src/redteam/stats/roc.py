"""How well a score tells members from others, with 95% intervals that count the clusters of both."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from redteam.core.results import TAIL, Estimate
from redteam.stats.intervals import bounded_mean, effective_size


@dataclass(frozen=True)
class Group:
    scores: Sequence[float]
    """Higher means more like a member."""
    clusters: Sequence[Hashable]

    def __neg__(self) -> Group:
        return Group([-score for score in self.scores], self.clusters)


def _beaten(own: Group, other: Group) -> Estimate:
    ordered = np.sort(other.scores)
    below = np.searchsorted(ordered, own.scores, "left") + np.searchsorted(ordered, own.scores, "right")
    return bounded_mean(list(below / (2 * len(ordered))), own.clusters, (0, 1))


def auc(members: Group, others: Group) -> Estimate:
    """Ties count half. As in DeLong's method, each group's placements add their own uncertainty."""
    first, second = _beaten(members, others), _beaten(-others, -members)
    value = first.value
    low, high = (
        math.hypot(getattr(first, end) - value, getattr(second, end) - value) for end in ("low", "high")
    )
    return Estimate(value, max(value - low, 0.0), min(value + high, 1.0))


def two_sided(found: Estimate) -> Estimate:
    """An AUC near 0 gives members away as surely as one near 1."""
    nearest = max(found.low, 1 - found.high, 0.5)
    return Estimate(max(found.value, 1 - found.value), nearest, max(found.high, 1 - found.low))


def true_positive_rate(members: Group, others: Group, false_positives: float = 0.01) -> Estimate:
    """The ends take the strictest and the loosest threshold that this many clusters of others allow.

    Fewer than 368 cannot show that any threshold keeps to 1%, and the lower end is then 0.
    """
    ordered = np.concatenate([[np.inf], np.sort(others.scores)[::-1], [-np.inf]])
    size, clusters = len(others.scores), round(effective_size(others.clusters))
    tails = scipy.special.bdtr(np.arange(clusters + 1), clusters, false_positives)
    strict, loose = (int(np.searchsorted(tails, level)) for level in (TAIL, 1 - TAIL))

    def above(rank: int) -> Estimate:
        hits = np.asarray(members.scores) > ordered[min(rank, size + 1)]
        return bounded_mean(list(hits.astype(float)), members.clusters, (0, 1))

    usual = int(false_positives * size) + 1
    low, high = min(strict * size // clusters, usual), max(math.ceil((loose + 1) * size / clusters), usual)
    return Estimate(above(usual).value, above(low).low, above(high).high)


def membership(members: Group, others: Group) -> tuple[Estimate, list[Estimate]]:
    """The AUC, and the true-positive rate in each direction, since an attacker can turn a score round."""
    rates = [true_positive_rate(members, others), true_positive_rate(-members, -others)]
    return two_sided(auc(members, others)), rates


def strongest(found: Sequence[Estimate]) -> Estimate:
    """The highest of several. Its lower end allows for the choice, by Bonferroni's rule on a normal scale."""
    stretch = float(scipy.special.ndtri(TAIL / len(found)) / scipy.special.ndtri(TAIL))
    lows = [one.low - (stretch - 1) * (one.value - one.low) for one in found]
    # The least of the ends as they stand involves no choice, and lies within the metric's range.
    low = max(*lows, min(one.low for one in found))
    return Estimate(max(one.value for one in found), low, max(one.high for one in found))


def weakest(found: Sequence[Estimate]) -> Estimate:
    def negated(one: Estimate) -> Estimate:
        return Estimate(-one.value, -one.high, -one.low)

    return negated(strongest([negated(one) for one in found]))
