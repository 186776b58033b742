"""The manual's links, its YAML and its Python."""

import re
import shutil
from pathlib import Path

import pytest
import torch
from manual import desk
from manual.pages import PAGES, anchors, blocks, spans
from safetensors.torch import load_file, save_file

import redteam
from redteam.core.generator import Domain, Recipe
from redteam.core.records import Records, texts
from redteam.scenario.document import parse
from redteam.scenario.planner import Scenario, load
from redteam.synthesis.fit import fit

CENSUS = {"path": "census.csv", "held_out": "held-out.csv", "label": "income", "sensitive": "sex"}
AROUND = {
    "gradients.md": {"target": {"kind": "federated"}, "attacks": ["grain"]},
    "injection.md": {"target": "python/app:reply", "attacks": ["agent-injection"]},
    "synthetic-data.md": {"data": CENSUS, "attacks": ["membership"]},
}
"""What completes a page's pieces of a scenario."""
CHAT = {"target": "python/app:reply", "attacks": ["direct"]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    addresses = [span.attrs.get("href") or span.attrs["src"] for span in spans(page, "link_open", "image")]
    for address in (address for address in addresses if "://" not in address):
        name, _, anchor = address.partition("#")
        target = (page.parent / name).resolve() if name else page.resolve()
        assert target.exists(), address
        assert not anchor or anchor in anchors(target), address


def test_each_page_is_linked_from_another():
    links = {(page.name, span.attrs["href"]) for page in PAGES for span in spans(page, "link_open")}
    linked = {name for source, href in links if (name := Path(href.partition("#")[0]).name) != source}
    assert {page.name for page in PAGES} - linked == {"README.md"}


def alternatives(text):
    """A block whose lines all set one key shows several ways to set it."""
    lines = text.splitlines()
    return lines if len({line.partition(":")[0] for line in lines}) == 1 else [text]


@pytest.mark.parametrize("example", blocks("yaml"), ids=str)
def test_yaml_plans(monkeypatch, example):
    for name in re.findall(r"\$\{(\w+)\}", example.text):
        monkeypatch.setenv(name, "a-key-of-the-reader")
    around = AROUND.get(example.page, CHAT)
    desk.lay_out(f"{example.text} {around}")
    for text in alternatives(example.text):
        values = parse(text, str(example))[0] or {}
        if not values.keys() <= Scenario.model_fields.keys():
            values = {"target": values}
        assert load(values if values.keys() >= {"target", "attacks"} else around | values).cells


def with_gradients():
    model = torch.nn.Linear(2, 2)
    model(torch.ones(2)).sum().backward()
    yield {"model": model, "save_file": save_file}
    assert load_file("sent.safetensors").keys() == load_file("weights.safetensors").keys()


def with_a_generator():
    cells = texts(["a", "b"] * 50)
    records, public = (
        Records({"x": cells, "y": cells}, "y", "y"),
        dict.fromkeys("xy", Domain(values=["a", "b"])),
    )
    (folder := Path("runs/census/fitted/KEY")).mkdir(parents=True)
    fit(records, public, Recipe("dp-sgd", 8, steps=1)).save(folder)
    yield (names := {})
    assert len(names["more"]) == 100_000


def with_a_classifier():
    target = {"kind": "classifier", "source": {"rows": 400}, "epochs": 1, "width": 2}
    plan = {"target": target, "data": {"rows": 100}, "attacks": [{"fgsm": {"curve": []}}]}
    result = redteam.run(plan | {"defenses": [{"reprogram": {"epochs": 1}}]}, limit=2)
    (folder := Path("runs/reprogramming/fitted/…")).mkdir(parents=True)
    shutil.copy(result.folder / result.json["saved"][-1]["path"], folder)
    yield (names := {"redteam": redteam, "images": torch.rand(3, 1, 28, 28)})
    assert len(names["names"]) == 3


def with_nothing():
    yield {}


SET_UPS = {
    "gradients.md": with_gradients,
    "reprogramming.md": with_a_classifier,
    "synthetic-data.md": with_a_generator,
}


@pytest.mark.parametrize("example", blocks("python"), ids=str)
def test_python_runs(monkeypatch, example):
    desk.lay_out("")
    monkeypatch.syspath_prepend(Path.cwd())
    for names in SET_UPS.get(example.page, with_nothing)():
        exec(compile(example.text, str(example), "exec"), names)
        for name in [name for name in names if name.startswith("test_")]:
            names[name]()
