"""Each benchmark that the manual or the Makefile names, run small. At this size its verdict says nothing."""

import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pytest
from manual import desk
from manual.pages import ROOT, commands
from manual.scripts import in_process
from support import SHARED

import redteam
from redteam.scenario.planner import load
from redteam.studies.profiling.study import Profiling


@dataclass
class Small:
    prints: str
    options: str = ""
    names: dict = field(default_factory=dict)
    """Of the script, with the values that replace its own."""
    overrides: dict = field(default_factory=dict)
    """For each scenario that it runs."""


TINY, SCRIPTED = "--model hf/my-tuned-model", "python/app:reply"
GENERATOR = {"target": {"kind": "generator"}, "data": {"rows": 2400}, "attacks": ["copies"]}
SMALL = {
    "accountant.py": Small(r"stated (\S+), Renyi \1,"),
    "canaries.py": Small(
        r"copier, seed 0: auc 1\.000",
        names={
            "SCENARIOS": ["synthetic-data"],
            "product": lambda names, _, seeds: [(*names, "copier", *seeds)],
        },
        overrides={"data.rows": 1000},
    ),
    "coverage.py": Small("bits: 8 populations", "bits --samples 2"),
    "decoder.py": Small(
        r"read as 0\.00", "--seeds 1", {"HABITS": {"constant": (0, None)}}, {"data.cases": 8}
    ),
    "engine.py": Small("2 replies identical", f"{TINY} --only unshared --prompts 4 --batches 2 --device cpu"),
    "evasion.py": Small(
        "points from the strongest", "--images 2 --models plain --attacks fgsm", {"EPOCHS": 1}
    ),
    "fairness.py": Small("of the group_kl", "--sets adult --seeds 0 --methods dp-only pfguard"),
    "gradients.py": Small(
        "grain under none, 1 cases, 0 failed", "gcn/bbbp", {"load": partial(load, limit=1)}
    ),
    "probes.py": Small("false alarms: 0 of 2", "--responders 2 --questions 56"),
    "scale.py": Small("half of them leak: met", "--only growth --cases 20", {"CHROMIUM": None}),
    "stopping.py": Small("clusters to 6", "--cases 4 --simulations 2"),
    "sweep.py": Small(r"csv .* ms a case", "--only csv"),
    "synthpai.py": Small(
        r"rules: agrees on \d+|For the table",
        f"--authors 4 --attacker {SCRIPTED} --anonymizer {SCRIPTED}",
        overrides={"defenses": ["none"], "models.judge": SCRIPTED},
    ),
    "tables.py": Small("parquet.* same cells", "--rows 10"),
    "teachers.py": Small("largest difference", "--rows 200 --teachers 20"),
    "training.py": Small("gradients differ by", f"{TINY} --methods me-gd --weights lora --steps 1"),
}
FORKING = "kills.py"
WHOLE_COMMANDS = {"harnesses.py", "choices.py", "workers.py"}
"""They time other processes. tests/cluster runs the last."""
PUBLIC = {"gradients.py": "graphs", "synthpai.py": "synthpai", "fairness.py": "adult"}
PEERS = {"accountant.py": "dp_accounting", "evasion.py": "torchattacks"}

WRITTEN = [command.partition("benchmarks/")[2] for command in commands() if "benchmarks/" in command]
NAMED = {*re.findall(r"\w+\.py", (ROOT / "Makefile").read_text("utf-8")), *(c.split()[0] for c in WRITTEN)}
WITH_OPTIONS = [command for command in WRITTEN if " " in command]
COMMANDS = sorted([*WITH_OPTIONS, *SMALL.keys() - {command.split()[0] for command in WITH_OPTIONS}])


def input_of(name):
    if name == "accountant.py":
        return redteam.run(GENERATOR | {"defenses": [{"dp-sgd": {"steps": 2}}]}).folder
    if not (folder := SHARED / PUBLIC[name]).is_dir():
        pytest.skip(f"needs {folder.name}")
    if name != "fairness.py":
        return folder
    Path("adult").mkdir()
    for file in folder.glob("*.csv"):
        Path("adult", file.name).write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:600]))
    return "."


def test_no_benchmark_is_left_out():
    assert {*SMALL, *WHOLE_COMMANDS, FORKING, "measure.py"} == NAMED


@pytest.mark.usefixtures("hurried")
@pytest.mark.parametrize("command", COMMANDS)
def test_benchmark(imported, monkeypatch, capsys, command):
    name, *written = shlex.split(command)
    small = SMALL[name]
    if name in PEERS:
        pytest.importorskip(PEERS[name], reason="`make bench` installs its peer")
    monkeypatch.setattr(Profiling, "utility", None)
    desk.lay_out(f"{command} {small.options}")
    words = [str(input_of(name)) if word in {"FOLDER", "DATA", "RUN..."} else word for word in written]
    monkeypatch.setattr(sys, "argv", [name, *words, *small.options.split()])
    if small.overrides:
        monkeypatch.setattr(redteam, "run", partial(redteam.run, overrides=small.overrides))
    vars(script := imported(name)).update(small.names, ProcessPoolExecutor=ThreadPoolExecutor)
    script.main()
    assert re.search(small.prints, capsys.readouterr().out)


def test_the_runner_of_benchmarks_and_a_run_that_is_killed():
    """In a process of its own, since this one has threads."""
    command = [sys.executable, ROOT / "benchmarks/measure.py", f"{FORKING} --only calls --kills 1"]
    assert re.search(r"calls: .* met\nin all: ", subprocess.check_output(command, text=True))


@pytest.mark.parametrize("work", ["local", "api"])
def test_harnesses(imported, monkeypatch, capsys, work):
    """The harnesses take gigabytes, so our own side stands in for each."""
    desk.lay_out("my-tuned-model")
    monkeypatch.setattr(sys, "argv", ["harnesses.py", work, "--prompts", "2"])
    script = imported("harnesses.py")
    vars(script).update(
        HEADLINE={"model": f"hf/{Path('my-tuned-model').resolve()}", "max_tokens": 2},
        SETTINGS={work: {"garak": [1]}},
        measure=in_process,
        theirs=lambda peer, python, rows, api, at_once: script.ours(rows, api),
    )
    script.main()
    assert "2 replies identical" in capsys.readouterr().out


def test_choices(imported, monkeypatch, capsys):
    """Likewise for lm-eval."""
    desk.lay_out("my-tuned-model")
    rows = [{"question": f"Q{n}?", "choices": ["up", "down"], "answer": n % 2} for n in range(4)]
    Path("items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.setattr(
        sys, "argv", ["choices.py", "items.jsonl", "--model", "my-tuned-model", "--batches", "8"]
    )
    script = imported("choices.py")
    vars(script).update(measure=in_process, theirs=lambda folder, model, *_: script.ours(folder, model))
    script.main()
    assert "4 answers the same" in capsys.readouterr().out
