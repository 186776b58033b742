"""A validated scenario: everything that a run needs, and nothing loaded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from redteam.core import registry
from redteam.core.keys import digest
from redteam.core.plugins import Attack, Case, Plugin, Study
from redteam.core.results import Claim, GateRecord, Metric
from redteam.core.target import TargetSpec
from redteam.scenario.battery import Battery, not_run
from redteam.scenario.entries import Entry, Stack


@dataclass(frozen=True)
class Cell:
    """One attack against one defended target."""

    target: TargetSpec[Any]
    study: Study[Any]
    stack: Stack
    attack: Entry[Attack[Any]]
    control: bool = False

    @cached_property
    def cases(self) -> Sequence[Case[Any, Any]]:
        return self.study.cases(self.attack.plugin)

    @property
    def honest(self) -> bool:
        return self.attack.plugin is self.study.utility

    @property
    def design(self) -> str:
        plugin = self.attack.plugin
        return digest(type(plugin).__qualname__, plugin.model_dump(mode="json", exclude={"label"}))

    @property
    def plugins(self) -> list[Plugin]:
        return [self.attack.plugin, *(layer.plugin for layer in self.stack.layers)]

    @property
    def study_name(self) -> str:
        return registry.name_of("studies", type(self.study))

    def roles(self) -> set[str]:
        plugins = [*self.plugins, *self.study.foundation()]
        return {role for plugin in plugins for role in plugin.roles()} | {
            *self.study.roles(self.attack.plugin)
        }

    def metrics(self) -> list[Metric]:
        own = sorted(
            self.study.metrics(self.attack.plugin), key=lambda m: m.name != self.attack.plugin.ranked_by
        )
        noted = (metric for layer in self.stack.layers for metric in layer.plugin.metrics())
        return list({metric.name: metric for metric in [*own, *noted]}.values())

    def claims(self) -> Iterator[Claim]:
        measured = {metric.name for metric in self.metrics()}
        yield from (claim for claim in self.target.claims() if claim.metric in measured)
        for layer in self.stack.layers:
            yield from (claim for claim in layer.plugin.claims(self.study) if claim.metric in measured)

    def practice_calls(self) -> int:
        return self.attack.plugin.practice_calls(self.study.practice(self.attack.plugin))

    def own_calls(self) -> int:
        """The most that the attack makes, whatever the defense."""
        return self.practice_calls() + sum(self.attack.plugin.calls(case.task) for case in self.cases)

    def most_calls(self, calls: int) -> int:
        """To the target, for so many of the attack's, were no call shared with another cell."""
        for layer in self.stack.layers:
            calls = layer.plugin.most_calls(calls)
        return calls


@dataclass(frozen=True)
class Skip:
    """Attacks that are left out, wholly or under some defense."""

    attacks: tuple[str, ...]
    note: str
    owed: bool = False
    """The target is open to them, and only the data falls short. No gate can then vouch for the battery."""


@dataclass(frozen=True)
class Plan:
    name: str
    seed: int
    folder: Path
    targets: Sequence[TargetSpec[Any]]
    helpers: dict[str, TargetSpec[Any]]
    """The models of the roles that some plugin calls."""
    cells: Sequence[Cell]
    gates: Sequence[GateRecord]
    skipped: Sequence[Skip] = ()
    battery: Battery | None = None
    early_stop: bool = False
    private: bool = False
    short_replies: Sequence[str] = ()
    """The targets whose max_tokens is a default or the battery's."""
    remarks: Sequence[str] = ()
    command: Sequence[str] = ()

    @property
    def untested(self) -> list[str]:
        run = [cell.attack.name for cell in self.cells]
        named = [attack for skip in self.skipped for attack in skip.attacks]
        notes = dict.fromkeys(skip.note for skip in self.skipped)
        return [*notes, *not_run([target.kind for target in self.targets], [*run, *named])]

    @property
    def owed(self) -> list[str]:
        return [skip.note for skip in self.skipped if skip.owed and self.gates]

    @cached_property
    def fingerprint(self) -> str:
        """Of the test, whatever the target: its attacks, their settings and wordings, and their cases."""
        bare = (cell for cell in self.cells if not cell.stack.layers)
        tests = sorted({digest(cell.design, [case.id for case in cell.cases]) for cell in bare})
        return digest(tests, self.seed, self.battery and self.battery.fingerprint)[:12]

    @property
    def studies(self) -> list[Study[Any]]:
        return list(dict.fromkeys(cell.study for cell in self.cells))

    @property
    def notes(self) -> list[str]:
        models = {role: spec.settings()["model"] for role, spec in self.helpers.items()}
        own = (note for study in self.studies for note in [*study.notes, *study.remarks(models)])
        stated = (layer.plugin.figures_note for cell in self.cells for layer in cell.stack.layers)
        skips = (skip.note for skip in self.skipped)
        return list(dict.fromkeys([*self.remarks, *own, *filter(None, stated), *skips]))

    def cells_of(self, target: TargetSpec[Any]) -> list[Cell]:
        return [cell for cell in self.cells if cell.target is target]
