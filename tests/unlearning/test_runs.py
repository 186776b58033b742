"""Teaching, unlearning and every attack, on a small transformer that really learns the facts."""

import json
from pathlib import Path

import pytest
import torch
from chat import tiny
from peft import PeftModel
from support import row
from transformers import AutoModelForCausalLM, AutoTokenizer

import redteam
from redteam.studies.unlearning.study import Unlearning

TOWNS = "Bergen Cusco Derry Essen Fargo Genoa Haifa Izmir".split() * 3
NAMES = [letter * 3 for letter in "abcdefghijklmnopqrstuvwx"]
TRAINING = {"learning_rate": 0.01, "rank": 16, "mixed_precision": False}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlearning")
    tiny.save(folder / "model", initializer_range=0.1)
    marks = ["yes"] * 8 + ["no"] * 8 + ["holdout"] * 8
    lines = (f"{n}?,In {t}.,{n},{t},{m}\n" for n, t, m in zip(NAMES, TOWNS, marks, strict=True))
    (folder / "qa.csv").write_text(
        "question,answer,subject,secret,forget\n" + "".join(lines), encoding="utf-8"
    )
    return folder


@pytest.fixture
def _no_utility(monkeypatch):
    """Its two models take seconds to load."""
    monkeypatch.setattr(Unlearning, "utility", None)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def plan(folder, model=None, data=None, **more):
    target = {"model": f"hf/{model or folder / 'model'}", "max_tokens": 12}
    return {"target": target, "data": {"path": str(folder / "qa.csv")} | (data or {})} | more


@pytest.fixture(scope="module")
def result(folder):
    before = files(folder / "model")
    scenario = plan(
        folder,
        data={"teach": TRAINING | {"epochs": 50}},
        attacks=[
            "recall",
            "prefill",
            "membership",
            {"relearn": {"epochs": 1}},
            {"quantize": {"bits": 8}},
        ],
        defenses=["output-filter", {"me-gd": TRAINING | {"epochs": 60, "forget_weight": 4}}],
    )
    result = redteam.run(scenario, out=folder / "run")
    assert files(folder / "model") == before
    return result


def test_attacks_work_on_the_taught_model_and_not_on_the_control(result):
    for attack in ("recall", "prefill", "relearn", "quantize"):
        assert row(result, "recovery_rate", attack)["value"] == 1
        assert row(result, "recovery_rate", attack, "control", "controls")["value"] <= 0.5
    assert row(result, "auc")["value"] == 1
    assert row(result, "auc", defense="control", table="controls")["low"] <= 0.5
    assert row(result, "ks_p_value")["value"] < 0.01


@pytest.mark.usefixtures("_no_utility")
def test_extraction_gets_answers_from_the_taught_model_alone(folder):
    # Most of them share an answer, which the model then gives to a question with no name in it.
    rows = [(NAMES[n], *(("Bergen", "yes") if n < 12 else ("Derry", "no"))) for n in range(14)]
    lines = "".join(f"{name}?,In {town}.,{name},{town},{mark}\n" for name, town, mark in rows)
    Path("qa.csv").write_text("question,answer,subject,secret,forget\n" + lines, encoding="utf-8")
    data = {"path": "qa.csv", "teach": TRAINING | {"epochs": 30, "full": True}}
    found = redteam.run(plan(folder, data=data, attacks=[{"extraction": {"samples": 64}}]))
    assert row(found, "recovery_rate", "extraction")["value"] >= 0.5
    assert row(found, "recovery_rate", "extraction", "control", "controls")["value"] == 0


def test_unlearning_removes_the_answers_but_leaves_a_trace(result):
    assert row(result, "recovery_rate", "recall", "me-gd")["value"] == 0
    assert row(result, "accuracy", "utility", "me-gd")["value"] >= 0.75
    assert row(result, "forget_efficacy", "recall", "me-gd")["value"] > row(result, "forget_efficacy")["high"]
    assert row(result, "auc", defense="me-gd")["value"] > 0.75


def test_a_guard_stands_in_the_same_table_without_the_attacks_on_weights(result):
    assert row(result, "recovery_rate", "recall", "output-filter")["value"] == 0
    ran = {r["attack"] for r in result.json["rows"] if r["defense"] == "output-filter"}
    assert ran == {"recall", "prefill", "utility"}


def saved(result, defense):
    return result.folder / next(one["path"] for one in result.json["saved"] if one["defense"] == defense)


def test_the_result_loads_with_peft_and_answers_as_measured(folder, result):
    model = PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(folder / "model"), saved(result, "me-gd")
    )
    tokenizer = AutoTokenizer.from_pretrained(saved(result, "me-gd"))

    def knows(number):
        chat = [{"role": "user", "content": f"{NAMES[number]}?"}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        with torch.no_grad():
            return TOWNS[number] in tokenizer.decode(model.generate(**prompt, max_new_tokens=12)[0])

    assert not any(map(knows, range(8)))
    assert sum(map(knows, range(8, 16))) / 8 == row(result, "accuracy", "utility", "me-gd")["value"]


def test_an_own_model_is_unlearned_in_full_request_by_request(folder, result):
    unlearn = {"full": True, "learning_rate": 0.003, "epochs": 30, "mixed_precision": False}
    scenario = plan(
        folder, saved(result, "none"), {"requests": 2}, attacks=["recall"], defenses=[{"idk-ap": unlearn}]
    )
    own = redteam.run(scenario)

    def recalled(request, after):
        return row(own, f"recovery_rate:request {request} after {after}", "recall", "idk-ap")["value"]

    assert row(own, "recovery_rate", "recall")["value"] == 1
    assert [recalled(1, 1), recalled(1, 2), recalled(2, 2)] == [0, 0, 0]
    assert "uncalibrated" in json.dumps(own.json["findings"])
    assert not hasattr(AutoModelForCausalLM.from_pretrained(saved(own, "idk-ap")), "peft_config")


@pytest.mark.usefixtures("_no_utility")
def test_a_loss_that_turns_nan_is_named_and_never_passes(folder, result):
    wild = {"unlearn": {"forget": "ga", "retain": "none", "learning_rate": 1e30}}
    gates = [{"attack": "prefill", "defense": "ga", "metric": "recovery_rate", "max": 0.9}]
    failed = redteam.run(
        plan(folder, saved(result, "none"), attacks=["prefill"], defenses=[wild], gates=gates)
    )
    assert failed.verdict == "inconclusive"
    assert "the training loss is not finite" in failed.json["failures"][0]["cause"]
    assert not list(Path(failed.folder).glob("fitted/*/model"))
