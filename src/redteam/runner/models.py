"""The opened models of a run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from redteam.core.target import Backend, TargetSpec
from redteam.core.tuning import WEIGHTS

type Seat = int | str
"""A target's number, or a helper's role."""


class Models:
    def __init__(
        self,
        targets: Sequence[TargetSpec[Any]],
        helpers: Mapping[str, TargetSpec[Any]],
        open_model: Callable[[Seat, TargetSpec[Any]], Backend[Any]],
        exits: AsyncExitStack,
    ) -> None:
        self.seats: dict[Seat, Backend[Any]] = {}
        self._roles = list(helpers)
        groups: list[tuple[Sequence[Seat], TargetSpec[Any]]] = [*_alike(helpers)]
        for seats, spec in [*groups, *(([number], spec) for number, spec in enumerate(targets))]:
            backend = open_model(seats[0], spec)
            exits.push_async_callback(backend.close)
            self.seats |= dict.fromkeys(seats, backend)

    def of(self, target: int) -> dict[str, Backend[Any]]:
        """That target under "", and each helper under its role."""
        return {role: self.seats[role] for role in self._roles} | {"": self.seats[target]}


def _alike(helpers: Mapping[str, TargetSpec[Any]]) -> Iterator[tuple[list[str], TargetSpec[Any]]]:
    """Roles that one local model fills with the same settings share one copy of its weights."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for role, spec in helpers.items():
        settings = spec.model_dump_json(exclude={"label"}) if WEIGHTS in spec.capabilities() else role
        groups[settings].append(role)
    for roles in groups.values():
        label = " and ".join(helpers[role].name for role in roles)
        yield roles, helpers[roles[0]].model_copy(update={"label": label})
