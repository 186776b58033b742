"""The step that every training loop takes: Adam, at a rate that follows a schedule."""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from redteam.core.errors import CallError

type Pace = Callable[[int], float]
"""The share of the learning rate, after so many steps."""


def linear(steps: int, last: float = 0.0) -> Pace:
    return lambda done: 1 - (1 - last) * done / steps


def cosine(steps: int) -> Pace:
    return lambda done: (1 + math.cos(math.pi * done / steps)) / 2


def warmed_up(steps: int, warmup: int) -> Pace:
    """Up in a line and down in a line, with no step wasted at a rate of zero."""
    return lambda done: min((done + 1) / (warmup + 1), (steps - done) / (steps - warmup))


class Descent:
    """A loop draws its own batches, since privacy accounting rests on how, and hands each gradient over."""

    def __init__(
        self,
        weights: Iterable[Tensor],
        rate: float,
        pace: Pace = lambda done: 1.0,
        *,
        shares: Iterable[float] = (),
        betas: tuple[float, float] = (0.9, 0.999),
        decay: float = 0.0,
    ) -> None:
        """`shares` gives each weight its own share of the rate."""
        self.weights, self.pace, self.done = list(weights), pace, 0
        self._rates = [rate * share for share in shares] or [rate]
        groups = [[one] for one in self.weights] if len(self._rates) > 1 else [self.weights]
        self.optimizer = torch.optim.AdamW(
            [{"params": group} for group in groups],
            betas=betas,
            weight_decay=decay,
            fused=self.weights[0].device.type in {"cpu", "cuda"},
        )

    def step(self, loss: Tensor | None = None) -> None:
        """Without a loss, along the gradients that the weights hold."""
        if loss is not None:
            torch.autograd.backward(loss)
        for weight in self.weights:
            # The fused kernel pairs values by their place in memory.
            if weight.grad is not None and weight.grad.stride() != weight.stride():
                weight.grad = torch.empty_like(weight).copy_(weight.grad)
        for group, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * self.pace(self.done)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.done += 1


def mind_finite(values: Iterable[Tensor], what: str, fix: str = "lower `learning_rate`") -> None:
    """A model that has diverged gives nothing away, and would be scored as safe."""
    if not all(one.isfinite().all() for one in values):
        raise CallError(f"{what} is not finite; {fix}")
