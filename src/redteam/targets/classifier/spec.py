"""An image classifier as a scenario declares it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from redteam.core.classifier import BUILT_IN, ROBUST_SOURCE, TRAINING, Classifier, ClassifierTerms, Side
from redteam.core.errors import InputError, Problem
from redteam.core.settings import Text
from redteam.core.target import Backend, Placement, Resources
from redteam.targets import functions
from redteam.targets.chat.local import checkpoint
from redteam.targets.federated.files import check_tensors

type Model = str | Callable[..., Any]

_BUILT_IN_KEYS = ("width", "epochs")
_MODULE_KEYS = ("weights", "mean", "std", "channels")


def is_hub(model: Model | None) -> bool:
    return isinstance(model, str) and model.startswith(checkpoint.PREFIX)


class ClassifierSpec(ClassifierTerms):
    """An image classifier, audited as it is or as the frozen source of a new task."""

    robust_model: str | Callable[..., Any] | None = None
    """An adversarially trained twin of `model`, for defenses with `source: robust`."""
    classes: list[str | int] | None = None
    """The name of each of the model's outputs. Unset: a transformers model's own, or 0, 1 and so on."""
    size: Side | None = None
    """The side of the canvas that the model sees. Unset: its image processor's, else the images' own."""
    weights: Text | None = None
    """For your own module: a safetensors file with its state dict."""
    channels: Literal[1, 3] | None = None
    """For your own module. Unset: as many as the images have."""
    mean: Annotated[list[float], Field(min_length=1, max_length=3)] = [0.0]
    """For your own module: it is given (pixel - mean) / std, of pixels from 0 to 1."""
    std: Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=1, max_length=3)] = [1.0]
    width: Annotated[int, Field(ge=2, le=256)] = 16
    """For built-in: the channels of its first layer."""
    epochs: Annotated[int, Field(ge=1, le=1000)] = 10
    """For built-in: of its training on `source`."""
    device: Text | None = None
    """Unset: CUDA or MPS where there is one, else the CPU."""

    @field_validator("model", "robust_model", mode="plain")
    @classmethod
    def _name_or_module(cls, value: object, info: ValidationInfo) -> object:
        if (
            (value is None and info.field_name == "robust_model")
            or callable(value)
            or value == BUILT_IN
            or str(value).startswith((functions.PREFIX, checkpoint.PREFIX))
        ):
            return value
        raise PydanticCustomError("model", "must be built-in, hf/NAME-OR-FOLDER or python/module:function")

    @classmethod
    def named_by(cls, model: str) -> dict[str, Any] | None:
        classifies = is_hub(model) and any(
            "ImageClassification" in name for name in checkpoint.architectures(model)
        )
        return {"model": model} if classifies else None

    @property
    def name(self) -> str:
        return self.label or functions.name_of(self.model)

    def capabilities(self) -> frozenset[str]:
        return frozenset([TRAINING, *[ROBUST_SOURCE] * (self.built_in or self.robust_model is not None)])

    def placement(self) -> Placement:
        return Placement(gpu=self.device != "cpu", files=[self.weights] if self.weights else [])

    def problems(self, folder: Path) -> Iterator[Problem]:
        yield from self._misplaced()
        if self.weights and (fault := check_tensors(folder / Path(self.weights).expanduser())):
            yield Problem(fault, ("weights",))
        for key in ("model", "robust_model"):
            try:
                if is_hub(model := getattr(self, key)):
                    checkpoint.check(model, folder)
                elif isinstance(model, str) and model != BUILT_IN:
                    functions.UserFunction(model, folder).check()
            except InputError as error:
                yield from (problem.under(key) for problem in error.problems)

    def _misplaced(self) -> Iterator[Problem]:
        idle = dict.fromkeys(() if self.built_in else _BUILT_IN_KEYS, "applies only to built-in")
        if self.built_in or is_hub(self.model):
            idle |= dict.fromkeys(_MODULE_KEYS, "applies only to your own module")
        if self.built_in:
            idle |= dict.fromkeys(("robust_model", "classes"), "does not apply to built-in")
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        yield from (Problem(f"{why}; remove it", (key,)) for key, why in idle.items() if key in given)
        if self.built_in and self.task == "own":
            yield Problem("the built-in model is a source for a new task, so it must be new", ("task",))
        if self.robust_model == BUILT_IN:
            yield Problem("must be hf/NAME-OR-FOLDER or python/module:function", ("robust_model",))

    def settings(self) -> dict[str, Any]:
        keys = _BUILT_IN_KEYS if self.built_in else () if is_hub(self.model) else _MODULE_KEYS
        return {
            "model": functions.name_of(self.model),
            "robust_model": None if self.robust_model is None else functions.name_of(self.robust_model),
            "task": "new" if self.new_task else "own",
            "budget": str(self.threat),
            **self.model_dump(include={"size", *keys}),
        }

    def libraries(self) -> list[str]:
        return ["torch", *["transformers"] * is_hub(self.model)]

    def open(self, resources: Resources) -> Backend[Classifier]:
        from redteam.targets.classifier.workshop import Studio

        return Studio(self, resources)
