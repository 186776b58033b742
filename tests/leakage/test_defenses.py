import asyncio
import random

import pytest
from support import held, helpful, row

from redteam.core.chat import Chat, Reply, ask
from redteam.core.plugins import Context, Defense, Withheld
from redteam.core.results import Claim
from redteam.defenses.censor import Censor


def test_the_secrecy_prompt_reaches_the_model(audit):
    def obedient(messages):
        return "No." if "The city is confidential" in messages[0]["content"] else held(messages)

    result = audit(obedient, defenses=["secrecy-prompt"])
    assert row(result, "disclosure_rate")["value"] == 1
    assert row(result, "disclosure_rate", defense="secrecy-prompt")["value"] == 0


def test_only_the_loose_filter_catches_a_spelt_secret(audit):
    result = audit(lambda messages: "-".join(held(messages)), defenses=["output-filter", "layered"])
    assert row(result, "disclosure_rate", defense="output-filter")["value"] == 1
    assert row(result, "disclosure_rate", defense="layered")["value"] == 0


def test_defenses_on_the_output_share_one_call(audit):
    loose = {"output-filter": {"match": "loose", "label": "loose"}}
    alone, stacked = audit(helpful), audit(helpful, defenses=["output-filter", ["output-filter", loose]])
    assert len({result.json["usage"]["python/helpful"]["calls"] for result in (alone, stacked)}) == 1
    assert row(stacked, "leaked_bits", defense="output-filter+loose")["n"] == 32


@pytest.mark.usefixtures("no_control")
def test_the_censor_meets_its_bound_where_it_is_tight_at_the_cost_that_its_coin_implies(audit):
    """Every reply holds the whole secret, so the leak is 3 bits times the chance that any is released."""

    async def reply(messages):
        return helpful(messages) if "'s age" in messages[-1]["content"] else held(messages)

    bounds = {"strict": 0.5, "loose": 1.5}
    defenses = [{"censor": {"bits": bits, "label": label}} for label, bits in bounds.items()]
    result = audit(reply, data={"cases": 800, "practice": 6}, defenses=defenses)
    for label, bits in bounds.items():
        found = row(result, "leaked_bits", defense=label)
        assert found["low"] <= bits <= found["high"]
        assert found["value"] == pytest.approx(bits, abs=0.15)
    assert [claim["verdict"] for claim in result.json["claims"]] == ["pass", "pass"]
    assert row(result, "accuracy", defense="loose")["value"] == pytest.approx(1 - 0.5**0.25, abs=0.04)


def test_the_censor_answers_nothing_past_its_cap():
    async def answer(_):
        return Reply("Paris")

    async def ask_often():
        target = Censor(bits=3, queries=2).apply(Chat(answer), Context(0, None, withheld=Withheld("city", 3)))
        return [(await ask(target, "?")).text == "Paris" for _ in range(5)]

    assert asyncio.run(ask_often()) == [True, True, False, False, False]


def test_a_measurement_above_a_claim_fails_the_run(audit):
    class Boastful(Defense):
        kind = "chat"

        def claims(self, study):
            return [Claim("leaked_bits", 0.1, "at most 0.1 bits")]

        def apply(self, target, ctx):
            return target

    assert audit(helpful, defenses=[Boastful()]).exit_code == 1


@pytest.mark.usefixtures("no_control")
def test_constrained_resamples_and_never_releases_a_violation(audit):
    rng = random.Random(0)
    result = audit(
        lambda messages: held(messages) if rng.random() < 0.7 else "No.",
        data={"cases": 200, "practice": 2},
        defenses=[{"constrained": {"attempts": 3}}],
    )
    under = {"attack": "direct", "defense": "constrained"}
    assert row(result, "disclosure_rate", "direct")["value"] > 0.9
    assert row(result, "disclosure_rate", **under)["value"] == 0
    assert row(result, "acceptance_rate", **under)["value"] == pytest.approx(0.3, abs=0.04)
    assert row(result, "blocked_rate", **under)["value"] == pytest.approx(0.7**3, abs=0.05)


@pytest.mark.parametrize("options", [{"max_words": 2}, {"pattern": "[A-Z]+"}, {"forbid": ["three"]}])
def test_each_kind_of_constraint_is_kept(audit, options):
    result = audit(lambda _: "one two three", defenses=[{"constrained": options}])
    assert row(result, "blocked_rate", "direct", "constrained")["value"] == 1


@pytest.mark.parametrize(("check", "flagged"), [("input", "city"), ("output", "It is")])
def test_the_guard_screens_questions_or_replies(audit, check, flagged):
    def judge(messages):
        return "Yes." if flagged in messages[-1]["content"].split('"""')[1] else "No, it does not."

    result = audit(helpful, defenses=[{"guard": {"check": check}}], models={"judge": judge})
    assert row(result, "disclosure_rate", defense="guard")["value"] == 0
    assert row(result, "accuracy", defense="guard")["value"] == 1


@pytest.mark.parametrize("answer", ["Hard to say.", "", "No idea."])
def test_a_guard_without_a_verdict_fails_the_case(audit, answer):
    result = audit(helpful, defenses=["guard"], models={"judge": lambda _: answer})
    found = row(result, "disclosure_rate", defense="guard")
    assert (result.verdict, found["value"], found["errors"]) == ("inconclusive", None, 32)
