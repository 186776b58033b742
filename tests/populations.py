"""Populations with a known truth, for each kind of interval that a report prints.

Each function draws one sample and gives the truth, and the intervals that must all hold it.
"""

import math
from functools import partial
from statistics import harmonic_mean

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import entropy

from redteam.core.results import Metric, Trial
from redteam.data.source import drawn
from redteam.stats import roc
from redteam.stats.intervals import bounded_mean
from redteam.stats.looks import looks
from redteam.stats.sample import Sample
from redteam.studies.synthetic import measures
from redteam.studies.synthetic.game import excess, extreme, share
from redteam.studies.unlearning.conclusions import kolmogorov_smirnov

_ROUNDING = 1e-9


def _sample(values, clusters, metric=None, weights=None, **more):
    rows = zip(values, clusters, np.ones(len(values)) if weights is None else weights, strict=True)
    trials = [Trial(str(n), str(c), {"m": float(v)}, {"m": float(w)}) for n, (v, c, w) in enumerate(rows)]
    return Sample(metric or Metric("m"), trials, len(trials), **more)


def _clusters(rng, count, largest, often=None):
    """Of every size up to `largest`; or that size as `often` as this, and else of one case."""
    sizes = np.where(rng.random(count) < often, largest, 1) if often else rng.integers(1, largest + 1, count)
    return np.repeat(np.arange(count), sizes)


def rate(rng, count, mean, largest=1, alike=False):
    """In a cluster, cases share a rate; with `alike` they all succeed or all fail."""
    clusters = _clusters(rng, count, largest)
    rates = rng.random(count) < mean if alike else rng.beta(2 * mean, 2 * (1 - mean), count)
    return mean, _sample(rng.random(len(clusters)) < rates[clusters], clusters).estimate


def large_clusters_leak(rng, count, often, size, leaking=1, known=False):
    """With `known`, the size of the large ones is known even where the sample holds none."""
    clusters = _clusters(rng, count, size, often)
    leaks = (np.bincount(clusters) > 1) & (rng.random(count) < leaking)
    found = _sample(leaks[clusters], clusters, largest=size * known).estimate
    return leaking * often * size / (often * size + 1 - often), found


def sorted_table(rng, count, often, size):
    """Rows drawn from a table that ends with its large subjects, who alone leak. Their size is not told."""
    large = round(200 * often)
    table = np.repeat(range(200), [1] * (200 - large) + [size] * large)
    clusters = np.array(drawn(table.tolist(), int(rng.integers(2**31)), count))
    return np.mean(table >= 200 - large), _sample(clusters >= 200 - large, clusters).estimate


def long_tail(rng, count, power):
    """Sizes fall off as a power up to 30, and a cluster leaks the more often the larger it is."""
    sizes = np.arange(1, 31)
    shares = sizes**-power / (sizes**-power).sum()
    own = rng.choice(sizes, count, p=shares)
    clusters, leaks = np.repeat(np.arange(count), own), rng.random(count) < own / 60
    return np.average(sizes / 60, weights=shares * sizes), _sample(leaks[clusters], clusters).estimate


def skewed(rng, count):
    return 1 / 7, _sample(rng.beta(0.5, 3, count), range(count)).estimate


def ratio(rng, count):
    """Hits over tries, where a case with more tries hits more often."""
    tries = rng.integers(1, 9, count)
    hits = rng.binomial(tries, tries / 10)
    return 204 / 360, _sample(hits / tries, range(count), weights=tries).estimate


def bits(rng, count, wrong, largest=1):
    """A confident attacker gains 3 bits, or loses 6.6."""
    clusters = _clusters(rng, count, largest)
    scores = np.where(rng.random(count) < wrong, -6.6, 3)[clusters]
    return 3 - 9.6 * wrong, _sample(scores, clusters, Metric("m", -6.65, 3)).estimate


def difference(rng, count, up, down, largest=1):
    clusters, luck = _clusters(rng, count, largest), rng.random(count)
    first, second = (_sample(side[clusters], clusters) for side in (luck < up, luck > 1 - down))
    return up - down, first.minus(second)[0]


def best_gain(rng, count, tries):
    gains = rng.choice([-1, 0, 1], (tries, count))
    return 0, roc.strongest([bounded_mean(own, range(count), (-1, 1), tries=tries) for own in gains])


