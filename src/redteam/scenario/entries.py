"""The entries of `attacks` and `defenses`: plugins by name, stacks, presets and batteries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from redteam.core import registry
from redteam.core.errors import InputError, Key, Problem
from redteam.core.plugins import Attack, Defense, Plugin
from redteam.core.registry import presets
from redteam.core.results import UNDEFENDED, UTILITY
from redteam.scenario.battery import Battery
from redteam.scenario.checker import Checker, validated
from redteam.targets import functions


@dataclass(frozen=True)
class Entry[P: Plugin]:
    plugin: P
    name: str
    key: Key = ()
    """Where its options stand in the scenario."""

    @property
    def label(self) -> str:
        return self.plugin.label or self.name

    @property
    def from_battery(self) -> bool:
        return self.key[:1] == ("battery",)


@dataclass(frozen=True)
class Stack:
    """Defenses in the order applied: the first is nearest to the model."""

    label: str
    layers: Sequence[Entry[Defense[Any]]] = ()
    key: Key = ()


def read_attacks(
    listed: Sequence[Any], battery: Battery | None, kinds: Sequence[str], folder: Path, check: Checker
) -> list[Entry[Attack[Any]]]:
    written: list[tuple[Any, Key]] = [(entry, ("battery",)) for entry in (battery.attacks if battery else ())]
    written += [(entry, ("attacks", index)) for index, entry in enumerate(listed)]
    attacks: list[Entry[Attack[Any]]] = []
    for entry, key in written:
        with check.at(*key):
            attacks.append(_plugin("attacks", entry, key, kinds, folder))
    check.extend(repeats([(UTILITY, ()), *((attack.label, attack.key) for attack in attacks)]))
    return attacks


def read_defenses(listed: Sequence[Any], kinds: Sequence[str], folder: Path, check: Checker) -> list[Stack]:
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
                    layers += [
                        _plugin("defenses", layer, place, kinds, folder) for layer in presets()[part]["stack"]
                    ]
                    labels.append(part)
                elif (layer := _plugin("defenses", part, place, kinds, folder)).name != UNDEFENDED:
                    layers.append(layer)
                    labels.append(layer.label)
        if layers:
            label, (*before, last) = "+".join(labels), layers
            for rounds, stopped in enumerate(last.plugin.earlier(), 1):
                stacks.append(Stack(f"{label}@{rounds}", [*before, replace(last, plugin=stopped)], key))
            stacks.append(Stack(label, layers, key))
    check.extend(repeats([(stack.label, stack.key) for stack in stacks]))
    return stacks


def repeats(labelled: Sequence[tuple[str, Key]]) -> Iterator[Problem]:
    seen = set()
    for label, key in labelled:
        if label in seen:
            yield Problem(f"the name {label!r} is taken in the results; give this one a `label`", key)
        seen.add(label)


def _plugin(
    group: Literal["attacks", "defenses"], entry: Any, key: Key, kinds: Sequence[str], folder: Path
) -> Entry[Any]:
    base = Attack if group == "attacks" else Defense
    if isinstance(entry, type) and issubclass(entry, base):
        entry = validated(entry, {})
    if isinstance(entry, base):
        return Entry(entry, registry.name_of(group, type(entry)), key)
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, Mapping) or len(entry) != 1 or not isinstance(name := next(iter(entry)), str):
        raise InputError(
            "write a name, or one name with its options indented under it, as in `name: {key: value}`"
        )
    if name.startswith(functions.PREFIX):
        plugin, shown = own_class(name, base, folder), name.rpartition(":")[2]
    else:
        plugin, shown = registry.load(group, name, presets() if group == "defenses" else (), kinds), name
    try:
        return Entry(validated(plugin, {} if entry[name] is None else entry[name]), shown, (*key, name))
    except InputError as error:
        raise InputError(*(problem.under(name) for problem in error.problems)) from None


def own_class(reference: str, base: type, folder: Path) -> Any:
    """A plugin from a script, written as python/module:Class."""
    found = functions.UserFunction(reference, folder).load()
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{reference} is no subclass of {base.__name__}")
    return found
