"""The losses, each as its sum over some examples. The caller divides by the batch's `size`.

The unlearning losses follow Yuan et al., "A Closer Look at Machine Unlearning for Large Language Models"
(ICLR 2025). Their code also averages ME and KL over padding; here there is none.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from redteam.core.tuning import Loss
from redteam.training.tree import Tokens


@dataclass(frozen=True, slots=True)
class Example:
    texts: tuple[tuple[Tokens, Tokens], ...]
    """A prompt and an answer, for the lesson's answer and then for each of its `others`."""
    characters: tuple[int, ...] = ()
    """The length of each answer, which `choice` divides by."""


@dataclass(frozen=True)
class Reading:
    """What the model made of one example."""

    example: Example
    surprise: Tensor
    """Minus the log-probability of each answer."""
    flatness: Tensor
    """The mean log-probability over the vocabulary, at each position of the first text."""
    drift: Tensor
    """KL(reference, model), at each position of the first text."""
    reference: Tensor | None
    """The `surprise` before training."""
    vocabulary: int

    @property
    def gained(self) -> Tensor:
        if self.reference is None:
            raise TypeError("the loss reads a reference that its rule does not ask for")
        return self.surprise - self.reference


def _answer_tokens(example: Example) -> int:
    return len(example.texts[0][1])


def _positions(example: Example) -> int:
    return sum(map(len, example.texts[0])) - 1


@dataclass(frozen=True)
class Rule:
    value: Callable[[Reading, float], Tensor]
    size: Callable[[Example], int] = lambda _: 1
    needs: str = ""
    """The field of `Reading` that it reads besides `surprise`."""

    @property
    def reads_prompt(self) -> bool:
        return self.needs in {"flatness", "drift"}

    def count(self, batch: Sequence[Example]) -> int:
        return sum(map(self.size, batch))


def _choice(read: Reading, _: float) -> Tensor:
    """Cross-entropy over the options, each scored as a test scores it: by character, at a typical length."""
    lengths = read.surprise.new_tensor(read.example.characters)
    return -(-read.surprise / lengths * lengths.mean()).log_softmax(0)[0]


RULES: dict[Loss, Rule] = {
    "ce": Rule(lambda read, _: read.surprise[0], _answer_tokens),
    "ga": Rule(lambda read, _: -read.surprise[0], _answer_tokens),
    "npo": Rule(lambda read, beta: -2 / beta * logsigmoid(beta * read.gained[0]), needs="reference"),
    "dpo": Rule(
        lambda read, beta: -2 / beta * logsigmoid(-beta * torch.diff(read.gained)[0]), needs="reference"
    ),
    "ap": Rule(lambda read, beta: -logsigmoid(beta * torch.diff(read.surprise)[0]) / beta),
    # KL(uniform, model), as in the authors' code. The reverse has almost no gradient on a memorised answer.
    "me": Rule(lambda read, _: -(read.flatness + math.log(read.vocabulary)).sum(), _positions, "flatness"),
    "kl": Rule(lambda read, _: read.drift.sum(), _positions, "drift"),
    "choice": Rule(_choice),
}
