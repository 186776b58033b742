"""A generator as a scenario declares it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator
from pydantic_core import PydanticCustomError

from redteam.core.errors import InputError, Problem
from redteam.core.generator import RETRAINING, TRAINING, Synthesizer, promises
from redteam.core.records import MOST_ROWS
from redteam.core.results import Claim
from redteam.core.settings import Text
from redteam.core.target import Backend, Resources, TargetSpec
from redteam.targets import functions

BUILT_IN = "built-in"


class GeneratorSpec(TargetSpec[Synthesizer]):
    """Something that turns a private table or image set into synthetic data."""

    kind: str = "generator"
    model: str | Callable[..., Any] = BUILT_IN
    """built-in, which the defenses train; or python/module:function, from rows to synthetic rows."""
    path: Text | None = None
    """A finished synthetic file or image folder, in place of `model`."""
    rows: Annotated[int, Field(ge=10, le=MOST_ROWS)] | None = None
    """How many rows the built-in generator writes. Unset: about as many as it was trained on."""
    epsilon: Annotated[float, Field(ge=0, le=100)] | None = None
    """What your function or file claims. A measurement that contradicts it fails the run."""
    delta: Annotated[float, Field(ge=0, le=0.01)] = 1e-5
    version: Text | None = None
    """Any text. What your function made is reused for as long as it stays the same."""

    @field_validator("model", mode="plain")
    @classmethod
    def _name_or_function(cls, value: object) -> object:
        if callable(value) or value == BUILT_IN or str(value).startswith(functions.PREFIX):
            return value
        raise PydanticCustomError("model", "must be built-in or python/module:function; a file is a `path`")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.path and self.model != BUILT_IN:
            raise ValueError("give `model` or `path`, not both")
        if self.built_in and self.model_fields_set & {"epsilon", "delta"}:
            raise ValueError("the built-in generator takes `epsilon` and `delta` from its defenses")
        if self.rows and not self.built_in:
            raise ValueError("`rows` applies only to the built-in generator")
        return self

    @classmethod
    def named_by(cls, model: str) -> dict[str, Any] | None:
        return {"path": model} if Path(model).is_file() else None

    @property
    def built_in(self) -> bool:
        return self.model == BUILT_IN and not self.path

    @property
    def _source(self) -> str:
        return Path(self.path).name if self.path else functions.name_of(self.model)

    @property
    def name(self) -> str:
        return self.label or self._source

    def capabilities(self) -> frozenset[str]:
        return frozenset([TRAINING] * self.built_in + [RETRAINING] * (not self.path))

    def claims(self) -> list[Claim]:
        return [] if self.epsilon is None else promises(self.epsilon, self.delta)

    def problems(self, folder: Path) -> Iterator[Problem]:
        if isinstance(self.model, str) and self.model != BUILT_IN:
            try:
                functions.UserFunction(self.model, folder).check()
            except InputError as error:
                yield from (problem.under("model") for problem in error.problems)

    def settings(self) -> dict[str, Any]:
        claimed = {} if self.epsilon is None else {"epsilon": self.epsilon, "delta": self.delta}
        return {"model": self._source, "rows": self.rows, "version": self.version, **claimed}

    def libraries(self) -> list[str]:
        return ["scikit-learn", *["torch", "opacus"] * self.built_in]

    def open(self, resources: Resources) -> Backend[Synthesizer]:
        from redteam.targets.generator.workshop import Bench

        return Bench(self, resources)