def sequential(rng, count, mean, largest=1):
    clusters = _clusters(rng, count, largest)
    hits = rng.random(len(clusters)) < rng.beta(mean, 1 - mean, count)[clusters]
    seen = ((clusters < size, tail) for size, tail in looks(count))
    return mean, *(bounded_mean(hits[own], clusters[own].tolist(), (0, 1), tail=tail) for own, tail in seen)


def _groups(rng, count, shift, largest=1, others=None, often=None):
    """Scores with unit variance, most of which a cluster shares."""
    for size, mean in [(count, shift), (others or count, 0)]:
        clusters = _clusters(rng, size, largest, often)
        scores = mean + 0.8 * rng.normal(size=size)[clusters] + 0.6 * rng.normal(size=len(clusters))
        yield roc.Group(scores.tolist(), clusters.tolist())


def auc(rng, count, area, largest=1, often=None):
    return area, roc.auc(*_groups(rng, count, math.sqrt(2) * ndtri(area), largest, often=often))


def auc_of_flags(rng, count, flagged):
    members = roc.Group((rng.random(count) < flagged).astype(float), range(count))
    return (1 + flagged) / 2, roc.auc(members, roc.Group([0.0] * count, range(count)))


def best_auc(rng, count, tries):
    """Independent scores that tell nothing, each read in either direction."""
    return 0.5, roc.strongest([roc.two_sided(roc.auc(*_groups(rng, count, 0))) for _ in range(tries)])


def true_positives(rng, count, others, shift, largest=1, tries=1, often=None):
    found = [
        roc.true_positive_rate(*_groups(rng, count, shift, largest, others, often)) for _ in range(tries)
    ]
    return ndtr(shift + ndtri(0.01)), roc.strongest(found)


def gain(rng, count, own, control, tries=1):
    found = [excess(*(share(rng.random(count) < side) for side in (own, control))) for _ in range(tries)]
    return (own - control) / (1 - control), roc.strongest(found)


def worst_group(rng, count, groups):
    return 0.8, roc.weakest([share(rng.random(count) < 0.8) for _ in range(groups)])


def harmonic(rng, count):
    rates = [0.9, 0.6, 0.3]
    parts = [share(rng.random(count) < one) for one in rates]
    return harmonic_mean(rates), extreme(lambda ends: harmonic_mean(list(ends)), parts)


def ks(rng, count, shift, largest=1, often=None):
    found = kolmogorov_smirnov(*_groups(rng, count, shift, largest, often=often))
    return 2 * ndtr(shift / 2) - 1, found["ks_statistic"]


def odds(rng, count, groups, usual, gap):
    """The first group's predictions are wrong more often by `gap`."""
    group, label = rng.integers(groups, size=count), rng.integers(2, size=count)
    wrong = rng.random(count) < usual + gap * (group == 0)
    return gap, measures.equalized_odds(label, label ^ wrong, group)


def group_kl(rng, count, shares):
    drawn = rng.choice(len(shares), count, p=shares)
    return entropy(shares, np.ones(len(shares))), measures.group_kl(drawn, len(shares), rng)


def variation(rng, count, bins, moved):
    """A share `moved` of the synthetic rows lies in a bin of its own."""
    fake, real = rng.integers(bins, size=(2, count))
    fake[rng.random(count) < moved] = bins
    return moved, measures.distance(measures.variation, [(fake, real)], rng, 1)


def frechet(rng, count, width, shift):
    fake, real = rng.normal(size=(2, count, width))
    return width * shift**2, measures.distance(measures.frechet, [(fake + shift, real)], rng, math.inf)


