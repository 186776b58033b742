"""A classifier made of a source model and the two maps around it."""

import copy
from collections.abc import Sequence
from typing import Any, Self

from torch import Tensor, nn

from redteam.core.evasion import Design
from redteam.vision.maps import Choice, input_map
from redteam.vision.source import Source


class Reprogrammed(nn.Module):
    """From images (count, 1 or 3 channels, height, width) with pixels from 0 to 1, to logits.

    The first logits are those of `classes`. Any others belong to the source's remaining classes.
    """

    def __init__(self, source: Source, design: Design, classes: Sequence[str]) -> None:
        super().__init__()
        self.design, self.classes = design, list(classes)
        self.input_map = input_map(design, source.frame)
        source = source.headless() if design.label_map == "probe" else source
        self.source = copy.deepcopy(source).requires_grad_() if design.tuned else source
        width = source.width()
        self.label_map: nn.Module = (
            nn.Linear(width, len(classes))
            if design.label_map in {"learned", "probe"}
            else Choice(width if design.label_map == "own" else len(classes))
        )
        self.to(source.gain.device).eval()

    def forward(self, images: Tensor) -> Any:
        return self.label_map(self.source(self.input_map(images)))

    def train(self, mode: bool = True) -> Self:
        """The source's batch statistics must not move."""
        super().train(mode)
        self.source.eval()
        return self

    def learned(self) -> dict[str, Tensor]:
        """All that is needed besides the source."""
        state = self.state_dict().items()
        return {name: values for name, values in state if self.design.tuned or not name.startswith("source.")}
