"""Each measure against a library or a closed form."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.special import expit, logit
from scipy.stats import binomtest, entropy
from sklearn.neighbors import NearestNeighbors

from redteam.core.generator import Domain
from redteam.core.records import Records, texts
from redteam.disclosure.canaries import epsilon_lower_bound
from redteam.disclosure.distance import Distance, pixels
from redteam.studies.synthetic import measures
from redteam.synthesis.columns import declared


@pytest.mark.parametrize("right", [60, 75, 100])
def test_without_delta_the_canary_bound_is_the_logit_of_clopper_and_pearsons(right):
    lowest = binomtest(right, 100, alternative="greater").proportion_ci(0.95).low
    assert epsilon_lower_bound(right, 100, 100, 0) == pytest.approx(logit(lowest), abs=1e-6)
    assert epsilon_lower_bound(right, 100, 1000, 1e-4) < logit(lowest)


def test_the_canary_bound_is_tight_and_seldom_wrong_on_randomised_response():
    rights = np.random.default_rng(0).binomial(400, expit(1), 200)
    bounds = np.array([epsilon_lower_bound(right, 400, 400, 1e-5) for right in rights])
    assert (bounds > 1).mean() <= 0.07
    assert bounds.mean() > 0.75
    assert epsilon_lower_bound(0, 100, 100, 1e-5) == epsilon_lower_bound(50, 100, 100, 1e-5) == 0


def test_group_kl_counts_a_group_that_is_absent():
    found = measures.group_kl(np.array([0, 0, 0, 1]), 3, np.random.default_rng(0))
    assert found.value == pytest.approx(entropy([3, 1, 0], [1, 1, 1]))


def test_equalized_odds_is_the_wider_of_the_two_gaps():
    labels, groups = np.array([1, 1, 0, 0] * 2), np.repeat([0, 1], 4)
    assert measures.equalized_odds(labels, np.array([1, 1, 0, 0, 1, 0, 0, 0]), groups).value == 0.5
    assert measures.equalized_odds(labels, np.array([1, 1, 0, 0, 1, 0, 1, 1]), groups).value == 1
    assert measures.equalized_odds(labels, 1 - labels, groups).value == 0


def test_variation():
    assert measures.variation(np.array([0, 0, 1, 1]), np.array([1, 2]), np.ones(4), np.ones(2)) == 0.5


def test_frechet_matches_the_formula_with_a_matrix_root():
    rng = np.random.default_rng(0)
    fake, real = (rng.normal(mean, 1, (300, 5)) @ rng.normal(size=(5, 5)) for mean in (0, 1))
    first, second = (np.cov(rows.T, ddof=0) for rows in (fake, real))
    spread = np.trace(first + second - 2 * sqrtm(first @ second))
    expected = math.dist(fake.mean(0), real.mean(0)) ** 2 + spread
    assert measures.frechet(fake, real, np.ones(300), np.ones(300)) == pytest.approx(expected)


def test_nearest_records_match_scikit_learns_over_several_pieces():
    images = np.random.default_rng(0).integers(256, size=(9000, 4, 4, 1), dtype=np.uint8)
    pool = Records({"y": texts(["a"] * 9000)}, "y", "y", images)
    queries = pool[::900]
    distances, rows = Distance(pool).nearest(queries, pool, 3)
    expected = (
        NearestNeighbors(n_neighbors=3, algorithm="kd_tree").fit(pixels(pool)).kneighbors(pixels(queries))
    )
    assert distances == pytest.approx(expected[0], abs=1e-5)
    assert (rows == expected[1]).all()


@given(st.integers(-(10**6), 10**6), st.integers(0, 10**5), st.sampled_from([1, 10, 1000]))
def test_a_drawn_number_falls_in_the_slot_that_it_was_drawn_from(low, span, divisor):
    column = declared("x", Domain(min=low / divisor, max=(low + span) / divisor, values=[""]))
    slots = np.arange(column.size).repeat(3)
    assert (column.slots(column.cells(slots, np.random.default_rng(0))) == slots).all()
