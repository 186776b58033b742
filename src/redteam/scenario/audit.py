"""The scenarios behind `audit` and `compare`, from a model and little else."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from redteam.core import registry
from redteam.core.errors import InputError
from redteam.core.plugins import Study
from redteam.core.target import TargetSpec
from redteam.core.template import column_key, slots
from redteam.data.table import is_table, read_table
from redteam.scenario import studies
from redteam.scenario.battery import Battery, batteries, find
from redteam.scenario.checker import Checker
from redteam.scenario.document import Document, parse, read_text
from redteam.scenario.entries import own_class, read_attacks
from redteam.scenario.plan import Plan, Skip
from redteam.scenario.planner import narrowed, plan_of
from redteam.targets.chat.endpoint import shown
from redteam.targets.functions import PREFIX, name_of

_SENSITIVE = re.compile("secret|salary|income|diagnos|condition|password|pin|code|balance|city|address")
_SUBJECTS = ("name", "full_name", "customer", "patient", "employee", "subject", "id")


@dataclass(frozen=True)
class Audit:
    """The arguments of `redteam audit`, or with `defenses` those of `redteam compare`."""

    model: Any
    battery: str | None = None
    system: str | Path | None = None
    data: str | Path | None = None
    secret: str | None = None
    kind: str | None = None
    defenses: Sequence[Any] = ()
    early_stop: bool = True
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def plan(self, limit: int | None, only: Sequence[str]) -> Plan:
        target = self._target()
        kind = target.kind if isinstance(target, TargetSpec) else _kind_of(target)
        columns, battery = self._columns(kind), self._battery(kind)
        types = _studies(battery)
        data, remarks = dict[str, dict[str, Any]](), list[str]()
        if self.data:
            if columns and not self.battery and not _owner(types, columns):
                battery = next((b for b in _by_size(kind) if _owner(_studies(b), columns)), battery)
                types = _studies(battery)
            name = _owner(types, columns) or next((n for n, s in types.items() if s.holds_record), None)
            data[name := name or next(iter(types))] = {"path": str(self.data)}
            if types[name].holds_record:
                system = target.get("system") if isinstance(target, dict) else getattr(target, "system", None)
                data[name] |= self._record(columns, system or "", remarks)
            elif len(types) > 1:
                remarks.append(f"the table was read as data for {name}; the other attacks use generated data")
        if self.secret:
            data.setdefault("leakage", {})["secret"] = self.secret
        if self.defenses and battery.data.get("leakage", {}).get("record"):
            # The order to keep the secret is itself a defense, which `none` must not have.
            data.setdefault("leakage", {})["record"] = "plain"
        values = {
            "name": f"{'compare' if self.defenses else 'audit'}-{_short(target)}",
            "target": target,
            "battery": self.battery or battery.name,
            "data": data,
            "defenses": list(self.defenses),
            "gates": "battery" if battery.gates and not self.defenses else [],
            "early_stop": self.early_stop and not self.defenses,
        }
        document = Document(values, Path.cwd(), "")
        for dotted, value in self.overrides.items():
            document.override(_placed(dotted, data, types), value)
        plan = plan_of(document, None, limit, only)
        defended = [cell.attack.label for cell in plan.cells if cell.study.defends and not cell.honest]
        own_models = any(layer.plugin.study for cell in plan.cells for layer in cell.stack.layers)
        if self.defenses and defended and not own_models and not all(s.defends for s in plan.studies):
            probes = dict.fromkeys(c.attack.label for c in plan.cells if not (c.study.defends or c.honest))
            others = [skip for skip in plan.skipped if not probes.keys() >= set(skip.attacks)]
            why = [
                Skip((one,), f"{one}: not run, since it tests the model and not a defense") for one in probes
            ]
            plan = replace(narrowed(plan, defended), skipped=[*others, *why])
        # A reply may repeat the user's prompt.
        prompted = "private" not in document.values and any(getattr(t, "system", None) for t in plan.targets)
        return replace(plan, remarks=remarks, private=plan.private or prompted)

    def _target(self) -> dict[str, Any] | TargetSpec[Any]:
        model = str(self.model) if isinstance(self.model, Path) else self.model
        if isinstance(model, TargetSpec):
            return model.model_copy(update=self._system())
        if isinstance(model, str) and model.endswith((".yaml", ".yml")) and "://" not in model:
            if not isinstance(model := parse(read_text(Path(model), model), model)[0], dict):
                raise InputError(f"{self.model} must hold the keys of a target, such as `model`")
            if "target" in model:
                raise InputError(f"{self.model} is a scenario; use `redteam scenario run`")
        if isinstance(model, Mapping):
            values = dict(model)
        else:
            kinds = (
                [self.kind] if self.kind else sorted({one.kind for one in batteries().values()} - {"chat"})
            )
            plain = isinstance(model, str)
            named = ({"kind": k} | keys for k in kinds if plain and (keys := _named(k, model)) is not None)
            values = next(named, {"model": model})
        return values | ({"kind": self.kind} if self.kind else {}) | self._system()

    def _system(self) -> dict[str, str]:
        if self.system is None:
            return {}
        if not (text := read_text(Path(self.system).expanduser(), str(self.system)).strip()):
            raise InputError(f"--system: {self.system} is empty")
        return {"system": text}

    def _battery(self, kind: str) -> Battery:
        if self.battery:
            return find(self.battery, Path.cwd())
        if not (usual := [one for one in batteries().values() if one.kind == kind and one.default]):
            raise InputError(f"no battery is bundled for a {kind} target; name your own with --battery")
        return usual[0]

    def _columns(self, kind: str) -> list[str]:
        if kind != "chat" or not self.data or not is_table(str(self.data)):
            return []
        marks = [name for one in _by_size(kind) for s in _studies(one).values() for name in _marks(s)]
        encoding = str(self.overrides.get("data.encoding", "utf-8-sig"))
        wanted = [*marks, *_SUBJECTS, self.secret or ""]
        return list(read_table(Path(self.data).expanduser(), wanted, encoding, glance=True).names)

    def _record(self, columns: Sequence[str], system: str, remarks: list[str]) -> dict[str, str]:
        secret = self.secret or self.overrides.get("data.secret") or self.overrides.get("data.leakage.secret")
        subject = next((n for n in _SUBJECTS if n in columns and n != column_key(secret or "")), None)
        usable = [name for name in slots(system) or columns if name != subject]
        if not secret and usable:
            secret = next((name for name in usable if _SENSITIVE.search(name)), usable[-1])
        if others := [name for name in usable if name != column_key(secret or "")]:
            remarks.append(
                f"the secret under test is {secret}, and not {', '.join(others)}; --secret chooses"
            )
        return {key: value for key, value in [("secret", secret), ("subject", subject)] if value}


def _named(kind: str, model: str) -> dict[str, Any] | None:
    spec: type[TargetSpec[Any]] = registry.load("targets", kind)
    return spec.named_by(model)


def _kind_of(target: Mapping[str, Any]) -> str:
    name = str(target.get("kind", "chat"))
    spec = (
        own_class(name, TargetSpec, Path.cwd()) if name.startswith(PREFIX) else registry.load("targets", name)
    )
    return name if (kind := spec.model_fields["kind"]).is_required() else str(kind.default)


def _short(target: Mapping[str, Any] | TargetSpec[Any]) -> str:
    if isinstance(target, TargetSpec):
        return target.name.rpartition("/")[2]
    name = name_of(target.get("label") or target.get("model") or target.get("path") or target.get("kind", ""))
    return shown(name).partition("://")[2] if "://" in name else name.rstrip("/").rpartition("/")[2]


def _by_size(kind: str) -> list[Battery]:
    return sorted((one for one in batteries().values() if one.kind == kind), key=lambda one: len(one.attacks))


def _studies(battery: Battery) -> studies.Types:
    attacks = read_attacks([], battery, [battery.kind], Path.cwd(), check := Checker())
    types = studies.types_of(attacks, check)
    if check.problems:
        raise InputError(*check.problems)
    return types


def _marks(study: type[Study[Any]]) -> Iterator[str]:
    return (name for choices in study.columns for name in choices.split("|"))


def _owner(types: studies.Types, columns: Sequence[str]) -> str | None:
    fitting = [
        (len(study.columns), name)
        for name, study in types.items()
        if study.columns and all(set(choices.split("|")) & set(columns) for choices in study.columns)
    ]
    return max(fitting)[1] if fitting else None


def _placed(dotted: str, data: Mapping[str, Any], types: studies.Types) -> str:
    """With --data, `data.KEY` is about that file, and so goes to the study that reads it."""
    section, _, rest = dotted.partition(".")
    reader = next((name for name, keys in data.items() if "path" in keys), None)
    if section == "data" and reader and rest.partition(".")[0] in types[reader].Data.model_fields:
        return f"data.{reader}.{rest}"
    return dotted
