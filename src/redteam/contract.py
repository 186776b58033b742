"""What every plugin must keep to, as a check for its own tests. See docs/extending.md."""

import inspect
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from redteam import api
from redteam.core import registry
from redteam.core.errors import InputError
from redteam.core.plugins import Attack, Defense, Study
from redteam.core.results import Metric
from redteam.core.settings import Settings
from redteam.core.target import TargetSpec
from redteam.scenario.battery import batteries
from redteam.scenario.checker import validated
from redteam.scenario.document import parse
from redteam.scenario.plan import Plan
from redteam.scenario.planner import load

type _Scenario = dict[str, Any]

_GROUPS: dict[registry.Group, type] = {
    "attacks": Attack,
    "defenses": Defense,
    "studies": Study,
    "targets": TargetSpec,
}
_CASES = 32
_LOCAL = "hf/any/model"
"""It has every capability, and planning never fetches it."""


def breaches(plugin: Any, scenario: Mapping[str, Any] | None = None) -> list[str]:
    """Each rule that a plugin breaks. No model is loaded, and none is called.

    `plugin` is an attack, a defense or a target with its options set, a study's class, or a data set's
    function. It is tried in a scenario of the default target and data, whose keys `scenario` replaces.
    """
    definition = type(plugin) if isinstance(plugin, Settings) else plugin
    found = list(_description(definition))
    if not isinstance(definition, type):
        return [*found, *_data_set(plugin)]
    found += _ancestry(definition)
    try:
        whole = scenario_for(plugin) | dict(scenario or {})
        found += _settings(plugin if isinstance(plugin, Settings) else _data(plugin, whole))
        if whole["attacks"]:
            found += _planning(plugin, whole)
    except InputError as error:
        found += (f"it cannot be planned: {problem}" for problem in error.problems)
    return list(dict.fromkeys(found))


def scenario_for(plugin: Any) -> _Scenario:
    """The smallest one that uses it. A kind of target that no battery attacks gets no attack."""
    study: Any = plugin if isinstance(plugin, type) else None
    if name := getattr(plugin, "study", ""):
        study = registry.load("studies", name)
    kind = "chat" if (kind := (study or plugin).kind) == "any" else kind
    if isinstance(plugin, Attack):
        attacks = [plugin]
    elif study:
        every = (registry.load("attacks", name) for name in registry.names("attacks"))
        attacks = [attack for attack in every if registry.load("studies", attack.study) is study][:1]
    else:
        attacks = [one.attacks[0] for one in batteries().values() if one.kind == kind and one.default]
    target = {"kind": kind} | ({"model": _LOCAL} if kind == "chat" else {})
    return {
        "target": plugin if isinstance(plugin, TargetSpec) else target,
        "attacks": attacks,
        "defenses": [plugin] * isinstance(plugin, Defense),
    }


def _description(definition: Any) -> Iterator[str]:
    if not inspect.cleandoc(definition.__doc__ or "").partition("\n")[0].endswith("."):
        yield "the first line of its docstring must be a whole sentence, since `redteam list` prints it"


def _ancestry(plugin: type) -> Iterator[str]:
    for group in (group for group, base in _GROUPS.items() if issubclass(plugin, base)):
        for name in registry.names(group):
            # Another back end for a kind of target extends that kind.
            extends = group == "targets" and plugin.model_fields["kind"].default == name  # type: ignore[attr-defined]
            if registry.load(group, name) in plugin.__mro__[1:] and not extends:
                yield f"it inherits from the plugin {name!r}; give the two a common base"


def _data(study: type[Study[Any]], scenario: _Scenario) -> Settings:
    return validated(study.Data, scenario.get("data", {}))


def _settings(settings: Settings) -> Iterator[str]:
    model = type(settings)
    if not model.model_config.get("frozen"):
        yield "it must be frozen, since one object serves every case"
    # A target may refuse a key that does not apply to its model, even at the default.
    text = settings.model_dump_json(exclude_unset=isinstance(settings, TargetSpec))
    try:
        model.model_validate(json.loads(text) | {"no such key": 1})
        yield "it accepts an unknown key, so a misspelt option would pass unseen"
    except ValidationError:
        pass
    for form, values in [("JSON", json.loads(text)), ("YAML", parse(text, "its settings")[0])]:
        try:
            if validated(model, values).model_dump() != settings.model_dump():
                yield f"its settings change on the way through {form}"
        except InputError as error:
            yield from (f"its own settings are refused in {form}: {problem}" for problem in error.problems)


def _data_set(generate: Callable[[int, int], Sequence[Mapping[str, Any]]]) -> Iterator[str]:
    first, again = generate(24, 1), generate(24, 1)
    if not first or any(row.keys() != first[0].keys() for row in first):
        yield "it must give rows that all have the same columns"
    elif len(first) != len(again) or not all(
        np.array_equal(one[name], other[name])
        for one, other in zip(first, again, strict=True)
        for name in one
    ):
        yield "one size and seed give other rows each time"


def _planning(plugin: Any, scenario: _Scenario) -> Iterator[str]:
    plan = load(scenario, limit=_CASES)
    used = any(plugin is one for cell in plan.cells for one in cell.plugins)
    if isinstance(plugin, Attack | Defense) and plan.skipped and not used:
        yield f"the plan leaves it out: {'; '.join(skip.note for skip in plan.skipped)}"
    for cell in plan.cells:
        if not cell.cases or len({case.id for case in cell.cases}) < len(cell.cases):
            yield f"{cell.attack.label} must have cases, each with an id of its own"
        own, ranked_by = cell.study.metrics(cell.attack.plugin), cell.attack.plugin.ranked_by
        yield from _metrics([*own, *(m for layer in cell.stack.layers for m in layer.plugin.metrics())])
        if ranked_by and ranked_by not in (metric.name for metric in own):
            yield f"it is ranked by {ranked_by}, which its study does not measure"
    if isinstance(plugin, type) and _identity(plan) != _identity(load(scenario, limit=_CASES)):
        yield "one seed gives other cases each time, so no run could resume"
    if isinstance(plugin, Attack) and plan.targets[0].kind == "chat":
        yield from _failure(plugin, scenario, plan)


def _identity(plan: Plan) -> tuple[str, list[str]]:
    return plan.fingerprint, [study.fingerprint for study in plan.studies]


def _metrics(metrics: Sequence[Metric]) -> Iterator[str]:
    names = Counter(metric.name for metric in metrics)
    if not any(metric.shown for metric in metrics):
        yield "a row must show at least one metric"
    for metric in metrics:
        if names[metric.name] > 1:
            yield f"the metric {metric.name} is declared twice"
        if not metric.low < metric.high:
            yield f"the metric {metric.name} has an empty range"
        if (
            metric.shown
            and not metric.low <= (metric.low if metric.chance is None else metric.chance) < metric.high
        ):
            yield f"the chance level of {metric.name} leaves an attack nothing to gain"
        if metric.baseline and metric.baseline not in names:
            yield f"the baseline of {metric.name} is not measured"


def _failure(attack: Attack[Any], scenario: _Scenario, plan: Plan) -> Iterator[str]:
    """An attack that catches the error of a call would make a target that is down look safe."""

    async def down(messages: Any) -> str:
        raise ConnectionError

    if list(attack.needs()) or any(":" in role for role in plan.helpers):
        return
    models = dict.fromkeys(plan.helpers, down)
    with tempfile.TemporaryDirectory() as folder:
        result = api.run(scenario | {"target": {"model": down}, "models": models}, limit=2, out=folder)
    if result.verdict != "inconclusive" or result.trials.error.isna().any():
        yield "it is scored though every call failed; let the error of a call go on"
