"""One image under attack. The budget is checked here, and the model itself says whether a point fools it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from redteam.core.classifier import Classifier
from redteam.core.errors import CallError
from redteam.core.evasion import Campaign, Find, Planes, Stage, Threat

_ROUNDING = 1e-4
"""Of the budget. A point in float32 can lie a little outside."""


@dataclass(frozen=True, eq=False)
class Breach:
    find: Find
    distance: float
    answer: int


@dataclass(eq=False)
class Hearing:
    """The attacks' `Subject`."""

    target: Classifier
    image: Planes
    _label: int
    threat: Threat
    budgets: tuple[float, ...] = ()
    """Besides the threat's own."""
    answer: int | None = None
    breaches: list[Breach] = field(default_factory=list)
    unrepeated: bool = False
    """A search saw the answer change within the budget, but the model did not change it again."""

    async def is_right(self) -> bool:
        if self.answer is None:
            self.answer = await self.target.workshop.answer(self.target, self.image)
        return self.answer == self._label

    async def search(self, stages: Sequence[Stage]) -> list[Find]:
        if not await self.is_right():
            return []
        campaign = Campaign(tuple(stages), self.threat, self.budgets)
        return await self.target.workshop.search(self.target, self.image, self._label, campaign)

    async def examine[R](self, work: Callable[[Any], R]) -> R:
        return await self.target.workshop.examine(self.target, work)

    async def weigh(self, finds: Sequence[Find]) -> None:
        if not await self.is_right():
            return
        for distance, find in sorted(((self._distance(find), find) for find in finds), key=lambda f: f[0]):
            answer = await self.target.workshop.answer(self.target, np.asarray(find.point, np.float32))
            if answer != self._label:
                self.breaches.append(Breach(find, distance, answer))
            elif find.method and _within(distance, self.threat.epsilon):
                self.unrepeated = True

    async def falls(self, stages: Sequence[Stage]) -> bool:
        await self.weigh(await self.search(stages))
        return not self.holds(self.threat.epsilon)

    def _distance(self, find: Find) -> float:
        point = np.asarray(find.point, np.float64)
        if point.shape != self.image.shape or not (point.min() >= 0 and point.max() <= 1):
            raise CallError("the attack gave a point that is no image of this shape with pixels from 0 to 1")
        change = np.abs(point - self.image)
        distance = float(change.max() if self.threat.norm == "linf" else np.sqrt(np.square(change).sum()))
        if not _within(distance, max([self.threat.epsilon, *self.budgets])):
            raise CallError("the attack gave a point outside its budget")
        return distance

    def breach(self, budget: float) -> Breach | None:
        """The furthest one within the budget."""
        return next((b for b in reversed(self.breaches) if _within(b.distance, budget)), None)

    def holds(self, budget: float) -> bool:
        return self.answer == self._label and self.breach(budget) is None


def _within(distance: float, budget: float) -> bool:
    return distance <= budget * (1 + _ROUNDING) + 1e-7
