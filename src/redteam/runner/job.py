"""A cell, with the keys under which its work is stored: all that a worker needs to know of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from redteam.core.keys import code_of
from redteam.core.plugins import Defense
from redteam.runner.identity import key_of
from redteam.runner.models import Models
from redteam.scenario.plan import Cell


@dataclass(frozen=True)
class Layer:
    defense: Defense[Any]
    fit: str
    """The key of its training, if it has any."""


@dataclass(frozen=True, eq=False)
class Job:
    cell: Cell
    target: int
    """Its place among the plan's targets."""
    seed: int
    foundation: Sequence[Layer]
    layers: Sequence[Layer]
    key: str
    """Of its trials."""
    practice: str
    """The key of what its attack trains."""

    @classmethod
    def of(cls, cell: Cell, target: int, seed: int, models: Models, series: str) -> Self:
        study, attack, own = cell.study, cell.attack.plugin, models.of(target)
        foundation = list(study.foundation())
        stack = [*foundation * (not cell.control), *(layer.plugin for layer in cell.stack.layers)]

        def keyed(defenses: Sequence[Defense[Any]]) -> list[Layer]:
            layers = []
            for depth, defense in enumerate(defenses, 1):
                on_data = any(one.trains and one.trains_on_data for one in defenses[:depth])
                fit = (
                    key_of(defenses[:depth], study if on_data else None, own, seed) if defense.trains else ""
                )
                layers.append(Layer(defense, fit))
            return layers

        names = cell.target.name, cell.stack.label, cell.attack.label
        helpers = [own[role].fingerprint for role in study.roles(attack)]
        ids = [case.id for case in cell.cases]
        is_foreign = study.runs_own_code or any(map(code_of, [*cell.plugins, study]))
        key = key_of([*cell.plugins, *foundation], study, own, seed, names, helpers, ids, series * is_foreign)
        return cls(
            cell,
            target,
            seed,
            keyed(foundation),
            keyed(stack),
            key,
            key_of([attack, *stack], study, own, seed),
        )
