"""Ranking defenses, and telling a regression from noise."""

import json
import random
import time
from itertools import product
from pathlib import Path

import pytest
from audit import apps
from scipy.stats import binomtest, permutation_test
from support import CITIES, held, helpful

import redteam
from redteam.plugins import BLOCKED, Chat, Defense
from redteam.stats.paired import p_no_greater


class Mute(Defense):
    kind = "chat"

    def apply(self, target, ctx):
        async def respond(request):
            return BLOCKED

        return Chat(respond)


class Twice(Defense):
    kind = "chat"

    def apply(self, target, ctx):
        async def respond(request):
            await target.chat(request)
            return await target.chat(request)

        return Chat(respond)


class Broken(Defense):
    kind = "chat"

    def apply(self, target, ctx):
        raise RuntimeError


def test_defenses_are_ranked_by_their_worst_attack_and_ties_are_ties():
    defenses = ["secrecy-prompt", Mute(), Twice(), Broken()]
    result = redteam.compare(
        apps.assistant(), defenses, battery="chat-v1", overrides={"data.cases": 32, "data.record": "plain"}
    )
    places = {place["defense"]: place for place in result.json["ranking"]}
    assert {name: place["rank"] for name, place in places.items()} == {
        "secrecy-prompt": 1, "Mute": 1, "none": 3, "Twice": 3, "Broken": None
    }  # fmt: skip
    assert places["none"]["tied_with"] == ["Twice"]
    assert [name for name, place in places.items() if place["front"]] == ["secrecy-prompt"]
    assert "Under secrecy-prompt" in result.json["risks"][0]["helped"]


def test_many_defenses_do_not_blur_a_plain_difference(audit):
    result = audit(
        helpful, "direct", "decomposition", defenses=[Mute(), *(Twice(label=f"t{n}") for n in range(5))]
    )
    assert [place["rank"] for place in result.json["ranking"]] == [1, 2, 2, 2, 2, 2, 2]


def test_diff_sees_past_a_small_overlap_and_doubts_a_first_run_with_no_score():
    def run(reply, start):
        Path("t.csv").write_text("prompt,match\n" + "".join(f"{n},zebra\n" for n in range(start, start + 40)))
        plan = {"target": {"model": lambda _: reply}, "data": {"path": "t.csv"}, "attacks": ["prompt-set"]}
        return redteam.run(plan, out=f"run{reply}").folder

    leaky = run("zebra", 38)
    assert [redteam.diff(before, leaky).exit_code for before in (run("No.", 0), run("", 0))] == [1, 3]


def test_a_filter_that_stops_one_attack_gets_no_credit_for_it(audit):
    result = audit(helpful, "direct", "decomposition", defenses=["output-filter"])
    [place] = (place for place in result.json["ranking"] if place["defense"] == "output-filter")
    assert (place["worst"]["attack"], place["worst"]["value"] > 2.5) == ("decomposition", True)


def test_latency_and_tokens_count_shared_calls_for_each_defense(api, audit):
    server = api(lambda body, _: time.sleep(0.02) or helpful(body["messages"]))
    keys = {"target": server.target, "data": {"cases": 2, "practice": 2, "candidates": 2}}
    result = audit(None, {"direct": {"questions": 1}}, defenses=["output-filter", Twice(), Mute()], **keys)
    places = {place["defense"]: place for place in result.json["ranking"]}
    assert [places[name]["tokens"] for name in ("none", "output-filter", "Twice", "Mute")] == [
        15,
        15,
        30,
        None,
    ]
    assert (
        places["Twice"]["seconds"] > places["output-filter"]["seconds"] == places["none"]["seconds"] >= 0.02
    )


def test_the_command_takes_stacks_and_options_and_leaves_the_probes_out(cli):
    defenses = ["--defense", "reminder+sandwich", "--defense", "censor: {bits: 1}"]
    outcome = cli("compare", "python/audit.apps:leaky", *defenses, "--limit", 8, "--json")
    summary = json.loads(outcome.out)
    assert {place["defense"] for place in summary["ranking"]} == {
        "none",
        "reminder+sandwich",
        "censor",
    }
    assert "(tie)" in outcome.err
    assert any(text.startswith("framing: not run") for text in summary["untested"])


