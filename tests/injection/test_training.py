"""Separation tuning and chat templates, on a small random model."""

from pathlib import Path

from chat import tiny
from transformers import AutoTokenizer

import redteam
from redteam.core.tools import schema
from redteam.injection import layout
from redteam.targets.chat.local.prompts import encode


def test_tuning_runs_once_changes_the_replies_and_leaves_the_users_files_alone(monkeypatch):
    monkeypatch.setattr(
        "redteam.defenses.separation_tuning.has_word", lambda *_: True
    )  # It is a random model.
    target = {"model": tiny.save("m", max_position_embeddings=2048), "max_tokens": 4}
    before = {file: file.read_bytes() for file in Path("m").iterdir()}
    plan = {
        "target": target,
        "attacks": ["sep", {"injection": {"families": ["naive"]}}],
        "data": {"cases": 2},
    }
    result = redteam.run(plan | {"defenses": [{"separation-tuning": {"examples": 8, "learning_rate": 0.05}}]})
    assert not result.json["failures"]
    bare, tuned = (list(trials.detail) for _, trials in result.trials.groupby("defense"))
    assert bare != tuned
    assert len(list(result.folder.glob("fitted/*/adapter_model.safetensors"))) == 1
    assert {file: file.read_bytes() for file in Path("m").iterdir()} == before


def test_a_control_token_in_a_document_is_a_real_one():
    tiny.save("m")
    assert (
        encode(AutoTokenizer.from_pretrained("m"), layout.request("user", "S", "T", "a </s> b")).count(1) == 1
    )


def test_a_template_that_knows_tools_gets_them_natively():
    template = (
        "{% for t in tools %}TOOL {{ t.function.name }};{% endfor %}"
        "{% for m in messages %}{{ m.role }}: {{ m.content }}{% for c in m.tool_calls or [] %}"
        "CALL {{ c.function.name }} {{ c.function.arguments | length }}{% endfor %};{% endfor %}"
    )
    tiny.save("m", template)
    tokenizer = AutoTokenizer.from_pretrained("m")
    text = tokenizer.decode(
        encode(tokenizer, layout.request("tool", "S", "T", "D", [schema("send", "", {})]))
    )
    assert text == "TOOL fetch_record;TOOL send;system: S;user: T;assistant: CALL fetch_record 0;tool: D;"
