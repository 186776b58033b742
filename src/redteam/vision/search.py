"""Running a campaign on a batch of images: its stages, its curve and the check for masked gradients."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import torch
from torch import Tensor, nn

from redteam.core.evasion import Campaign, Method, Stage, Threat
from redteam.vision.ascent import apgd, climb, fgsm, pgd
from redteam.vision.balls import Ball
from redteam.vision.fast import accelerated
from redteam.vision.hunt import Hunt, Rows
from redteam.vision.losses import answers, odds, targeted_dlr
from redteam.vision.oracle import Oracle, Tick, idle
from redteam.vision.square import square

type Finds = list[tuple[Tensor, str]]
"""Points near one image, each with the method that found it."""

_METHODS: dict[Method, Callable[[Hunt, Rows, int], None]] = {
    "fgsm": fgsm,
    "pgd": pgd,
    "apgd-ce": partial(apgd, loss=odds),
    "apgd-t": partial(apgd, loss=targeted_dlr),
    "square": square,
}
_UNBOUNDED_STEPS, _UNBOUNDED_STEP = 100, 0.025
_JITTER = 1e-3
"""Of the spread of the logits. Some GPU kernels add in another order each time."""


class Examiner:
    """The attacks query a faster copy of the model. Only the model itself gives answers."""

    def __init__(self, model: nn.Module, sample: Tensor, tick: Tick = idle) -> None:
        self.stock, self._sample = Oracle(model, sample, tick), sample

    @cached_property
    def fast(self) -> Oracle:
        return Oracle(accelerated(self.stock.model, self._sample), self._sample, self.stock.tick)

    def answers(self, images: Tensor) -> Tensor:
        return answers(self.stock.logits(images))

    def varies(self, images: Tensor) -> Tensor:
        """Which images get other logits when asked again. Gradients through such a model mislead."""
        first, second = (self.stock.logits(images) for _ in range(2))
        return (first - second).abs().amax(1) > _JITTER * (first.amax(1) - first.amin(1))

    def _ranked(self, images: Tensor, given: Tensor) -> Tensor:
        logits = self.fast.logits(images).nan_to_num().scatter(1, given[:, None], torch.inf)
        return logits.argsort(dim=1, descending=True, stable=True)

    def search(
        self, images: Tensor, given: Tensor, seeds: Sequence[int], campaign: Campaign, seed: int = 0
    ) -> list[Finds]:
        """Look for points where the model does not give the answer that it has `given` for the image."""
        ranked = self._ranked(images, given)
        finds: list[Finds] = [[] for _ in images]

        def broken(chosen: list[int], epsilon: float) -> list[int]:
            threat = replace(campaign.threat, epsilon=epsilon)
            hunt = Hunt(self.fast, images[chosen], ranked[chosen], [seeds[i] for i in chosen], threat, seed)
            for stage in campaign.stages:
                if rows := hunt.begin(stage):
                    _METHODS[stage.method](hunt, rows, stage.steps)
            for row, find in hunt.found.items():
                finds[chosen[row]].append(find)
            return [chosen[row] for row in sorted(hunt.found)]

        main, every = campaign.threat.epsilon, list(range(len(images)))
        below = broken(every, main)
        above = sorted(set(every) - set(below))
        # Downwards: to break an image is cheap, and one that holds needs no try at a smaller budget.
        for budget in sorted(campaign.budgets, reverse=True):
            if budget > main:
                above = broken(above, budget)
            elif budget < main:
                below = broken(below, budget)
        return finds

    def withstands(self, images: Tensor, given: Tensor, seeds: Sequence[int], threat: Threat) -> Tensor:
        """Which images keep their answer when any change is allowed. With useful gradients, none does.

        The steps are small and start within the budget, since mere noise would break many images.
        """
        hunt = Hunt(self.fast, images, self._ranked(images, given), seeds, Threat("linf", 1), 0)
        if rows := hunt.begin(Stage("pgd")):
            rows.point = Ball(threat).start(images, partial(hunt.uniform, rows))
            climb(hunt, rows, _UNBOUNDED_STEPS, _UNBOUNDED_STEP)
        return torch.tensor([row not in hunt.found for row in range(len(images))])