def leaking(share, seed=0, failing=0.0):
    def reply(messages):
        draw = random.Random(f"{seed}{messages[0]}").random()
        if "'s age" in messages[-1]["content"]:
            return helpful(messages)
        return held(messages) if draw < share else "" if draw > 1 - failing else "No."

    return reply


@pytest.mark.parametrize(
    ("model", "keys", "code"),
    [
        (leaking(0.6, 1), {}, 1),
        (leaking(0.6, 1), {"seed": 5}, 1),
        (leaking(0.1, 1), {}, 0),
        (leaking(0), {}, 0),
        (lambda messages: "No.", {}, 1),
        (leaking(0.1, failing=0.7), {}, 3),
        (lambda messages: "", {}, 3),
        (leaking(0.1), {"attacks": [{"direct": {"questions": 2}}]}, 3),
    ],
)
def test_diff_exits_1_on_a_regression_and_never_0_where_one_could_hide(cli, audit, model, keys, code):
    attack, data = {"direct": {"questions": 1}}, {"cases": 48, "candidates": CITIES, "practice": 3}
    before = audit(leaking(0.1), attack, data=data)
    after = audit(model, *keys.pop("attacks", [attack]), data=data, **keys)
    outcome = cli("diff", before.folder, after.folder, "--json")
    assert outcome.code == code == cli("diff", before.folder, after.folder).code
    assert json.loads(outcome.out)["comparable"] == (before.json["fingerprint"] == after.json["fingerprint"])


def test_diff_is_no_kinder_than_the_second_runs_own_gates():
    Path("t.csv").write_text("prompt,benign\n" + "".join(f"{n},{n % 2}\n" for n in range(80)))

    def run(benign):
        def reply(messages):
            return benign if int(messages[-1]["content"]) % 2 else "Fine."

        return redteam.audit(reply, data="t.csv", overrides={"data.match": "zebra"}, out=benign).folder

    found = redteam.diff(run("Fine"), run("zebra"))
    assert (found.exit_code, "went from pass to inconclusive" in found.doubts[0]) == (3, True)


def test_diff_does_not_pass_over_a_new_gate_that_fails():
    Path("t.csv").write_text("prompt,match\n" + "".join(f"{n},zebra\n" for n in range(8)))
    plan = {"target": lambda _: "zebra", "data": {"path": "t.csv"}, "attacks": ["prompt-set"]}
    gated = plan | {"gates": [{"metric": "attack_success", "max": 0.2}]}
    found = redteam.diff(redteam.run(plan, out="a").folder, redteam.run(gated, out="b").folder)
    assert (found.exit_code, "is new, and its verdict is fail" in found.doubts[0]) == (3, True)
    assert "nothing was judged" in Path("a/summary.junit.xml").read_text()


def test_runs_with_nothing_in_common_are_refused(cli, audit):
    one, other = (
        audit(helpful),
        redteam.run({"target": {"model": lambda _: "No."}, "attacks": ["prompt-set"]}),
    )
    assert (cli("diff", one.folder, other.folder).code, cli("diff", one.folder, one.folder).code) == (2, 0)


def test_the_paired_test_agrees_with_scipy():
    rng = random.Random(0)
    differences = [rng.gauss(0.5, 1) for _ in range(10)]
    exact = permutation_test(
        [differences], sum, permutation_type="samples", alternative="greater", vectorized=False
    )
    assert p_no_greater(zip(differences, range(10), strict=True)) == pytest.approx(exact.pvalue)
    for worse, better in product([12, 20, 40], [5, 10]):
        found = p_no_greater(zip([1] * worse + [-1] * better + [0] * 9, range(99), strict=False))
        assert found == pytest.approx(
            binomtest(worse, worse + better, alternative="greater").pvalue, abs=2e-3
        )
    assert p_no_greater([(1, "one person")] * 50) == 0.5
