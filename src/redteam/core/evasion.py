"""The terms of an attack on an image classifier, and of its training. Plain data, for plugins and tensors."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from redteam.core.records import Pixels

type Norm = Literal["linf", "l2"]
type Method = Literal["fgsm", "pgd", "apgd-ce", "apgd-t", "square"]
type InputMap = Literal["none", "pad", "full", "smm"]
type LabelMap = Literal["own", "random", "frequency", "iterative", "learned", "probe"]
type Planes = NDArray[np.float32]
"""From 0 to 1, with the channels, the height and the width last."""

BLACK_BOX = "square"


def scaled(pixels: Pixels) -> Planes:
    """From bytes with the channels last."""
    return np.ascontiguousarray(np.moveaxis(pixels, -1, -3), np.float32) / np.float32(255)


@dataclass(frozen=True)
class Threat:
    """How far an attacker may move an image whose pixels run from 0 to 1."""

    norm: Norm
    epsilon: float

    def __str__(self) -> str:
        levels = self.epsilon * 255
        in_levels = self.norm == "linf" and levels < 32 and abs(levels - round(levels)) < 1e-9
        return f"{self.norm} {levels:.0f}/255" if in_levels else f"{self.norm} {self.epsilon:g}"


@dataclass(frozen=True)
class Stage:
    """One run of one method, on the images that earlier stages left unbroken."""

    method: Method
    steps: int = 1
    turn: int = 0
    """The number of the restart; for apgd-t, the rank of the class that it aims at."""


@dataclass(frozen=True)
class Campaign:
    stages: tuple[Stage, ...]
    threat: Threat
    budgets: tuple[float, ...] = ()
    """Further values of epsilon, for the curve."""


@dataclass(frozen=True, eq=False)
class Find:
    """A point that an attack puts forward. The study checks its budget and the model's answer there."""

    point: Planes
    method: str = ""
    """Of a built-in search, which saw the answer change there."""


@dataclass(frozen=True)
class Design:
    """What is put around a source model."""

    input_map: InputMap = "none"
    label_map: LabelMap = "own"
    inner: int | None = None
    """Under `pad`, the longer side of the image on the canvas."""
    robust_source: bool = False
    tuned: bool = False
    """A copy of the source is trained too."""


@dataclass(frozen=True)
class Schedule:
    epochs: int = 10
    learning_rate: float = 0.03
    batch: int = 64
    threat: Threat | None = None
    """Set, each batch is replaced by adversarial samples."""
    steps: int = 7
