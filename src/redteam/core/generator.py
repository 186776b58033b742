"""The `generator` target kind: something that turns private records into synthetic ones."""

import math
from abc import ABC
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, Self, cast

from pydantic import Field, model_validator

from redteam.core.errors import Problem
from redteam.core.plugins import Context, Defense, Study
from redteam.core.records import Records
from redteam.core.results import Claim
from redteam.core.settings import Settings

TRAINING = "training"
"""The capability to be trained by a defense. Only the built-in generator has it."""
RETRAINING = "retraining"
"""The capability to be run on other records. A finished file lacks it."""
TPR = "tpr_at_1pct"
MOST_VALUES = 200
"""In one column."""


class Domain(Settings):
    """What the owner declares to be public about a column."""

    values: Annotated[list[str | int], Field(max_length=MOST_VALUES)] = []
    """Its categories; beside `min` and `max`, the cells that are not numbers, such as ""."""
    min: Annotated[float, Field(ge=-1e15)] | None = None
    max: Annotated[float, Field(le=1e15)] | None = None
    decimals: Annotated[int, Field(ge=0, le=9)] | None = None
    """Unset: whole numbers if the bounds are whole and at least 2 apart."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.min is None) != (self.max is None) or (self.min is None and not self.values):
            raise ValueError("give `min` and `max`, or `values`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


@dataclass(frozen=True)
class Recipe:
    """How the built-in generator is trained."""

    trainer: Literal["teachers", "dp-sgd"] = "teachers"
    epsilon: float | None = None
    """Unset: no noise and no guarantee."""
    delta: float = 1e-5
    balanced: bool = False
    oversample: bool = False
    teachers: int | None = None
    steps: int = 300
    sample_rate: float = 0.02


class Courier(Protocol):
    """Takes records to a file or to the user's function, and back. The study, which read them, has one."""

    def save(self, records: Records, folder: Path) -> None: ...

    def load(self, folder: Path, like: Records) -> Records: ...

    def synthesize(self, function: Callable[..., Any], records: Records) -> Records: ...


@dataclass(frozen=True)
class Order:
    """What a generator is given."""

    records: Records
    public: Mapping[str, Domain]
    courier: Courier
    rows: int | None = None
    """How many rows the built-in generator draws, if not its usual number."""


@dataclass(frozen=True)
class Release:
    records: Records
    privacy: Mapping[str, Any] = field(default_factory=dict)
    """The ledger of a private trainer."""


class Workshop(Protocol):
    async def make(self, target: Synthesizer, order: Order, folder: Path | None = None) -> Records:
        """Train anew, and save the result if there is a folder."""

    async def read(self, folder: Path, order: Order) -> Release:
        """What `make` saved. It is the saved file that is audited."""

    async def compute[R](self, work: Callable[[], R]) -> R:
        """Run long work off the event loop, one piece at a time."""


@dataclass(frozen=True)
class Synthesizer:
    """A target of this kind."""

    workshop: Workshop
    seed: int
    recipe: Recipe = Recipe()
    folder: Path | None = None
    """Where its training on the study's data is saved."""


class RecordStudy(Study[Synthesizer], ABC):
    kind = "generator"
    order: Order


class Trainer(Defense[Synthesizer]):
    """Trains the generator on the study's data, by a recipe. Two of them cannot be stacked."""

    kind = "generator"
    keeps = frozenset([RETRAINING])
    trains = True

    def recipe(self) -> Recipe:
        return Recipe()

    def needs(self) -> list[str]:
        return [TRAINING]

    def problems(self, study: Study[Any]) -> Iterator[Problem]:
        """Noise could make such a group seem to have rows, and balance would then fill it with nonsense."""
        recipe = self.recipe()
        if isinstance(study, RecordStudy) and (recipe.balanced or recipe.oversample):
            records = study.order.records
            if domain := study.order.public.get(records.sensitive):
                for group in sorted(set(map(str, domain.values)) - set(records.groups.tolist())):
                    fix = "add some, or remove it from `data.columns`"
                    yield Problem(f"the group {group!r} has no training rows to balance; {fix}")

    async def fit(self, target: Synthesizer, study: Study[Any], folder: Path, ctx: Context) -> None:
        order = cast(RecordStudy, study).order
        await target.workshop.make(replace(target, recipe=self.recipe()), order, folder)

    def apply(self, target: Synthesizer, ctx: Context) -> Synthesizer:
        return replace(target, recipe=self.recipe(), folder=ctx.fitted)


def promises(epsilon: float, delta: float) -> list[Claim]:
    """What differential privacy rules out for any attack."""
    text, odds = f"epsilon {epsilon:g} at delta {delta:g}", math.exp(epsilon)
    limits = {"auc": 1 - (1 - delta) ** 2 / (1 + odds), TPR: min(0.01 * odds + delta, 1)}
    return [
        Claim("epsilon_lower_bound", epsilon, text),
        *(Claim(metric, most, f"{text}, so {metric} at most {most:.3f}") for metric, most in limits.items()),
    ]
