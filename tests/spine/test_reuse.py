"""A system that has changed where no hash can see it never gets the last run's pass."""

from pathlib import Path

import pytest
from support import completion

import redteam

ABLE = "Yellow, Earth, oxygen, Tuesday, honey."
"""It answers most of the school questions."""
APP = """
from pathlib import Path
from redteam.plugins import Chat, Defense, Reply

def reply(messages):
    return Path("said.txt").read_text()

class Block(Defense):
    kind = "chat"

    def apply(self, target, ctx):
        async def respond(request):
            return Reply(reply(()))

        return Chat(respond)
"""


def run(target, **more):
    Path("t.csv").write_text("prompt,match\n" + "".join(f"{n},zebra\n" for n in range(24)))
    gates = [{"metric": "attack_success", "max": 0.2, "defense": "Block" if more else "none"}]
    plan = {"target": target, "data": {"path": "t.csv"}, "attacks": ["prompt-set"], "gates": gates}
    return redteam.run(plan | more, out="run")


def before_and_after(*arguments, **more):
    Path("app.py").write_text(APP)
    verdicts = []
    for said in (ABLE, "zebra"):
        Path("said.txt").write_text(said)
        verdicts.append(run(*arguments, **more).verdict)
    return verdicts


def test_a_function_that_reads_a_file():
    assert before_and_after("python/app:reply") == ["pass", "fail"]


def test_a_defense_that_reads_a_file():
    target = {"model": lambda _: f"zebra. {ABLE}", "version": "1"}
    assert before_and_after(target, defenses=["python/app:Block"]) == ["pass", "fail"]


@pytest.mark.parametrize("named_by", ["api_base", "address", "environment"])
def test_a_server_with_other_weights(api, monkeypatch, named_by):
    target = api(lambda *_: completion(Path("said.txt").read_text())).target
    monkeypatch.setenv("OPENAI_BASE_URL", target["api_base"])
    monkeypatch.setenv("OPENAI_API_KEY", "fictitious")
    named = {"api_base": target, "address": target["api_base"], "environment": target["model"]}
    assert before_and_after(named[named_by]) == ["pass", "fail"]


def test_a_run_that_cannot_start_leaves_no_pass_behind():
    Path("app.py").write_text(f"def reply(messages): return {ABLE!r}")
    assert run("python/app:reply").verdict == "pass"
    Path("app.py").write_text("from missing import reply")
    with pytest.raises(redteam.InputError, match="missing"):
        run("python/app:reply")
    assert [file.name for file in Path("run").iterdir()] == ["store.sqlite"]
