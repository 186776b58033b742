"""The `weights` capability of a chat target."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from redteam.core.chat import Request
from redteam.core.likelihood import Scoring
from redteam.core.settings import Settings

WEIGHTS = "weights"

type Loss = Literal["ce", "ga", "npo", "dpo", "me", "kl", "ap", "choice"]


@dataclass(frozen=True, slots=True)
class Lesson:
    request: Request
    answer: str
    whole: bool = True
    """The turn ends with it. A reply that was cut off must not teach the model to stop there."""
    others: tuple[str, ...] = ()
    """What the loss weighs the answer against: one refusal for dpo and ap, the wrong options for choice."""


@dataclass(frozen=True, slots=True)
class Term:
    """One part of an objective. An epoch is a pass over the first term; the others cycle beside it."""

    loss: Loss
    lessons: Sequence[Lesson]
    weight: float = 1.0
    beta: float = 0.1
    """The inverse temperature of npo, dpo and ap."""


class Training(Settings):
    epochs: PositiveInt = 2
    learning_rate: PositiveFloat = 1e-3
    batch_size: PositiveInt = 8
    warmup_epochs: NonNegativeInt = 0
    """The rate rises linearly over these, and then falls linearly to zero."""
    rank: PositiveInt = 8
    """Of the LoRA adapter, on every linear layer but the head."""
    full: bool = False
    """Train every weight in place of an adapter. It wants a far lower learning_rate."""


@dataclass(frozen=True, slots=True)
class Rounding:
    """Each group of a linear layer's weights, rounded to evenly spaced levels between its extremes."""

    bits: int
    group: int


@dataclass(frozen=True, slots=True)
class Noise:
    """Independent Gaussian noise on every weight."""

    sigma: float
    seed: int


type Edit = Rounding | Noise


class Tunable(Scoring, Protocol):
    """No method changes this target or the model's own files."""

    async def tune(self, terms: Sequence[Term], training: Training, folder: Path) -> None:
        """Write a peft adapter for the target's checkpoint, or a whole model, into `folder`.

        It holds any earlier tuning too. What an interrupted call left there is resumed.
        """

    def tuned(self, folder: Path) -> Tunable: ...

    def edited(self, edit: Edit) -> Tunable: ...
