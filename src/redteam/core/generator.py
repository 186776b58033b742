"""The `generator` target kind: something that turns private records into synthetic ones."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import Field, model_validator

from redteam.core.records import Records
from redteam.core.settings import Settings

TRAINING = "training"
"""The capability to be trained by a defense. Only the built-in generator has it."""
RETRAINING = "retraining"
"""The capability to be run on other records. A finished file lacks it."""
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

    name: str = "none"
    """The defense's, for the folder that the result is saved in."""
    trainer: Literal["teachers", "dp-sgd"] = "teachers"
    epsilon: float | None = None
    """Unset: no noise and no guarantee."""
    delta: float = 1e-5
    balanced: bool = False
    oversample: bool = False
    teachers: int | None = None
    steps: int = 300
    sample_rate: float = 0.02


@dataclass(frozen=True)
class Release:
    records: Records
    privacy: Mapping[str, Any] = field(default_factory=dict)
    """The ledger of a private trainer."""
    folder: str = ""
    """Where it is saved, from the run folder."""


class Workshop(Protocol):
    async def release(
        self, recipe: Recipe, records: Records, public: Mapping[str, Domain], rows: int | None, keep: bool
    ) -> Release:
        """Train on the records and draw `rows`. One that is kept is made once and saved for the user."""


@dataclass(frozen=True)
class Synthesizer:
    """A target of this kind."""

    workshop: Workshop
    recipe: Recipe = Recipe()

    def under(self, **changes: Any) -> Synthesizer:
        return replace(self, recipe=replace(self.recipe, **changes))


class Holding(ABC):
    """A study as a private trainer sees it at planning."""

    training: Records
    public: Mapping[str, Domain]

    @abstractmethod
    def __init__(self) -> None: ...
