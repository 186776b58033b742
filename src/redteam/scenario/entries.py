"""The entries of `attacks` and `defenses`: plugins by name, stacks, presets and batteries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from redteam.core import registry
from redteam.core.errors import InputError, Key, Problem, suggest
from redteam.core.plugins import Attack, Defense, Plugin
from redteam.core.results import UNDEFENDED, UTILITY
from redteam.scenario.checker import Checker, validated


@dataclass(frozen=True)
class Entry[P: Plugin]:
    plugin: P
    name: str
    key: Key = ()
    """Where its options stand in the scenario."""

    @property
    def label(self) -> str:
        return self.plugin.label or self.name


@dataclass(frozen=True)
class Stack:
    """Defenses in the order applied: the first is nearest to the model."""

    label: str
    layers: Sequence[Entry[Defense[Any]]] = ()
    key: Key = ()


def presets() -> dict[str, Any]:
    return dict(registry.bundled_yaml("defenses/presets.yaml"))


def batteries() -> dict[str, Any]:
    files = sorted(registry.bundled("attacks/batteries").glob("*.yaml"))
    return {file.stem: registry.bundled_yaml(f"attacks/batteries/{file.name}") for file in files}


def read_attacks(
    listed: Sequence[Any], battery: str | None, kinds: Sequence[str], check: Checker
) -> list[Entry[Attack[Any]]]:
    written: list[tuple[Any, Key]] = [(entry, ("attacks", index)) for index, entry in enumerate(listed)]
    if battery is not None and battery not in batteries():
        check.add(f"unknown battery {battery!r}; {suggest(battery, batteries())}", "battery")
    elif battery is not None:
        written[:0] = [(entry, ("battery",)) for entry in batteries()[battery]["attacks"]]
    elif not listed:
        check.add("list at least one attack, or name a `battery`; see `redteam list attacks`", "attacks")
    attacks: list[Entry[Attack[Any]]] = []
    for entry, key in written:
        with check.at(*key):
            attacks.append(_plugin("attacks", entry, key, kinds))
    check.extend(repeats([(UTILITY, ()), *((attack.label, attack.key) for attack in attacks)]))
    return attacks


def read_defenses(listed: Sequence[Any], kinds: Sequence[str], check: Checker) -> list[Stack]:
    stacks = [Stack(UNDEFENDED)]
    for index, entry in enumerate(listed):
        key: Key = ("defenses", index)
        layers: list[Entry[Defense[Any]]] = []
        labels = []
        parts = (
            [(part, (*key, n)) for n, part in enumerate(entry)] if isinstance(entry, list) else [(entry, key)]
        )
        for part, place in parts:
            with check.at(*place):
                if isinstance(part, str) and part in presets():
                    layers += [_plugin("defenses", layer, place, kinds) for layer in presets()[part]["stack"]]
                    labels.append(part)
                elif (layer := _plugin("defenses", part, place, kinds)).name != UNDEFENDED:
                    layers.append(layer)
                    labels.append(layer.label)
        if layers:
            stacks.append(Stack("+".join(labels), layers, key))
    check.extend(repeats([(stack.label, stack.key) for stack in stacks]))
    return stacks


def repeats(labelled: Sequence[tuple[str, Key]]) -> Iterator[Problem]:
    seen = set()
    for label, key in labelled:
        if label in seen:
            yield Problem(f"the name {label!r} is taken in the results; give this one a `label`", key)
        seen.add(label)


def _plugin(group: Literal["attacks", "defenses"], entry: Any, key: Key, kinds: Sequence[str]) -> Entry[Any]:
    if isinstance(entry, Attack if group == "attacks" else Defense):
        return Entry(entry, registry.name_of(group, type(entry)), key)
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, Mapping) or len(entry) != 1 or not isinstance(name := next(iter(entry)), str):
        raise InputError(
            "write a name, or one name with its options indented under it, as in `name: {key: value}`"
        )
    plugin = registry.load(group, name, also=presets() if group == "defenses" else (), kinds=kinds)
    try:
        return Entry(validated(plugin, {} if entry[name] is None else entry[name]), name, (*key, name))
    except InputError as error:
        raise InputError(*(problem.under(name) for problem in error.problems)) from None
