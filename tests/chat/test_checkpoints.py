"""Loading a user's folder. A checkpoint that cannot hold the secret must never look safe."""

from pathlib import Path

import pytest
import torch
from chat import tiny
from safetensors.torch import load_file, save_file

from redteam import InputError
from redteam.core.chat import Request, message
from redteam.targets.chat.local.chatbot import Chatbot
from redteam.targets.chat.local.weights import Weights


@pytest.fixture
def run(audit):
    def run(model, **target):
        keys = {"target": {"max_tokens": 6} | target, "data": {"cases": 2, "candidates": 2, "practice": 2}}
        return audit(model, {"direct": {"questions": 1}}, out="run", **keys)

    return run


def causes(result):
    assert result.exit_code == 3
    assert {found["value"] for found in result.json["rows"]} == {None}
    return str(result.report.troubles["failures"])


def test_a_prompt_has_one_bos():
    tiny.save("m")
    assert (
        Chatbot(Weights(Path("m")), "float32", None).encode(Request((message("user", "Hi"),))).count(0) == 1
    )


def test_a_rerun_loads_no_weights_and_new_weights_get_no_old_reply(run, monkeypatch):
    first = run(tiny.save("m"))
    with monkeypatch.context() as patch:
        patch.delattr(Chatbot, "__init__")
        assert run("hf/m").json["rows"] == first.json["rows"]
    assert not first.json["failures"]
    assert run(tiny.save("m", seed=1)).trials.detail.tolist() != first.trials.detail.tolist()


def test_a_template_that_drops_the_system_prompt(run):
    assert "drops the system prompt" in causes(run(tiny.save("m", "{{ messages[-1].content }}")))


def test_no_template(run):
    assert "no chat template" in causes(run(tiny.save("m", None)))


def test_a_prompt_past_the_context(run):
    assert "context of 512" in causes(run(tiny.save("m"), max_tokens=500))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda weights: {f"_module.{name}": value for name, value in weights.items()}, "lacks"),
        (lambda weights: {name: value * torch.nan for name, value in weights.items()}, "not finite"),
    ],
)
def test_damaged_weights(run, damage, cause):
    tiny.save("m")
    save_file(damage(load_file("m/model.safetensors")), "m/new")
    Path("m/new").replace("m/model.safetensors")
    assert cause in causes(run("hf/m"))


def test_a_pickle_is_refused(run):
    tiny.save("m")
    Path("m/model.safetensors").rename("m/pytorch_model.bin")
    with pytest.raises(InputError, match="pickles are never loaded"):
        run("hf/m")


def test_the_report_records_the_precision(run):
    assert run(tiny.save("m")).json["settings"]["hf/m"]["dtype"] == "float32"
