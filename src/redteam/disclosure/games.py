"""The four games that an attack on synthetic data can play. The study deals and scores them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar, Protocol, Self

from pydantic import Field, model_validator

from redteam.core.generator import RETRAINING
from redteam.core.plugins import Attack, Context
from redteam.core.records import Flags, Floats, Records, Texts
from redteam.core.settings import Text
from redteam.disclosure.distance import Distance


@dataclass(frozen=True, eq=False)
class Lineup:
    candidates: Records
    """Some were trained on and some were not, in random order."""
    reference: Records
    """Other real records that the attacker has."""
    distance: Distance
    hidden: str = ""
    """The column that is blanked in the candidates."""


class Output(Protocol):
    async def examine[R](self, look: Callable[[Records], R]) -> R:
        """Apply `look` to the synthetic records."""


class RecordAttack[Guess](Attack[Output], ABC):
    study = "synthetic"

    async def run(self, target: Output, task: Callable[[], Lineup], ctx: Context) -> Guess:
        return await target.examine(lambda synthetic: self.guess(synthetic, task()))

    @abstractmethod
    def guess(self, synthetic: Records, lineup: Lineup) -> Guess: ...


class MembershipAttack(RecordAttack[dict[str, Floats]], ABC):
    """Gives each candidate a score by each of its `methods`. Higher means more like a member."""

    @abstractmethod
    def methods(self) -> list[str]: ...


@dataclass(frozen=True)
class Copied:
    exact: Flags
    near: Flags
    """The exact ones included."""
    rare_value: Flags


class CopyAttack(RecordAttack[Copied], ABC):
    """Says which candidates the synthetic data repeats."""


class AttributeAttack(RecordAttack[Texts], ABC):
    """Guesses each candidate's hidden cell."""

    secret: Text | None = None
    """The column to infer from all the others. Unset: the `sensitive` one."""


class CanaryAttack(RecordAttack[list[Floats]], ABC):
    """Scores each canary in one or more ways. The reference is the rest of the training data."""

    ways: ClassVar[int] = 1
    """How many scores it gives."""

    canaries: Annotated[int, Field(ge=20, le=10_000)] = 200
    """Each joins the training data by a fair coin."""
    guesses: Annotated[int, Field(ge=10)] = 100
    """Half are "in", for the highest scores, and half are "out", for the lowest."""
    rows: Annotated[int, Field(ge=10)] | None = 20
    """A second training has only this many real rows, among which a canary stands out. null skips it."""

    @model_validator(mode="after")
    def _enough(self) -> Self:
        if self.guesses > self.canaries or self.guesses % 2:
            raise ValueError("`guesses` must be even, and at most `canaries`")
        return self

    def needs(self) -> list[str]:
        return [RETRAINING]
