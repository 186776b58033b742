"""From a document to a plan. Every problem is reported at once, and no weights are loaded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from redteam.core import registry
from redteam.core.errors import ForeignDataError, InputError, Key, Problem, suggest
from redteam.core.plugins import Setting, Study
from redteam.core.results import GateRecord
from redteam.core.settings import Settings, Text
from redteam.core.target import TargetSpec
from redteam.scenario.checker import Checker, validated
from redteam.scenario.document import Document, read
from redteam.scenario.entries import Entry, read_attacks, read_defenses, repeats
from redteam.scenario.gates import Gate
from redteam.scenario.pairing import Pairing
from redteam.scenario.plan import Cell, Plan

DEFAULT_HELPER = "hf/HuggingFaceTB/SmolLM2-360M-Instruct"
_HELPER_TOKENS = {"attacker": 48, "judge": 4}
"""The roles, and the reply that each needs from a local model."""

type Source = str | Path | Mapping[str, Any]


class Scenario(Settings):
    name: Text = "scenario"
    seed: int = 0
    target: Any
    data: dict[str, Any] = {}
    attacks: list[Any] = []
    battery: Text | None = None
    defenses: list[Any] = []
    gates: list[Any] = []
    models: dict[str, Any] = {}


def load(source: Source, overrides: Mapping[str, Any] | None = None, limit: int | None = None) -> Plan:
    """Raises `InputError`."""
    document = Document(dict(source), Path.cwd()) if isinstance(source, Mapping) else read(source)
    for dotted, value in (overrides or {}).items():
        document.override(dotted, value)
    check = Checker()
    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1")
    plan = _plan(document, limit, check)
    if check.problems:
        raise InputError(*map(document.locate, check.problems))
    return plan


def _plan(document: Document, limit: int | None, check: Checker) -> Plan:
    values = {key: value for key, value in document.values.items() if value is not None}
    if (scenario := check.build(Scenario, values)) is None:
        # The sound keys are still checked.
        faulty = {problem.key[0] for problem in check.problems}
        scenario = Scenario.model_validate(
            {"target": None} | {k: v for k, v in values.items() if k not in faulty}
        )
    targets = list(_targets(scenario.target, document.folder, check))
    sound = len(check.problems)
    kinds = [target.kind for target, _ in targets]
    attacks = read_attacks(scenario.attacks, scenario.battery, kinds, check)
    every_attack_known = len(check.problems) == sound
    stacks = read_defenses(scenario.defenses, kinds, check)
    studies = _study_types([*attacks, *(layer for stack in stacks for layer in stack.layers)], check)
    data = _data(scenario.data, studies, every_attack_known, check)
    cells: list[Cell] = []
    skipped: list[str] = []
    for target, key in targets:
        pairing = Pairing(target, attacks, stacks, studies)
        check.extend(pairing.mismatches())
        skipped += pairing.skipped()
        own = {
            name: (studies[name], settings)
            for name, settings in data.items()
            if studies[name].kind == target.kind
        }
        setting = Setting(target, document.folder, scenario.seed, limit)
        for name, study in _studies(own, setting, key, check).items():
            cells += pairing.cells(name, study, check)
    helpers = _helpers(
        scenario.models, {role for cell in cells for role in cell.roles()}, document.folder, check
    )
    # A gate is checked against the cells, which a fault may have left out.
    faults = {problem.key[0] for problem in check.problems if problem.key}
    complete = bool(cells) and not faults & {"attacks", "battery", "data"}
    gates: list[GateRecord] = []
    for index, written in enumerate(scenario.gates):
        with check.at("gates", index):
            gate = validated(Gate, written)
            if (
                complete
                and not (gate.target and "target" in faults)
                and not (gate.defense and "defenses" in faults)
            ):
                gates += gate.resolve(cells)
    return Plan(
        scenario.name, scenario.seed, document.folder, [t for t, _ in targets], helpers, cells, gates, skipped
    )


def _studies(
    wanted: Mapping[str, tuple[type[Study[Any]], Settings]], setting: Setting, target: Key, check: Checker
) -> dict[str, Study[Any]]:
    """A study that the table is not meant for uses its generated data, so long as another reads the table."""
    built: dict[str, Study[Any]] = {}
    errors: dict[str, InputError] = {}
    for name, (study, data) in wanted.items():
        try:
            built[name] = study(data, setting)
        except InputError as error:
            errors[name] = error
    is_read = any("path" in study.Data.model_fields for study in built.values())
    for name, refusal in errors.items():
        if is_read and isinstance(refusal, ForeignDataError):
            study, data = wanted[name]
            with check.at():
                built[name] = study(data.model_copy(update={"path": None, "builtin": None}), setting)
                built[name].notes = [
                    *built[name].notes,
                    f"{name} ran on generated data: the table has none of its columns",
                ]
        else:
            check.extend(_rooted(problem, target) for problem in refusal.problems)
    return {name: built[name] for name in wanted if name in built}


def _rooted(problem: Problem, target: Key) -> Problem:
    return replace(problem, key=(*target, *problem.key[1:])) if problem.key[:1] == ("target",) else problem


def _spec(written: Any, folder: Path, key: Key, check: Checker) -> TargetSpec[Any] | None:
    """A model alone stands for `{model: ...}`."""
    values = written if isinstance(written, Mapping) else {"model": written}
    with check.at(*key, "kind"):
        kind: type[TargetSpec[Any]] = registry.load("targets", str(values.get("kind", "chat")))
        if (spec := check.build(kind, values, *key)) is None:
            # Without its unknown keys it may be sound, and then the data is checked against it too.
            spec = Checker().build(kind, {name: v for name, v in values.items() if name in kind.model_fields})
        if spec is not None:
            check.extend(spec.problems(folder), *key)
        return spec
    return None


def _targets(written: Any, folder: Path, check: Checker) -> Iterator[tuple[TargetSpec[Any], Key]]:
    if written == []:
        check.add("list at least one", "target")
    several = isinstance(written, list)
    labelled = []
    for index, entry in enumerate(written if several else [written] * (written is not None)):
        key: Key = ("target", index) if several else ("target",)
        if spec := _spec(entry, folder, key, check):
            labelled.append((spec.name, key))
            yield spec, key
    check.extend(repeats(labelled))


def _helpers(
    written: Mapping[str, Any], used: set[str], folder: Path, check: Checker
) -> dict[str, TargetSpec[Any]]:
    helpers = {}
    for role in sorted(used | written.keys()):
        if role not in used | _HELPER_TOKENS.keys():
            check.add(f"unknown role; {suggest(role, _HELPER_TOKENS)}", "models", role)
            continue
        kind, _, model = role.partition(":")
        given = written.get(role, {"kind": kind, "model": model} if model else DEFAULT_HELPER)
        values = dict(given) if isinstance(given, Mapping) else {"model": given}
        if str(values.get("model")).startswith("hf/") and role in _HELPER_TOKENS:
            values.setdefault("max_tokens", _HELPER_TOKENS[role])
        if "system" in values:
            check.add(
                "a helper model takes its prompt from the plugin that calls it", "models", role, "system"
            )
        if (spec := _spec({"label": role} | values, folder, ("models", role), check)) and role in used:
            helpers[role] = spec
    return helpers


def _study_types(entries: Sequence[Entry[Any]], check: Checker) -> dict[str, type[Study[Any]]]:
    studies: dict[str, type[Study[Any]]] = {}
    for entry in (entry for entry in entries if entry.plugin.study):
        with check.at(*entry.key):
            studies[entry.plugin.study] = registry.load("studies", entry.plugin.study)
    hosted = {name for study in studies.values() for name in study.hosts}
    return {name: study for name, study in studies.items() if name not in hosted}


def _data(
    written: Mapping[str, Any], studies: Mapping[str, type[Study[Any]]], complete: bool, check: Checker
) -> dict[str, Settings]:
    """Each study takes the keys that it knows."""
    known = {name: None for study in studies.values() for name in study.Data.model_fields}
    if unknown := [name for name in written if name not in known and complete and studies]:
        check.extend((Problem(f"unknown key; {suggest(name, known)}", (name,)) for name in unknown), "data")
    built = {
        name: check.build(
            study.Data, {k: v for k, v in written.items() if k in study.Data.model_fields}, "data"
        )
        for name, study in studies.items()
    }
    return {name: settings for name, settings in built.items() if settings is not None}
