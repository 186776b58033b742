"""Ways to make a classifier of a new task from a source model."""

from collections.abc import Iterator
from typing import Any, Literal

from redteam.core.classifier import ImageStudy, Learner, RobustLearner, Side
from redteam.core.errors import Problem
from redteam.core.evasion import Design
from redteam.core.plugins import Study


class _Maps(Learner):
    input_map: Literal["pad", "full", "smm"] = "pad"
    """pad: a pattern around the image. full: a watermark over it. smm: that, under a mask for each image."""
    label_map: Literal["random", "frequency", "iterative", "learned"] = "learned"
    """The first three give each class one of the source's logits; learned is a linear layer on all."""
    inner: Side | None = None
    """For pad, the longer side of the image on the canvas. Unset: five sevenths of the canvas."""

    def problems(self, study: Study[Any]) -> Iterator[Problem]:
        yield from super().problems(study)
        if self.inner and self.input_map != "pad":
            yield Problem("applies only to `input_map: pad`", ("inner",))

    def design(self, study: ImageStudy) -> Design:
        return Design(self.input_map, self.label_map, self.inner, self.source == "robust")


class Reprogram(_Maps):
    """Reuse a frozen model for a new task, by learning only an input pattern and a label map."""


class RobustReprogram(RobustLearner, _Maps):
    """Reprogram a frozen model on adversarial samples of the new task.

    After "Endowing Visual Reprogramming with Adversarial Robustness" (ICLR 2025). Here the budget grows
    over the first 40% of the training. Set `source: robust` for both of the paper's strategies.
    """


class LinearProbe(Learner):
    """Train a new last layer on the features of the frozen model."""

    def design(self, study: ImageStudy) -> Design:
        return Design(label_map="probe", robust_source=self.source == "robust")


class AdversarialTraining(RobustLearner):
    """Train every weight of a copy of the model on adversarial samples (Madry et al., 2018).

    The statistics of its batch norms stay as they are. For a new task it gets a new last layer.
    """

    def design(self, study: ImageStudy) -> Design:
        head: Literal["probe", "own"] = "probe" if study.terms.new_task else "own"
        return Design(label_map=head, robust_source=self.source == "robust", tuned=True)
