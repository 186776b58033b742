from functools import partial

import numpy as np
import populations
import pytest
from populations import POPULATIONS, coverage
from scipy.stats import binomtest, norm

from redteam.core.results import Estimate, Metric, Trial
from redteam.stats import roc
from redteam.stats.intervals import bounded_mean
from redteam.stats.sample import Sample


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (0, 20), (3, 20), (20, 20), (56, 260)])
def test_independent_shares_get_the_clopper_pearson_interval(hits, count):
    found = bounded_mean([1] * hits + [0] * (count - hits), range(count), (0, 1))
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(hits, count).proportion_ci()))


@pytest.mark.parametrize("kind", POPULATIONS)
def test_intervals_cover(kind):
    """Over all of a kind's populations together. benchmarks/coverage.py judges each on its own."""
    samples = 120 // len(POPULATIONS[kind])
    assert np.mean([coverage(one, samples, seed) for seed, one in enumerate(POPULATIONS[kind])]) >= 0.93


@pytest.mark.parametrize(
    "population",
    [
        partial(populations.rate, count=10, mean=0.05),
        partial(populations.rate, count=15, mean=0.2, largest=11, alike=True),
        partial(populations.large_clusters_leak, count=40, often=0.1, size=4, leaking=0.6),
        partial(populations.large_clusters_leak, count=10, often=0.2, size=4, known=True),
        partial(populations.skewed, count=8),
        partial(populations.bits, count=40, wrong=0.04),
    ],
    ids=["rare", "clustered", "large clusters", "unseen clusters", "skewed", "log score"],
)
def test_means_cover_on_hard_samples(population):
    assert coverage(population, 600) >= 0.94


def test_the_best_of_several_keeps_its_value_and_upper_end_and_stays_in_range():
    found = [Estimate(0.7, 0.6, 0.8), Estimate(0.52, 0.5, 0.85)]
    best = roc.strongest(found)
    assert (best.value, best.high) == (0.7, 0.85)
    assert best.low == pytest.approx(0.7 - 0.1 * norm.ppf(0.0125) / norm.ppf(0.025))
    assert roc.strongest(found[:1]) == found[0]
    assert roc.strongest(found[1:] * 3).low == 0.5


def test_a_score_that_is_lowest_for_members_gives_them_away_too():
    members, others = (roc.Group(list(range(start, start + 50)), range(50)) for start in (0, 50))
    area, rates = roc.membership(members, others)
    assert (area.value, roc.strongest(rates).value) == (1, 1)


def test_copies_of_one_subject_do_not_narrow_an_interval():
    values = [0, 1, 0, 0, 1]
    once, often = (bounded_mean(values * n, [0, 1, 2, 3, 4] * n, (0, 1)) for n in (1, 50))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


@pytest.mark.parametrize(("sizes", "unseen"), [([1] * 38 + [4] * 2, 1), ([1] * 10, 4), ([1, 2, 3, 9] * 8, 1)])
def test_the_upper_end_is_near_gaffkes_own_and_not_under_it(sizes, unseen):
    """By simulation, with no case leaking but those of the added cluster."""
    weights = np.random.default_rng(0).exponential(size=(20_000, len(sizes) + 1)) * [
        *sizes,
        unseen * max(sizes),
    ]
    exact = np.quantile(weights[:, -1] / weights.sum(1), 0.975)
    found = bounded_mean([0.0] * len(sizes), range(len(sizes)), (0, 1), sizes, unseen=unseen)
    assert 0.98 * exact <= found.high <= 1.25 * exact


def _sample(hits=0, misses=0, failed=0, unrun=0):
    scores = [{"rate": 1.0}] * hits + [{"rate": 0.0}] * misses + [{}] * failed
    trials = [Trial(str(n), str(n), s, error=None if s else "failed") for n, s in enumerate(scores)]
    return Sample(Metric("rate"), trials, len(trials) + unrun)


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ({"misses": 100}, "pass"),
        ({"misses": 100, "failed": 1}, "pass"),
        ({"misses": 10}, "inconclusive"),
        ({"misses": 100, "failed": 10}, "inconclusive"),
        ({"misses": 100, "unrun": 10}, "inconclusive"),
        ({"failed": 100}, "inconclusive"),
        ({"hits": 30, "misses": 70}, "fail"),
    ],
)
def test_a_gate_holds_only_if_failed_cases_could_not_break_it(counts, verdict):
    assert _sample(**counts).gate(most=0.1)[0] == verdict


def test_a_difference_pairs_cases_by_id():
    first, second = _sample(hits=5, misses=5), _sample(hits=5, misses=3, failed=2)
    second.trials.reverse()
    difference, pairs = first.minus(second)
    assert (difference.value, pairs) == (0, 8)
