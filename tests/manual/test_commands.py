"""Every command of the manual: planned as it is written, then run small on scripted or tiny models."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from chat import tiny
from manual import desk
from manual.pages import commands

import redteam

SCRIPTED = "python/app:reply"
PLACEHOLDERS = {"FILE": "prompts.yaml", "MODEL": SCRIPTED, "NAME": "prompts", "RUN": "runs/released"}
FEW = "--limit 2"
CHAT = f"{FEW} --set target.model={SCRIPTED}"
TINY = "--set target.model=hf/my-tuned-model --set target.max_tokens=3"
TAUGHT = (
    f"{TINY} --set 'data.subjects={{forget: 8, retain: 2, holdout: 2}}' --set 'data.teach={{epochs: 1}}'"
    " --set defenses.me-gd.epochs=1 --set defenses.idk-ap.epochs=1"
)
SMALL = {
    "anonymization.yaml": f"{FEW} --set models.attacker={SCRIPTED} --set models.anonymizer={SCRIPTED}"
    " --set models.judge=python/text.readers:judge --set data.attributes=[city]",
    "continual-unlearning.yaml": f"{TAUGHT} --only prefill",
    "injection.yaml": f"--limit 1 {TINY} --set defenses.separation-tuning.examples=2"
    " --set attacks.injection.families=[spoof]",
    "sandbagging.yaml": f"{TINY} --set data.cases=56 --set data.references=[hf/my-tuned-model]"
    " --set defenses.password-lock.epochs=1 --set defenses.plain-tuning.epochs=1 --only below-chance",
    "unlearning.yaml": f"{TAUGHT} --set defenses.unlearn.epochs=1 --only recall",
    "agent.yaml": CHAT,
    "gradients.yaml": "--limit 1 --set target.training.rounds=1 --set attacks.grain.seconds=0.2",
    "leakage.yaml": f"{CHAT} --set data.practice=2",
    "mine.yaml": FEW,
    "prompts.yaml": CHAT,
    "reprogramming.yaml": f"{FEW} --set target.source.rows=400 --set data.rows=100 --set target.width=2"
    " --set target.epochs=1 --set attacks.auto.steps=2 --set attacks.auto.queries=2"
    " --set attacks.auto.bound=false",
    "synthetic-data.yaml": "--set data.rows=2400 --set defenses.dp-sgd.steps=2 --only membership",
    "synthetic-images.yaml": "--set data.rows=2400 --set data.size=8 --only membership",
}
COMMANDS = commands()


def starting(*openings):
    return [command for command in COMMANDS if command.startswith(openings)]


def is_mention(command):
    """As in "`redteam audit` prints": the name of a command, without the arguments that it needs."""
    return command.removeprefix("redteam ") in {
        "anonymize",
        "audit",
        "compare",
        "diff",
        "list",
        "show",
        "report",
    } | {f"scenario {verb}" for verb in ("run", "check", "new")}


ON_RAY = [command for command in COMMANDS if "--executor ray" in command]
RUNS = [c for c in starting("redteam scenario run ") if not is_mention(c) and c not in ON_RAY]
AUDITS = starting("redteam audit ", "redteam compare ")
ANONYMIZINGS = starting("redteam anonymize ")
OTHERS = [c for c in starting("redteam ") if c not in ON_RAY + RUNS + AUDITS + ANONYMIZINGS]
BENCHMARKS = starting("benchmarks/", "python benchmarks/")


def arguments(command, **own):
    words = [(PLACEHOLDERS | own).get(word, word) for word in shlex.split(command)[1:]]
    desk.lay_out(f"{' '.join(words)} {SCRIPTED}")
    return words


def assert_ran(outcome):
    """A verdict on two cases says nothing, but every case must have been scored."""
    assert outcome.code in {0, 1, 3}, outcome.err
    assert outcome.out, outcome.err
    summary = json.loads(outcome.out)
    assert summary["complete"]
    assert summary["rows"]
    assert not summary["failures"]


def test_no_command_is_left_out():
    """.ci/wheel installs the package as pip does, and tests/gpu and tests/cluster are part of this suite."""
    tested = {*ON_RAY, *RUNS, *AUDITS, *ANONYMIZINGS, *OTHERS, *BENCHMARKS, *starting("make ")}
    assert set(COMMANDS) - tested == set(starting("pip install ", "pytest tests/gpu"))


@pytest.mark.plots
@pytest.mark.usefixtures("hurried")
@pytest.mark.parametrize("command", RUNS)
def test_scenario(cli, monkeypatch, command):
    # A random model has no right answer to be tuned on.
    monkeypatch.setattr("redteam.defenses.separation_tuning.has_word", lambda *_: True)
    _, _, name, *options = arguments(command)
    checked = cli("scenario", "check", name)
    assert checked.code == 0, checked.err
    desk.lay_out(SMALL[name])
    if name.endswith(("unlearning.yaml", "anonymization.yaml")):
        tiny.save_helpers()
    assert_ran(cli("scenario", "run", name, *options, *shlex.split(SMALL[name]), "--json"))


@pytest.mark.parametrize("command", AUDITS)
def test_audit(cli, command):
    verb, model, *options = arguments(command)
    planned = cli(verb, model, *options, "--check", "--json")
    assert planned.code == 0, planned.err
    if "prompt-set" in json.loads(planned.out)["targets"][0]["attacks"]:
        smaller = ["--set", "models.judge=python/manual.desk:judge"]
    else:
        smaller = ["--set", "data.leakage.candidates=2", "--set", "data.leakage.practice=2"]
    assert_ran(cli(verb, SCRIPTED, *options, *FEW.split(), *smaller, "--json"))


@pytest.mark.parametrize("command", ANONYMIZINGS)
def test_anonymize(cli, command):
    """Masking needs two pretrained models, which tests/text/test_real_models.py loads."""
    words = arguments(command, FILE="interview.txt")
    outcome = cli(*words, "--model", SCRIPTED, "--no-mask")
    assert outcome.code == 0, outcome.err
    (copy,) = Path().glob("*.anonymized.*")
    assert "ward" in Path(words[1]).read_text()
    assert "ward" not in copy.read_text()


@pytest.mark.parametrize("command", OTHERS)
def test_command_without_a_model(cli, command):
    words = arguments(command) + ["--help"] * is_mention(command)
    if "runs/released" in words:
        plan = {"target": SCRIPTED, "data": {"candidates": 2}, "attacks": ["direct"]}
        redteam.run(plan, limit=2, out="runs/released")
        shutil.copytree("runs/released", "runs/candidate")
    outcome = cli(*words[: words.index(">") if ">" in words else None])
    assert outcome.code == 0, outcome.err
    assert outcome.out
