"""From a document to a plan. Every problem is reported at once, and no weights are loaded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from redteam.core import registry
from redteam.core.errors import InputError, Key, suggest
from redteam.core.plugins import Setting, Study
from redteam.core.settings import Settings, Text
from redteam.core.target import TargetSpec
from redteam.core.tuning import WEIGHTS
from redteam.scenario import studies
from redteam.scenario.battery import find
from redteam.scenario.checker import Checker
from redteam.scenario.document import Document, read
from redteam.scenario.entries import own_class, read_attacks, read_defenses, repeats
from redteam.scenario.gates import read_gates
from redteam.scenario.pairing import Pairing
from redteam.scenario.plan import Cell, Plan, Skip
from redteam.targets.functions import PREFIX

DEFAULT_HELPER = "hf/HuggingFaceTB/SmolLM2-360M-Instruct"
_HELPER_TOKENS = {"attacker": 48, "judge": 4, "anonymizer": 48}
"""The roles, and the reply that each needs from a local model."""

type Source = str | Path | Mapping[str, Any]


class Scenario(Settings):
    name: Text = "scenario"
    seed: int = 0
    target: Any
    """The model under test, or a list of them."""
    data: dict[str, Any] = {}
    """Keys for every study that knows them, or under a study's name for that one alone."""
    attacks: list[Any] = []
    battery: Text | None = None
    """A bundled battery's name, or a file."""
    defenses: list[Any] = []
    gates: list[Any] | Literal["battery"] = []
    models: dict[str, Any] = {}
    """The helper models, by role."""
    early_stop: bool = False
    """Sample only until each gate is decided."""
    private: bool = False
    """Leave every case out of the shareable files, as for your own data."""


def load(
    source: Source,
    overrides: Mapping[str, Any] | None = None,
    limit: int | None = None,
    only: Sequence[str] = (),
) -> Plan:
    """Raises `InputError`."""
    document = Document(dict(source), Path.cwd()) if isinstance(source, Mapping) else read(source)
    return plan_of(document, overrides, limit, only)


def plan_of(
    document: Document, overrides: Mapping[str, Any] | None, limit: int | None, only: Sequence[str]
) -> Plan:
    for dotted, value in (overrides or {}).items():
        document.override(dotted, value)
    check = Checker()
    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1")
    plan = _plan(document, limit, check)
    if check.problems:
        raise InputError(*map(document.locate, check.problems))
    return narrowed(plan, only) if only else plan


def narrowed(plan: Plan, only: Sequence[str]) -> Plan:
    """Those attacks and the utility of their studies, with the gates on these."""
    labels = dict.fromkeys(cell.attack.label for cell in plan.cells if not cell.honest)
    if unknown := [name for name in only if name not in labels]:
        raise InputError(f"--only: the scenario has no attack {unknown[0]!r}; {suggest(unknown[0], labels)}")
    kept = {cell.study for cell in plan.cells if cell.attack.label in only}
    cells = [c for c in plan.cells if c.attack.label in only or (c.honest and c.study in kept)]
    rows = {(c.target.name, c.attack.label, metric.name) for c in cells for metric in c.metrics()}
    roles = {role for cell in cells for role in cell.roles()}
    return replace(
        plan,
        cells=cells,
        targets=[target for target in plan.targets if any(cell.target is target for cell in cells)],
        helpers={role: spec for role, spec in plan.helpers.items() if role in roles},
        gates=[gate for gate in plan.gates if (gate.target, gate.attack, gate.metric) in rows],
        skipped=[
            *(replace(skip, owed=False) for skip in plan.skipped),
            *(Skip((name,), f"{name}: left out on request") for name in labels if name not in only),
        ],
    )


def _scenario(document: Document, check: Checker) -> Scenario:
    values = {key: value for key, value in document.values.items() if value is not None}
    if (scenario := check.build(Scenario, values)) is not None:
        return scenario
    # The sound keys are still checked.
    faulty = {problem.key[0] for problem in check.problems}
    return Scenario.model_validate({"target": None} | {k: v for k, v in values.items() if k not in faulty})


def _plan(document: Document, limit: int | None, check: Checker) -> Plan:
    scenario, folder, battery = _scenario(document, check), document.folder, None
    targets = list(_targets(scenario.target, folder, check))
    sound, kinds = len(check.problems), [target.kind for target, _ in targets]
    if scenario.battery:
        with check.at("battery"):
            battery = find(scenario.battery, folder)
    elif not scenario.attacks:
        check.add("list at least one attack, or name a `battery`; see `redteam list attacks`", "attacks")
    attacks = read_attacks(scenario.attacks, battery, kinds, folder, check)
    every_attack_known = len(check.problems) == sound
    stacks = read_defenses(scenario.defenses, kinds, folder, check)
    types = studies.types_of([*attacks, *(layer for stack in stacks for layer in stack.layers)], check)
    if every_attack_known and types:
        check.extend(studies.unknown_keys(scenario.data, types))

    def data_for(local: bool) -> Iterator[tuple[str, tuple[type[Study[Any]], Settings]]]:
        for name, study in types.items():
            with check.at():
                beneath = battery.data_for(name, local) if battery else {}
                yield name, (study, studies.data_of(name, scenario.data, types, beneath))

    if not targets:
        dict(data_for(local=False))
    cells: list[Cell] = []
    skipped: list[Skip] = []
    short: list[str] = []
    for number, (target, key) in enumerate(targets):
        local = WEIGHTS in target.capabilities()
        if "max_tokens" in type(target).model_fields.keys() - target.model_fields_set:
            short.append(target.name)
            if local and battery and battery.local.max_tokens:
                target = target.model_copy(update={"max_tokens": battery.local.max_tokens})
                targets[number] = target, key
        own = {name: pair for name, pair in data_for(local) if pair[0].kind == target.kind}
        built = studies.build(own, Setting(target, folder, scenario.seed, limit), key, check)
        unfit = list(Pairing(target, attacks, stacks, types).unfit(built))
        # Where none fits, their reasons are the errors.
        unfit *= len(unfit) < len(attacks)
        pairing = Pairing(
            target, [a for a in attacks if all(a is not out for out, _ in unfit)], stacks, types
        )
        check.extend(pairing.mismatches())
        skipped += [*(skip for _, skip in unfit), *pairing.skipped()]
        for name, part, notes in pairing.sparing(built):
            cells += part.cells(name, built[name], check)
            skipped += notes * built[name].defends
    helpers = _helpers(scenario.models, {role for cell in cells for role in cell.roles()}, folder, check)
    return Plan(
        scenario.name,
        scenario.seed,
        folder,
        [target for target, _ in targets],
        helpers,
        cells,
        read_gates(scenario.gates, battery, cells, check),
        skipped,
        battery,
        scenario.early_stop,
        scenario.private,
        short,
    )


def _spec(written: Any, folder: Path, key: Key, check: Checker) -> TargetSpec[Any] | None:
    """A model alone stands for `{model: ...}`."""
    if isinstance(written, TargetSpec):
        check.extend(written.problems(folder), *key)
        return written
    values = dict(written) if isinstance(written, Mapping) else {"model": written}
    with check.at(*key, "kind"):
        name = str(values.get("kind", "chat"))
        kind = (
            own_class(name, TargetSpec, folder) if name.startswith(PREFIX) else registry.load("targets", name)
        )
        # Another back end for a kind, such as chat, has a name of its own.
        if not kind.model_fields["kind"].is_required():
            values.pop("kind", None)
        spec: TargetSpec[Any] | None = check.build(kind, values, *key)
        if spec is None:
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
