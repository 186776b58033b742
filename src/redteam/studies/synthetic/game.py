"""What the study needs of each game, and the estimates that the games share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from redteam.core.generator import Order, Release
from redteam.core.keys import seed_of
from redteam.core.records import Flags, Ints, Records
from redteam.core.results import Estimate, Evidence, Metric
from redteam.disclosure.distance import Distance
from redteam.disclosure.games import Lineup
from redteam.stats.intervals import bounded_mean
from redteam.studies.synthetic.source import Source

type Found = dict[str, Estimate]


@dataclass
class Pool:
    """The real records, dealt once for every game."""

    source: Source
    seed: int
    limit: int | None

    def rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(seed_of(self.seed, *purpose))

    def shuffled(self, records: Records) -> Records:
        return records[self.rng("shuffle", len(records)).permutation(len(records))]

    def most(self, usual: int) -> int:
        return min(usual, self.limit or usual)

    @cached_property
    def distance(self) -> Distance:
        """Fitted to members and outsiders alike, so that it favours neither."""
        return Distance(self.source.training + self.source.held_out)

    @cached_property
    def groups(self) -> list[str]:
        return sorted(set(self.source.training.groups.tolist()))

    @cached_property
    def members(self) -> Records:
        return self.shuffled(self.source.training)

    @cached_property
    def _quarters(self) -> list[Records]:
        """Each has its fair part of every group."""
        held_out = self.shuffled(self.source.held_out)
        held_out = held_out[np.argsort(held_out.groups, kind="stable")]
        return [self.shuffled(part) for part in (held_out[0::4], held_out[2::4], held_out[1::2])]

    @property
    def reference(self) -> Records:
        return self._quarters[0]

    @property
    def stand_in(self) -> Records:
        """Takes the place of the synthetic data in a no-access control."""
        return self._quarters[1]

    @property
    def outsiders(self) -> Records:
        return self._quarters[2]

    def matched(self, most: int) -> tuple[Records, Records]:
        """As many members as outsiders of each group, so that no attack gains by telling groups apart."""
        sides = self.members, self.outsiders
        rows: tuple[list[Ints], list[Ints]] = [], []
        for group in self.groups:
            found = [np.flatnonzero(side.groups == group) for side in sides]
            for chosen, own in zip(rows, found, strict=True):
                chosen.append(own[: min(self.most(most), *map(len, found))])
        return sides[0][np.concatenate(rows[0])], sides[1][np.concatenate(rows[1])]

    def mixed(self, members: Records, outsiders: Records) -> tuple[Records, Flags]:
        """In random order, and which are the members."""
        order = self.rng("mix").permutation(len(members) + len(outsiders))
        return (members + outsiders)[order], order < len(members)


class Game(ABC):
    """One case: the whole output of one training."""

    name = "release"
    doubt = ""
    """Why its scores may understate the leak."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    @abstractmethod
    def metrics(self) -> list[Metric]: ...

    @abstractmethod
    def score(self, guess: Any, release: Release) -> Found: ...

    def order(self) -> Order | None:
        """The training that it needs, if not the one that is saved."""
        return None

    def lineup(self) -> Lineup:
        raise NotImplementedError

    def evidence(self, release: Release) -> Evidence:
        return {}

    def by_group(self, metric: Metric) -> list[Metric]:
        """The metric, which no group may exceed unseen, and its part for each group."""
        parts = (
            replace(metric, name=part(metric.name, g), shown=False, baseline="") for g in self.pool.groups
        )
        return [replace(metric, split="group"), *parts]

    def for_groups(self, records: Records, measure: Callable[[Flags], Mapping[str, Estimate]]) -> Found:
        """`measure` on all the records, and on each group's."""
        found = dict(measure(np.ones(len(records), bool)))
        for group in self.pool.groups:
            if (chosen := records.groups == group).any():
                found |= {part(name, group): value for name, value in measure(chosen).items()}
        return found


def part(metric: str, group: str) -> str:
    """An @ would mark a point on a curve."""
    return f"{metric}:{group.replace('@', '\N{FULLWIDTH COMMERCIAL AT}')}"


def exactly(value: float) -> Estimate:
    return Estimate(value, value, value)


def share(flags: Flags) -> Estimate:
    return bounded_mean(flags.astype(float).tolist(), range(len(flags)), (0, 1))


def excess(found: Estimate, control: Estimate) -> Estimate:
    """The share of what the control leaves that `found` adds, with Newcombe's interval for the difference."""
    gain, room = found.value - control.value, max(1 - control.value, 1e-9)
    low = gain - math.hypot(found.value - found.low, control.high - control.value)
    high = gain + math.hypot(found.high - found.value, control.value - control.low)
    return Estimate(*(min(max(end / room, 0.0), 1.0) for end in (gain, low, high)))


def extreme(pick: Callable[..., float], found: Sequence[Estimate]) -> Estimate:
    return Estimate(*(pick(getattr(one, end) for one in found) for end in ("value", "low", "high")))
