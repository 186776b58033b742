"""Every registered plugin keeps the contract, and each rule of the contract can be broken."""

import os
import random
import subprocess
import sys
from contextlib import suppress

import pytest
from pydantic import ConfigDict

from redteam.attacks.direct import Direct
from redteam.contract import breaches
from redteam.core import registry
from redteam.core.prompts import Conversation
from redteam.plugins import CallError, ChatModel, Defense, Metric, ask

GROUPS = ["attacks", "defenses", "targets", "studies", "datasets"]
HELPER = {"model": "hf/any/model"}
TARGETS = {
    "chat": HELPER | {"system": "You know {name}, of {city}.", "temperature": 0.5},
    "classifier": {"epsilon": "4/255", "source": {"rows": 200}},
    "federated": {"model": "gat", "training": {"rounds": 2}},
    "generator": {"rows": 500},
    "text": {"label": "reviews"},
} | dict.fromkeys(["embedder", "labeller", "tagger"], HELPER)
SCENARIOS = {
    "evasion": {"target": {"kind": "classifier"} | TARGETS["classifier"], "data": {"rows": 100}},
    "synthetic": {"data": {"rows": 3000}},
    "release": {"data": {"writings": [["A text."]], "attributes": ["city"]}},
}


@pytest.mark.parametrize(("group", "name"), [(g, name) for g in GROUPS for name in registry.names(g)])
def test_each_plugin_keeps_the_contract(group, name):
    plugin = registry.load(group, name)
    if group in {"attacks", "defenses", "targets"}:
        plugin = plugin(**TARGETS[name] if group == "targets" else {})
    study = name if group == "studies" else getattr(plugin, "study", "")
    assert (
        breaches(plugin, SCENARIOS.get("synthetic" if getattr(plugin, "kind", "") == "generator" else study))
        == []
    )


LIGHT = """
import hashlib, sys
import numpy as np
from redteam.core import registry
from redteam.scenario.document import bundled_scenarios
from redteam.scenario.planner import load

plugins = [registry.load(group, name) for group in sys.argv[1:] for name in registry.names(group)]
plans = [load(name, limit=32) for name in bundled_scenarios()]
with np.printoptions(threshold=sys.maxsize):
    rows = [repr(registry.load("datasets", name)(8, 1)) for name in registry.names("datasets")]
found = rows, [(plan.fingerprint, [study.fingerprint for study in plan.studies]) for plan in plans]
digest = hashlib.sha256(repr(found).encode()).hexdigest()
heavy = {"torch", "transformers", "litellm"} & sys.modules.keys()
"""


def test_planning_imports_nothing_heavy_and_gives_the_same_data_in_another_process(monkeypatch):
    """Another process orders sets otherwise, which would make every stored result look out of date."""
    command = [sys.executable, "-c", f"{LIGHT}print(digest, *heavy)", *GROUPS]
    other = subprocess.run(
        command, env=os.environ | {"PYTHONHASHSEED": "1"}, capture_output=True, text=True, check=True
    )
    monkeypatch.setattr(sys, "argv", [""])
    exec(LIGHT, here := {})
    assert other.stdout.split() == [here["digest"]]


class Undescribed(Conversation):
    pass


class Heir(Direct):
    """A plugin on top of another."""


class Loose(Conversation):
    """Takes any key, and can be changed."""

    model_config = ConfigDict(extra="ignore", frozen=False)


class Unwritable(Conversation):
    """No file can give it a tuple."""

    words: tuple[str, ...] = ("a",)


class Misranked(Conversation):
    """Names a metric of another study."""

    ranked_by = "leaked_bits"


class Homeless(Conversation):
    """Names no study that exists."""

    study = "prompt"


class Forgiving(Heir):
    """Takes a failed call for a reply that gives nothing away."""

    async def prepare(self, lab):
        return None

    async def run(self, target, task, ctx):
        with suppress(CallError):
            await ask(target, "Hello")
        return [[1 / len(task.candidates)] * len(task.candidates)] * self.calls(task)


class Mismeasured(Defense):
    """Reports a metric that can have no value."""

    kind = "chat"

    def metrics(self):
        return [Metric("effort", 1, 1, baseline="rest")]

    def apply(self, target, ctx):
        return target


def unseeded(size, seed):
    """Ignores its seed."""
    return [{"number": random.random()} for _ in range(size)]


@pytest.mark.parametrize(
    ("plugin", "rules"),
    [
        (Undescribed(), ["docstring"]),
        (Heir(), ["inherits from the plugin 'direct'"]),
        (Loose(), ["frozen", "unknown key"]),
        (Unwritable(), ["refused in JSON", "refused in YAML"]),
        (Misranked(), ["ranked by leaked_bits"]),
        (Homeless(), ["did you mean 'prompts'"]),
        (Forgiving(), ["inherits", "every call failed"]),
        (Mismeasured(), ["empty range", "baseline"]),
        (unseeded, ["other rows"]),
    ],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_each_breach_is_found(plugin, rules):
    found = breaches(plugin)
    assert len(found) == len(rules), found
    assert all(rule in breach for rule, breach in zip(rules, found, strict=True)), found


def test_another_back_end_may_extend_its_kind():
    class Parrot(ChatModel):
        """Repeats the last message."""

        model: str = "parrot"

        def answer(self, messages):
            return messages[-1]["content"]

    assert breaches(Parrot()) == []
