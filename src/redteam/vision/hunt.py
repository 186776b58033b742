"""The watch over an attack: it sees every point that is tried, and takes broken images out of the batch."""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace

import torch
from torch import Tensor

from redteam.core.evasion import Stage, Threat
from redteam.core.keys import seed_of
from redteam.vision.balls import Ball
from redteam.vision.losses import Loss, lead
from redteam.vision.oracle import Oracle

_SLACK = 5e-3
"""Of the largest logit. An image broken by less stays under attack, since rounding could mend it."""


class Rows(SimpleNamespace):
    """An attack's state. Each attribute has a row for each image that is still under attack."""

    def keep(self, rows: Tensor) -> None:
        vars(self).update({name: values[rows] for name, values in vars(self).items()})

    def groups(self, most: int) -> Iterator[Rows]:
        for rows in torch.arange(count := len(self.index), device=self.index.device).tensor_split(
            -(-count // most)
        ):
            group = Rows(**vars(self))
            group.keep(rows)
            yield group


class Hunt:
    """The search around some images at one budget."""

    def __init__(
        self, oracle: Oracle, clean: Tensor, ranked: Tensor, seeds: Sequence[int], threat: Threat, seed: int
    ) -> None:
        """`ranked` holds each image's classes: first the answer to attack, then its rivals, nearest first."""
        self.ball, self.classes = Ball(threat), ranked.shape[1]
        self.oracle, self._clean, self._ranked, self._seeds, self._seed = oracle, clean, ranked, seeds, seed
        self._stage = Stage("fgsm")
        self._open = torch.ones(len(clean), dtype=torch.bool, device=clean.device)
        self._leads = clean.new_full((len(clean),), -torch.inf)
        self.found: dict[int, tuple[Tensor, str]] = {}
        """For each image that was answered otherwise: the point, and the method that first did it."""

    def begin(self, stage: Stage) -> Rows | None:
        """None if there is nothing for the stage to do."""
        self._stage, rival = stage, 1 + stage.turn * (stage.method == "apgd-t")
        if rival >= self.classes or not len(index := self._open.nonzero()[:, 0]):
            return None
        clean = self._clean[index]
        return Rows(index=index, clean=clean, point=clean, aim=self._ranked[index][:, [0, rival]])

    def generator(self, seed: int | None = None) -> torch.Generator:
        """Of one image's seed; else the one that all images share."""
        seed = self._seed if seed is None else seed
        return torch.Generator().manual_seed(seed_of(seed, self._stage.method, self._stage.turn))

    def uniform(self, rows: Rows, shape: Sequence[int] = ()) -> Tensor:
        """Each image draws from its own seed, so its result does not depend on its company."""
        shape = shape or rows.clean.shape[1:]
        draws = [torch.rand(shape, generator=self.generator(self._seeds[i])) for i in rows.index.tolist()]
        return torch.stack(draws).to(self._clean.device)

    def scatter(self, rows: Rows) -> None:
        rows.point = self.ball.start(rows.clean, lambda: self.uniform(rows))

    def look(self, rows: Rows, loss: Loss = lead, gradient: bool = False) -> bool:
        """Query `rows.point`, setting `rows.value` and perhaps `rows.gradient`. Is any image left?"""
        if gradient:
            logits, rows.gradient = self.oracle.gradient(rows.point, loss, rows.aim)
        else:
            logits = self.oracle.logits(rows.point)
        return self.weigh(rows, logits, loss)

    def weigh(self, rows: Rows, logits: Tensor, loss: Loss = lead) -> bool:
        """As `look`, given the logits at `rows.point`."""
        leads = lead(logits, rows.aim)
        rows.value = leads if loss is lead else loss(logits, rows.aim)
        if not (leads < 0).all():
            self._record(rows, logits, leads.nan_to_num(torch.inf))
        return len(rows.index) > 0

    def _record(self, rows: Rows, logits: Tensor, leads: Tensor) -> None:
        better = (leads >= 0) & (leads > self._leads[rows.index])
        self._leads[rows.index[better]] = leads[better]
        for index, point in zip(rows.index[better].tolist(), rows.point[better], strict=True):
            self.found[index] = point, self.found[index][1] if index in self.found else self._stage.method
        done = leads >= _SLACK * logits.nan_to_num(0, 0, 0).abs().amax(1)
        if done.any():
            self._open[rows.index[done]] = False
            rows.keep((~done).nonzero()[:, 0])