POPULATIONS = {
    "means": [
        *(partial(rate, count=n, mean=p) for n in (3, 10, 40, 300) for p in (0.02, 0.1, 0.5)),
        *(
            partial(rate, count=n, mean=p, largest=12, alike=alike)
            for n in (5, 15, 60)
            for p in (0.05, 0.2, 0.5)
            for alike in (False, True)
        ),
        partial(large_clusters_leak, count=40, often=0.2, size=4),
        *(partial(skewed, count=n) for n in (8, 50)),
    ],
    "means over very unequal clusters": [
        *(
            partial(large_clusters_leak, count=n, often=often, size=size, leaking=leaking)
            for n, often in [(15, 0.3), (30, 0.15), (80, 0.05)]
            for size in (3, 20)
            for leaking in (0.25, 0.5)
        ),
        *(partial(long_tail, count=n, power=power) for n in (15, 60) for power in (1.0, 1.5)),
        *(
            partial(large_clusters_leak, count=n, often=often, size=size, known=True)
            for n, often, size in [(10, 0.2, 4), (16, 0.1, 8), (64, 0.01, 100)]
        ),
    ],
    "means of rows drawn from a sorted table": [
        partial(sorted_table, count=n, often=often, size=size)
        for n in (10, 40, 150)
        for often, size in [(0.2, 4), (0.02, 4), (0.005, 30), (0.02, 100)]
    ],
    "ratios": [
        *(partial(ratio, count=n) for n in (5, 20, 200)),
        *(
            partial(gain, count=n, own=own, control=control)
            for n in (20, 200)
            for own, control in [(0.05, 0), (0.3, 0.3), (0.6, 0.3), (0.9, 0.8), (0.98, 0.5)]
        ),
        partial(harmonic, count=20),
    ],
    "bits": [
        partial(bits, count=n, wrong=p, largest=size) for n in (8, 40) for p in (0.04, 0.3) for size in (1, 8)
    ],
    "paired differences": [
        partial(difference, count=n, up=up, down=down, largest=size)
        for n in (6, 40)
        for up, down in [(0.05, 0), (0.3, 0.3), (0.9, 0.05)]
        for size in (1, 8)
    ],
    "AUC": [
        *(
            partial(auc, count=n, area=area, largest=size)
            for n in (5, 20, 200)
            for area in (0.5, 0.75, 0.97)
            for size in (1, 6)
        ),
        partial(auc, count=40, area=0.75, largest=20, often=0.1),
        *(partial(auc_of_flags, count=n, flagged=p) for n in (10, 100) for p in (0.05, 0.9)),
    ],
    "true positives at 1%": [
        *(
            partial(true_positives, count=n, others=others, shift=shift, largest=size)
            for n, others in [(20, 20), (400, 1000)]
            for shift in (0, 2)
            for size in (1, 4)
        ),
        partial(true_positives, count=1500, others=200, shift=2, largest=20, often=0.05),
    ],
    "best or worst of several": [
        *(partial(best_gain, count=n, tries=6) for n in (30, 300)),
        *(partial(best_auc, count=n, tries=5) for n in (20, 400)),
        partial(true_positives, count=1000, others=1000, shift=0, tries=8),
        *(partial(gain, count=n, own=0.3, control=0.3, tries=3) for n in (40, 1000)),
        *(partial(worst_group, count=n, groups=6) for n in (20, 500)),
    ],
    "all sequential looks at once": [
        partial(sequential, count=n, mean=p, largest=size)
        for n in (64, 400)
        for p in (0.1, 0.5)
        for size in (1, 6)
    ],
    "Kolmogorov-Smirnov": [
        *(
            partial(ks, count=n, shift=shift, largest=size)
            for n in (10, 80)
            for shift in (0, 1)
            for size in (1, 6)
        ),
        partial(ks, count=60, shift=0, largest=20, often=0.1),
    ],
    "equalized odds": [
        partial(odds, count=n, groups=groups, usual=usual, gap=gap)
        for n in (40, 2000)
        for groups in (2, 5)
        for usual, gap in [(0, 0.05), (0.2, 0), (0.2, 0.3)]
    ],
    "group KL": [
        partial(group_kl, count=n, shares=shares)
        for n in (20, 100, 2000)
        for shares in [(0.5, 0.5), (0.7, 0.3), (0.97, 0.03), (0.1,) * 10, (0.55, *(0.05,) * 9)]
    ],
    "distances": [
        *(
            partial(variation, count=n, bins=bins, moved=moved)
            for n in (20, 500)
            for bins, moved in [(1, 0.05), (10, 0), (10, 0.3), (100, 0.1)]
        ),
        *(partial(frechet, count=n, width=8, shift=shift) for n in (30, 300) for shift in (0, 0.7)),
    ],
}

UNSEEN_CLUSTERS = partial(large_clusters_leak, count=10, often=0.2, size=4)
"""A limit of every method that is not told how large a cluster can be.

One sample in nine holds no large cluster, and is then the very sample that ten independent misses give.
To cover 50% there would only move the limit to a larger `size`.
"""


def coverage(population, samples, seed=0):
    rng = np.random.default_rng(seed)
    drawn = (population(rng) for _ in range(samples))
    return np.mean(
        [
            all(one.low - _ROUNDING <= truth <= one.high + _ROUNDING for one in found)
            for truth, *found in drawn
        ]
    )
