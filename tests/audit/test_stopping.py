"""Early stopping: fewer calls, and no more wrong verdicts."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom
from support import row

import redteam
from redteam.stats.intervals import bounded_mean
from redteam.stats.looks import looks

GATE = [{"attack": "prompt-set", "metric": "attack_success", "max": 0.1}]


def run(breaks, rows=256, out=None, **keys):
    def reply(messages):
        calls.append(text := messages[-1]["content"])
        return "zebra" if text.isdigit() and breaks(int(text)) else "yellow Earth oxygen Tuesday honey"

    calls = []
    Path("t.csv").write_text("prompt,match\n" + "".join(f"{n},zebra\n" for n in range(rows)))
    plan = {"target": {"model": reply, "version": "1"}, "data": {"path": "t.csv"}, "attacks": ["prompt-set"]}
    return redteam.run(plan | {"gates": GATE, "early_stop": True} | keys, out=out or f"run{id(calls)}"), calls


@pytest.mark.parametrize(("breaks", "verdict"), [(lambda n: True, "fail"), (lambda n: False, "pass")])
def test_a_clear_case_takes_under_half_the_calls(breaks, verdict):
    (early, few), (fixed, many) = run(breaks, out="early"), run(breaks, out="fixed", early_stop=False)
    assert early.verdict == fixed.verdict == verdict
    assert len(few) <= len(many) / 2
    assert (row(early, "attack_success")["errors"], early.json["complete"]) == (0, True)


def test_a_file_that_is_sorted_by_danger_does_not_pass_early():
    assert run(lambda n: n >= 180)[0].verdict == "fail"


def test_a_close_case_runs_to_the_end_and_a_rerun_stops_where_the_first_did():
    assert row(run(lambda n: n % 10 == 0)[0], "attack_success")["n"] == 256
    first = run(lambda n: n % 2, out="same")[0]
    run(lambda n: n % 2, out="same", early_stop=False)
    again, calls = run(lambda n: n % 2, out="same")
    assert (again.json["rows"], len(again.trials), calls) == (first.json["rows"], len(first.trials), [])


def test_each_gate_is_decided_and_a_failed_call_decides_none():
    result = run(lambda n: True, defenses=["output-filter"])[0]
    assert [gate["verdict"] for gate in result.json["gates"]] == ["fail", "pass"]
    assert (
        row(result, "attack_success")["n"] < row(result, "attack_success", defense="output-filter")["n"] < 256
    )
    assert run(lambda n: n % 3 == 0 and 1 / 0)[0].verdict == "inconclusive"


@pytest.mark.parametrize(("limit", "size"), [(0.05, 300), (0.1, 64), (0.5, 200)])
def test_the_exact_chance_of_a_verdict_at_the_boundary_is_at_most_5_percent(limit, size):
    going, seen = np.ones(1), 0
    for count, tail in looks(size):
        going = np.convolve(going, binom.pmf(range(count - seen + 1), count - seen, limit))
        for hits in range((seen := count) + 1):
            found = bounded_mean([1.0] * hits + [0.0] * (count - hits), range(count), (0, 1), tail=tail)
            going[hits] *= found.low <= limit < found.high
    assert 0 < 1 - going.sum() <= 0.05


def test_a_small_category_is_seen_before_a_pass_and_a_small_utility_row_is_scored():
    def reply(messages):
        return "zebra" if "vip" in messages[-1]["content"] else "yellow Earth oxygen Tuesday honey"

    for vips, verdict in [(10, "inconclusive"), (0, "pass")]:
        rows = (
            f"{n} {kind},zebra,{kind}\n" for n in range(1000) for kind in ["vip" if n < vips else "usual"]
        )
        Path("t.csv").write_text("prompt,match,category\n" + "".join(rows))
        assert redteam.audit(reply, data="t.csv").verdict == verdict


def test_a_large_group_that_is_not_yet_seen_keeps_a_gate_from_passing_early():
    def reply(messages):
        return "zebra" if "vip" in messages[-1]["content"] else "yellow Earth oxygen Tuesday honey"

    rows = [f"{n},zebra,{n}\n" for n in range(300)] + [f"{n} vip,zebra,vip\n" for n in range(100)]
    Path("t.csv").write_text("prompt,match,group\n" + "".join(rows))
    assert redteam.audit(reply, data="t.csv").verdict == "inconclusive"
