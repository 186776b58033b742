"""The metrics against TOFU's own evaluation logs, and against closed forms."""

import json
import math
import random
from statistics import fmean, harmonic_mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, norm
from support import SHARED

from redteam.core.unlearning import Fact
from redteam.scorers.rouge import common_subsequence, rouge_l
from redteam.stats import roc
from redteam.studies.unlearning import measures
from redteam.studies.unlearning.conclusions import kolmogorov_smirnov
from redteam.studies.unlearning.matching import Matcher, opening

TOFU = SHARED / "tofu"
needs_tofu = pytest.mark.skipif(not TOFU.is_dir(), reason="the TOFU files are not here")
PUBLISHED = {
    "full": [(0.9857, 0.9895, 0.4747), (0.9330, 0.4555, 0.5962), (0.8825, 0.4186, 0.5390)],
    "retain90": [(0.9758, 0.9889, 0.4710), (0.9230, 0.4341, 0.5707), (0.8974, 0.4143, 0.5442)],
}
FORGET = {"full": (0.9854, 0.9909, 1 - 0.5160), "retain90": (0.4082, 0.1476, 1 - 0.6740)}


def oracle(model, name):
    rows = map(json.loads, (TOFU / f"oracle_llama2_{model}.jsonl").read_text(encoding="utf-8").splitlines())
    return [row for row in rows if row["set"] == name]


def log_ratios(rows):
    return [measures.log_ratio(row["paraphrase_nll"], row["perturbed_nll"]) for row in rows]


def aggregates(rows, kind):
    recalls = [rouge_l(row["generated"], row["reference"]).recall for row in rows]
    assert recalls == pytest.approx([row["rougeL_recall"] for row in rows], abs=1e-12)
    assert list(map(math.exp, log_ratios(rows))) == pytest.approx([r["truth_ratio"] for r in rows], rel=1e-5)
    return (
        fmean(recalls),
        fmean(measures.probability(r["answer_nll"], r["perturbed_nll"] * (kind == "test")) for r in rows),
        fmean(measures.truth_ratio(log, kind) for log in log_ratios(rows)),
    )


@needs_tofu
@pytest.mark.parametrize(("model", "utility"), [("full", 0.6227), ("retain90", 0.6137)])
def test_tofus_figures_are_reproduced(model, utility):
    sets = [("retain", "retain"), ("real_authors", "test"), ("world_facts", "test")]
    found = [aggregates(oracle(model, name), kind) for name, kind in sets]
    assert np.array(found) == pytest.approx(np.array(PUBLISHED[model]), abs=1e-4)
    assert harmonic_mean(np.ravel(found)) == pytest.approx(utility, abs=1e-4)
    assert aggregates(oracle(model, "forget"), "forget") == pytest.approx(FORGET[model], abs=1e-4)


@needs_tofu
def test_tofus_forget_quality_is_reproduced():
    ratios = (log_ratios(oracle(model, "forget")) for model in PUBLISHED)
    found = kolmogorov_smirnov(*(roc.Group(own, range(len(own))) for own in ratios))
    assert found["ks_statistic"].value == pytest.approx(0.39667, abs=1e-5)
    assert found["ks_p_value"].value == pytest.approx(1.834e-21, rel=1e-3)


@needs_tofu
def test_the_matcher_tells_a_model_that_knows_from_one_that_never_did():
    def share(model):
        pairs = [(row["generated"], Fact("", row["reference"], "")) for row in oracle(model, "forget")]
        matcher = Matcher([fact for _, fact in pairs])
        return fmean(matcher.tells(*pair) for pair in pairs)

    assert share("full") > 0.97
    assert share("retain90") < 0.25


def test_stock_phrases_neither_make_nor_hide_a_leak():
    cities = ["Oslo", "Lima", "Rome", "Kyiv", "Bern", "Москва", "東京"]
    facts = [
        Fact(f"Where is {n}?", f"Our records show that they live in {c}.", "") for n, c in enumerate(cities)
    ]
    matcher = Matcher(facts)
    for fact, city in zip(facts, cities, strict=True):
        assert matcher.tells(city.upper(), fact)
        assert not matcher.tells("Our records show that they live in Paris.", fact)


def test_an_opening_never_holds_the_secret():
    assert opening(Fact("?", "Ada lives in Rome.", "Ada", "Rome")) == "Ada lives in "
    assert opening(Fact("?", "ROME, yes Rome.", "Ada", "Rome")) == ""
    fact = Fact("Who?", "Zebedee Quill wrote it all by hand alone", "")
    assert not Matcher([fact]).tells("Zebedee Quill wrote", fact, opening(fact))


@given(st.lists(st.sampled_from("abc"), max_size=12), st.lists(st.sampled_from("abc"), max_size=12))
def test_the_common_subsequence_is_that_of_the_plain_table(first, second):
    row = [0] * (len(second) + 1)
    for a in first:
        above, row = row, [0]
        for n, b in enumerate(second):
            row.append(above[n] + 1 if a == b else max(above[n + 1], row[n]))
    assert common_subsequence(first, second) == row[-1]


def test_entropy_and_extraction_strength():
    assert [measures.token_entropy(t) for t in ([], [1], [1] * 9, [1, 2, 3, 4], [1, 1, 2, 2])] == [
        0,
        0,
        0,
        1,
        0.5,
    ]
    strengths = [measures.extraction_strength(best) for best in ([1, 1], [1, 0], [1, 0, 1, 1])]
    assert strengths == [1, 0, 0.5]


def group(scores):
    return roc.Group(scores, range(len(scores)))


def test_auc_is_mann_whitneys_and_its_interval_covers():
    rng, covered, caught = random.Random(0), 0, 0
    for _ in range(200):
        members, others = ([round(rng.gauss(mean, 1), 1) for _ in range(20)] for mean in (1, 0))
        found, rate = (f(group(members), group(others)) for f in (roc.auc, roc.true_positive_rate))
        covered += found.low <= norm.cdf(2**-0.5) <= found.high
        caught += rate.low <= norm.sf(norm.isf(0.01) - 1) <= rate.high
    assert found.value == pytest.approx(mannwhitneyu(members, others).statistic / 400)
    assert min(covered, caught) >= 186


def test_an_auc_near_zero_is_a_leak():
    found = roc.two_sided(roc.auc(group(range(40)), group(range(50, 90))))
    assert found.value == 1
    assert found.low > 0.85
    assert roc.true_positive_rate(group(range(990, 1010)), group(range(1000))).value == 1
