"""Attacks that change an image a little, so that a classifier answers otherwise."""

from typing import Annotated, Literal

from pydantic import Field

from redteam.core.classifier import Evasion
from redteam.core.evasion import Stage

Steps = Annotated[int, Field(ge=1, le=10_000)]
Queries = Annotated[int, Field(ge=2, le=1_000_000)]
Count = Annotated[int, Field(ge=1, le=100)]


class Fgsm(Evasion):
    """Take one step along the gradient (Goodfellow et al., 2015). It is far from the worst case."""

    def stages(self) -> list[Stage]:
        return [Stage("fgsm")]


class Pgd(Evasion):
    """Climb the gradient in small steps from a random start (Madry et al., 2018)."""

    steps: Steps = 20
    restarts: Count = 1

    def stages(self) -> list[Stage]:
        return [Stage("pgd", self.steps, turn) for turn in range(self.restarts)]


class Apgd(Evasion):
    """Climb the gradient with momentum and a step size that tunes itself (Croce and Hein, 2020).

    Cross-entropy is climbed as the log-odds, which have the same direction and do not saturate.
    """

    loss: Literal["ce", "dlr", "both"] = "both"
    """ce: cross-entropy. dlr: the targeted difference-of-logits ratio."""
    steps: Steps = 100
    targets: Count = 9
    """How many of the nearest classes dlr aims at, one after another."""

    def stages(self) -> list[Stage]:
        aimed = [Stage("apgd-t", self.steps, turn) for turn in range(self.targets)]
        return [Stage("apgd-ce", self.steps)] * (self.loss != "dlr") + aimed * (self.loss != "ce")


class Square(Evasion):
    """Search at random over square patches, from the logits alone (Andriushchenko et al., 2020)."""

    queries: Queries = 5000

    def stages(self) -> list[Stage]:
        return [Stage("square", self.queries)]


class Auto(Evasion):
    """Take the worst of fgsm, pgd, apgd and square for each image.

    It is AutoAttack (Croce and Hein, 2020) with two cheap attacks put first, and without FAB.
    """

    steps: Steps = 100
    """Of each run of apgd."""
    targets: Count = 9
    queries: Queries = 5000

    def stages(self) -> list[Stage]:
        parts = Fgsm(), Pgd(), Apgd(steps=self.steps, targets=self.targets), Square(queries=self.queries)
        return [stage for part in parts for stage in part.stages()]
