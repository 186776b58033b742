"""What the attacks raise. Each takes logits and, for each row, its label and perhaps a rival class."""

from collections.abc import Callable

import torch
from torch import Tensor

type Loss = Callable[[Tensor, Tensor], Tensor]


def rivals(logits: Tensor, aim: Tensor) -> Tensor:
    """How far each other class is ahead of the label."""
    label = aim[:, :1]
    return (logits - logits.gather(1, label)).scatter(1, label, -torch.inf)


def lead(logits: Tensor, aim: Tensor) -> Tensor:
    """Of the best other class. It is negative exactly when the answer is right."""
    return rivals(logits, aim).amax(1)


def odds(logits: Tensor, aim: Tensor) -> Tensor:
    """The log-odds against the label.

    It rises and falls with cross-entropy, whose gradient rounds to zero on a confident model.
    """
    return rivals(logits, aim).logsumexp(1)


def targeted_dlr(logits: Tensor, aim: Tensor) -> Tensor:
    """The difference-of-logits ratio of Croce and Hein (2020); with under four classes, the difference."""
    own, rival = logits.gather(1, aim).unbind(1)
    if logits.shape[1] < 4:
        return rival - own
    first, _, third, fourth = logits.topk(4).values.unbind(1)
    return (rival - own) / (first - (third + fourth) / 2 + 1e-12)


def answers(logits: Tensor) -> Tensor:
    """Each row's class, or -1 for a tie or a logit that is no number: neither may count as right."""
    best = logits.argmax(1)
    return best.where(lead(logits, best[:, None]) < 0, -1)
