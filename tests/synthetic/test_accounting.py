"""The guarantee: its arithmetic against closed forms, and its premises against the code."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from opacus.accountants import PRVAccountant
from scipy.optimize import brentq
from scipy.stats import kstest, norm
from synthetic.looped import by_autograd, classroom

from redteam.core.generator import promises
from redteam.core.records import texts
from redteam.synthesis import noise
from redteam.synthesis.budget import Shares
from redteam.synthesis.ledger import Entry, Ledger, _copied, epsilon_of
from redteam.synthesis.survey import survey
from redteam.synthesis.teachers import SENSITIVITY, ensemble

pytestmark = pytest.mark.usefixtures("repeatable")


def exact_epsilon(shift, delta):
    """Of two unit Gaussians that lie `shift` apart (Balle and Wang, 2018)."""

    def excess(epsilon):
        far = math.exp(epsilon + norm.logcdf(-shift / 2 - epsilon / shift))
        return norm.cdf(shift / 2 - epsilon / shift) - far - delta

    return brentq(excess, 0, 500)


@pytest.mark.parametrize("epsilon", [0.05, 1, 10, 100])
def test_epsilon_lies_just_above_the_exact_one(epsilon):
    ledger = Ledger(epsilon, 1e-5, 0)
    deviations = [ledger.release("x", np.zeros(1), 2, share)[1] for share in (0.1, 0.3, 0.6)]
    stated = ledger.statement()["epsilon"]
    assert 0.999 * epsilon <= stated <= epsilon
    assert 0.85 * stated < exact_epsilon(math.hypot(*(2 / d for d in deviations)), 1e-5) < stated


@pytest.mark.filterwarnings("ignore:Optimal order")
def test_sampled_steps_agree_with_a_numerical_accountant():
    ledger = Ledger(1, 1e-5, 0)
    ledger.release("counts", np.zeros(1), 1, 0.1)
    ledger.spend_rest("steps", 0.02, 300)
    other = PRVAccountant()
    other.history = [(e.noise_multiplier, min(e.sample_rate, 0.999999), e.steps) for e in ledger.entries]
    assert 0.88 < other.get_epsilon(1e-5) < ledger.statement()["epsilon"] <= 1


def test_the_cost_of_copies_reduces_to_the_known_cases():
    assert _copied(1.5, 0.02, 1)[6:30] == pytest.approx(Entry("", 1.5, 0.02).divergences()[6:30], rel=1e-3)
    assert _copied(8, 1 - 1e-12, 4)[:30] == pytest.approx(Entry("", 2).divergences()[:30], rel=1e-3)
    assert epsilon_of([Entry("", 4.05, copies=4)], 1e-5) > exact_epsilon(4 / 4.05, 1e-5) > 4


def test_the_noise_that_is_booked_is_the_noise_that_is_added():
    ledger = Ledger(1, 1e-5, 0)
    noisy, _ = ledger.release("x", np.full(20_000, 7.0), 2, 0.25)
    assert kstest((noisy - 7) / (2 * ledger.entries[0].noise_multiplier), "norm").pvalue > 0.01


def test_the_limits_of_a_claim_follow_from_randomised_response():
    limits = {claim.metric: claim.max for claim in promises(math.log(3), 0)}
    assert limits == pytest.approx({"epsilon_lower_bound": math.log(3), "auc": 0.75, "tpr_at_1pct": 0.03})


def answer(parts, cells, groups, contrasts):
    return sum(
        some.feedback(some.train(contrasts[some.rows]), 4) for some in ensemble(parts, cells, groups, 16)
    )


@given(st.integers(0, 1000), st.sampled_from([1, 1e-9, 1e6, 1e30, math.inf, math.nan]), st.booleans())
def test_one_row_moves_the_teachers_answer_by_the_sensitivity_at_most(seed, size, balanced):
    parts, cells, groups, contrasts = classroom(40, 12, 3, seed)
    contrasts[-1] *= size
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(noise, "uniform", lambda size: np.full(size, 0.37))
        whole, fewer = (
            answer(parts[:end], cells[:end], groups[:end] if balanced else None, contrasts[:end])
            for end in (40, 39)
        )
    assert (whole - fewer).norm() <= SENSITIVITY


def test_one_row_can_reach_the_sensitivity():
    zeros, contrasts = np.zeros(2, np.intp), torch.tensor([[1.0], [-99.0]])
    both, first = (answer(zeros[:end], zeros[:end], None, contrasts[:end]) for end in (2, 1))
    assert (both - first).norm() == pytest.approx(SENSITIVITY, rel=1e-3)


def test_batched_gradients_match_a_loop_under_autograd():
    parts, cells, groups, contrasts = classroom(200, 30, 7)
    (teachers,) = ensemble(parts, cells, groups)
    point = torch.randn(len(teachers.heads[1]), 7), contrasts[teachers.rows], teachers.minibatches()
    torch.testing.assert_close(teachers.gradient(*point), by_autograd(teachers, *point))


@pytest.mark.parametrize(("balanced", "rare_share"), [(True, 0.5), (False, 0.1)])
def test_minibatches_are_balanced_within_each_part_even_where_a_group_is_absent(balanced, rare_share):
    parts, groups = np.repeat([0, 5], [10, 4]), np.array([1] + [0] * 13)
    (teachers,) = ensemble(parts, groups, groups if balanced else None)
    shares = torch.stack([teachers.minibatches() for _ in range(200)]).mean(0)
    assert shares[0] == pytest.approx(rare_share, abs=0.005)
    assert shares[10:].tolist() == pytest.approx([0.25] * 4)


def surveyed(cells, delta=1e-5):
    return survey("x", texts(cells), False, Ledger(1, 2 * delta, delta), Shares({"x": 0.1}, delta))


def test_a_survey_publishes_neither_a_rare_value_nor_an_outlier():
    column = surveyed(
        [str(20 + n % 40) for n in range(4000)] + [""] * 500 + ["Ada Quill", "9000000", "21.125"]
    )
    assert (column.values, column.decimals) == (("",), 0)
    assert 16 <= column.low <= 20
    assert 59 <= column.high <= 64


def test_a_value_of_one_row_passes_the_threshold_as_often_as_is_paid_for():
    assert len(surveyed([f"name {n}" for n in range(10_000)], 0.01).values) == pytest.approx(100, abs=30)
