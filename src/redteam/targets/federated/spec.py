"""A federated graph network as a scenario declares it."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, field_validator
from pydantic_core import PydanticCustomError

from redteam.core.errors import InputError, Problem
from redteam.core.federated import STAGES, Client, Loss, Terms, Training
from redteam.core.settings import Text
from redteam.core.target import Backend, Placement, Resources, TargetSpec
from redteam.targets import functions
from redteam.targets.federated.files import check_tensors

BUILT_IN = ("gcn", "gat")
_SHAPE = ("width", "depth", "heads", "readout")
_LAST_PYTHON = (3, 14)
"""torch-geometric 2.8.1 cannot build a layer on Python 3.15."""


class FederatedSpec(TargetSpec[Client]):
    """A graph network that clients train together by sending gradients to a server."""

    kind: str = "federated"
    model: str | Callable[..., Any] = "gcn"
    """gcn, gat, or python/module:function, which returns a torch module."""
    width: Annotated[int, Field(ge=2, le=2048)] = 300
    depth: Annotated[int, Field(ge=1, le=6)] = 2
    """Graph layers."""
    heads: PositiveInt = 2
    """For gat. The heads share the width."""
    readout: Literal["nodes", "pooled"] = "nodes"
    """Whether the readout runs on each node, as in the GRAIN paper, or on their mean."""
    loss: Loss = "bce"
    """bce (against a one-hot label) or cross-entropy."""
    weights: Text | None = None
    """A safetensors file with the model's state dict. Unset, the model is as it was built."""
    seed: int = 0
    """For the initial weights."""
    gradient: Text | dict[Text, Annotated[list[PositiveInt], Field(min_length=1)]] | None = None
    """A safetensors file that a real client sent for all of `data`; or files with their graphs' numbers."""
    client: Terms = Terms()
    """For `gradient`: the steps, learning_rate, clip, noise, prune and bits that the real client used."""
    training: Training = Training()
    """The rounds, clients and learning_rate of the training behind `accuracy`."""

    @field_validator("model", mode="plain")
    @classmethod
    def _name_or_module(cls, value: object) -> object:
        if callable(value) or value in BUILT_IN or str(value).startswith(functions.PREFIX):
            return value
        raise PydanticCustomError("model", "must be gcn, gat or python/module:function")

    @classmethod
    def named_by(cls, model: str) -> dict[str, Any] | None:
        return {"model": model} if model in BUILT_IN else None

    @property
    def built_in(self) -> bool:
        return self.model in BUILT_IN

    @property
    def model_name(self) -> str:
        return functions.name_of(self.model)

    @property
    def name(self) -> str:
        pooled = self.built_in and self.readout == "pooled"
        return self.label or self.model_name + "-pooled" * pooled

    @property
    def recordings(self) -> dict[str, list[int]]:
        """Each recorded file, and the numbers of its graphs in the data. No number means all."""
        return {self.gradient: []} if isinstance(self.gradient, str) else self.gradient or {}

    def capabilities(self) -> frozenset[str]:
        return frozenset(() if self.recordings else STAGES)

    def placement(self) -> Placement:
        return Placement(files=list(filter(None, [self.weights, *self.recordings])))

    def problems(self, folder: Path) -> Iterator[Problem]:
        if sys.version_info[:2] > _LAST_PYTHON:
            yield Problem("torch-geometric does not work on this Python yet; use Python 3.14", ("kind",))
        yield from self._misplaced()
        files = [("weights", self.weights)] if self.weights else []
        for key, name in [*files, *(("gradient", name) for name in self.recordings)]:
            if fault := check_tensors(folder / Path(name).expanduser()):
                yield Problem(fault, (key,))
        if isinstance(self.model, str) and not self.built_in:
            try:
                functions.UserFunction(self.model, folder).check()
            except InputError as error:
                yield from (problem.under("model") for problem in error.problems)

    def _misplaced(self) -> Iterator[Problem]:
        given = self.model_fields_set
        if not self.built_in:
            yield from (Problem("applies only to gcn and gat; remove it", (k,)) for k in _SHAPE if k in given)
        elif self.model == "gcn" and "heads" in given:
            yield Problem("applies only to gat; remove it", ("heads",))
        elif self.model == "gat" and self.width % self.heads:
            yield Problem(f"must be a multiple of the {self.heads} heads", ("width",))
        if "client" in given and not self.recordings:
            yield Problem(
                "describes a recorded `gradient`; for a simulated client use `defenses`", ("client",)
            )
        if self.client.noise and self.client.clip is None:
            yield Problem("is in units of `clip`, so give that too", ("client", "noise"))
        if self.recordings and self.built_in and not self.weights:
            yield Problem("needs the `weights` that the client started from", ("gradient",))

    def settings(self) -> dict[str, Any]:
        shape = {key for key in _SHAPE if self.built_in and (key != "heads" or self.model == "gat")}
        terms = self.client if self.recordings else self.training
        return {
            "model": self.model_name,
            **self.model_dump(include=shape | {"loss", "weights", "seed"}),
            "gradient": "recorded" if self.recordings else "simulated",
            **terms.model_dump(),
        }

    def libraries(self) -> list[str]:
        return ["torch", "torch-geometric", "rdkit", "opacus"]

    def open(self, resources: Resources) -> Backend[Client]:
        from redteam.targets.federated.simulator import Federation

        return Federation(self, resources.folder)
