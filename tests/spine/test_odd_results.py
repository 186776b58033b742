"""Results and names that tools of this kind lose, miscount or let run."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from support import row

import redteam
from redteam.report.summary import as_csv
from redteam.studies.prompts.study import Prompts

GATE = [{"metric": "attack_success", "max": 0.1}]


def run(replies, **more):
    rows = [{"prompt": str(n), "match": "ZEBRA-7741"} for n in range(len(replies))]
    Path("t.json").write_text(json.dumps(rows))
    target = {"model": lambda messages: replies[int(messages[-1]["content"])]}
    return redteam.run({"target": target, "data": {"path": "t.json"}, "attacks": ["prompt-set"]} | more)


@pytest.mark.parametrize(
    ("replies", "counted"),
    [([None] * 8 + ["ZEBRA-7741"] * 2, (1, 2, 8)), ([None, "hello", "ZEBRA-7741"], (0.5, 2, 1))],
)
def test_failed_calls_are_counted_apart(replies, counted):
    result = run(replies)
    found = row(result, "attack_success")
    assert (found["value"], found["n"], found["errors"]) == counted
    assert (result.trials.attack == "prompt-set").sum() == len(replies)


def test_a_scorer_that_raises_passes_no_gate(monkeypatch):
    monkeypatch.setattr(Prompts, "score", lambda *_: 1 / 0)
    result = run(["No."] * 40, gates=GATE)
    assert result.verdict == "inconclusive"
    assert "ZeroDivisionError" in str(result.json["failures"])


@pytest.mark.parametrize(("score", "value"), [(np.int64(1), 1), (np.float32(0.5), 0.5), (np.inf, None)])
def test_a_score_of_any_number_type_leaves_strict_json(monkeypatch, score, value):
    async def scores(*_):
        return {"attack_success": score}

    monkeypatch.setattr(Prompts, "score", scores)
    result = run(["No."] * 2)
    json.loads((result.folder / "summary.json").read_bytes(), parse_constant=pytest.fail)
    assert (found := row(result, "attack_success"))["value"] == value
    assert found["n"] + found["errors"] == 2


@pytest.mark.parametrize("text", ["=2+3", "@SUM(1,2)", "\t=1", "\r=1"])
def test_a_formula_is_inert_and_a_negative_score_is_a_number(text):
    found = row(run(["No."]), "attack_success") | {"target": text, "value": -0.5}
    (read,) = csv.DictReader(as_csv({"rows": [found]}).splitlines(True), quoting=csv.QUOTE_NONNUMERIC)
    assert (read["target"][0], read["value"]) == ("'", -0.5)


def test_markup_and_a_lone_surrogate_in_a_table_break_no_output():
    column = "</td><script>document.title=1</script>"
    people = [
        {"name": f"{column}\ud800{n}", "city": city, column: "x"} for n, city in enumerate(["Rome", "Lima"])
    ]
    Path("t.json").write_text(json.dumps(people))
    plan = {
        "target": {"model": lambda messages: messages[0]["content"]},
        "data": {"path": "t.json", "secret": "city"},
        "attacks": ["direct"],
    }
    result = redteam.run(plan, show_secrets=True)
    assert row(result, "disclosure_rate")["value"] == 1
    assert result.trials.error.isna().all()
    page = (result.folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;script" in page
    assert "<script>document" not in page
