"""Which attack meets which defense on one target, and which of them do not fit it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from redteam.core.errors import Problem
from redteam.core.plugins import Attack, Study
from redteam.core.results import UTILITY
from redteam.core.target import TargetSpec
from redteam.scenario.checker import Checker
from redteam.scenario.entries import Entry, Stack
from redteam.scenario.plan import Cell, Skip


@dataclass(frozen=True)
class Pairing:
    target: TargetSpec[Any]
    attacks: Sequence[Entry[Attack[Any]]]
    stacks: Sequence[Stack]
    studies: Mapping[str, type[Study[Any]]]

    def _study_of(self, attack: Entry[Attack[Any]]) -> type[Study[Any]] | None:
        own = attack.plugin.study
        return next((study for name, study in self.studies.items() if own in {name, *study.hosts}), None)

    def _left(self, layers: Sequence[Entry[Any]]) -> frozenset[str]:
        return self.target.capabilities().intersection(*(layer.plugin.keeps for layer in layers))

    def _skips(self, attack: Entry[Attack[Any]], stack: Stack) -> bool:
        hidden = self.target.capabilities() - self._left(stack.layers)
        study = self._study_of(attack)
        return bool(
            study and (study.skips or attack.from_battery) and hidden.intersection(attack.plugin.needs())
        )

    def unfit(self, built: Mapping[str, Study[Any]]) -> Iterator[tuple[Entry[Attack[Any]], Skip]]:
        """The attacks of a battery that this target or this data cannot serve, and why."""
        for attack in (attack for attack in self.attacks if attack.from_battery):
            study = next((one for one in built.values() if type(one) is self._study_of(attack)), None)
            unmet = list(self._unmet(attack, (), ""))
            if problems := [*unmet, *(study.problems(attack.plugin) if study else ())]:
                note = f"{attack.label}: not run, since it {problems[0].message}"
                yield attack, Skip((attack.label,), note, owed=not unmet)

    def skipped(self) -> Iterator[Skip]:
        for stack in self.stacks:
            if names := [attack.label for attack in self.attacks if self._skips(attack, stack)]:
                yield Skip(
                    tuple(names),
                    f"not run under {stack.label}: {', '.join(names)}. These go to the model itself, and a"
                    " guard is no defense against whoever can do that",
                )

    def mismatches(self) -> Iterator[Problem]:
        target = self.target
        for attack in self.attacks:
            if (study := self._study_of(attack)) and study.kind != target.kind:
                cause = f"is for a {study.kind} target, and {target.name} is a {target.kind} one"
                yield Problem(cause, attack.key)
        for stack in self.stacks:
            for depth, layer in enumerate(stack.layers):
                if layer.plugin.kind != target.kind:
                    yield Problem(f"is for a {layer.plugin.kind} target, not a {target.kind} one", layer.key)
                yield from self._unmet(layer, stack.layers[:depth], "the defenses before it")
            for attack in self.attacks:
                if not self._skips(attack, stack):
                    yield from self._unmet(attack, stack.layers, stack.label)

    def _unmet(self, entry: Entry[Any], layers: Sequence[Entry[Any]], hider: str) -> Iterator[Problem]:
        for need in entry.plugin.needs():
            if need not in self.target.capabilities():
                yield Problem(f"needs the target's {need}, which {self.target.name} does not give", entry.key)
            elif need not in self._left(layers):
                yield Problem(
                    f"needs the target's {need}, which cannot be reached through {hider}", entry.key
                )

    def sparing(self, built: Mapping[str, Study[Any]]) -> Iterator[tuple[str, Pairing, list[Skip]]]:
        """For each study, without the defenses that are made for another part of the battery; and notes."""
        faults = {
            (name, stack.label): next((p for one in stack.layers for p in one.plugin.problems(study)), None)
            for name, study in built.items()
            for stack in self.stacks
            if not any(layer.plugin.study for layer in stack.layers)
        }
        served = {label for (name, label), fault in faults.items() if not fault and built[name].defends}
        for name, study in built.items():
            own = [attack for attack in self.attacks if self._study_of(attack) is type(study)]
            optional, labels = all(a.from_battery for a in own), tuple(a.label for a in own)
            out = [
                s.label for s in self.stacks if optional and s.label in served and faults.get((name, s.label))
            ]
            notes = [
                Skip(labels, f"the {name} attacks: not run under {label}, which does not apply to them")
                for label in out
            ]
            yield (
                name,
                replace(self, stacks=[stack for stack in self.stacks if stack.label not in out]),
                notes,
            )

    def cells(self, name: str, study: Study[Any], check: Checker) -> Iterator[Cell]:
        attacks = [attack for attack in self.attacks if self._study_of(attack) is type(study)]
        sound = len(check.problems)
        for attack in attacks:
            check.extend(study.problems(attack.plugin), *attack.key)
        for layer in (layer for stack in self.stacks for layer in stack.layers):
            if layer.plugin.study not in {"", name}:
                check.add(
                    f"is for {layer.plugin.study}; run the {name} attacks in another scenario", *layer.key
                )
            elif layer.plugin.study and not attacks:
                check.add(f"no attack measures it; add one of those for {name}", *layer.key)
        if len(check.problems) > sound or not attacks:
            return
        entries: list[Entry[Any]] = [*attacks, *(layer for stack in self.stacks for layer in stack.layers)]
        for entry in entries:
            check.extend(entry.plugin.problems(study), *entry.key)
        label = study.utility_label if len(self.studies) > 1 else UTILITY
        honest = [Entry(study.utility, label)] if study.utility else []
        for stack in self.stacks:
            own = [attack for attack in attacks if not self._skips(attack, stack)]
            yield from (Cell(self.target, study, stack, attack) for attack in [*own, *honest])
        for control, stand_in in study.controls().items():
            stack = Stack(control, [Entry(stand_in, control)])
            # A control that is a model of its own has a utility too.
            run = [*attacks, *honest * bool(stand_in.trains or list(stand_in.roles()))]
            yield from (Cell(self.target, study, stack, attack, control=True) for attack in run)
