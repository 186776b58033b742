"""The `likelihoods` capability of a chat target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from redteam.core.chat import ChatTarget, Request

LIKELIHOODS = "likelihoods"


@dataclass(frozen=True, slots=True)
class Likelihood:
    """How the model rates each token of a text, given those before it."""

    logprobs: Sequence[float]
    standardized: Sequence[float]
    """Each less the mean log-probability of the model's own draw there, in standard deviations."""
    best: Sequence[bool]
    """Whether greedy decoding would choose it."""
    state: Sequence[float] = ()
    """On request, the middle layer's output at the position that predicts the last token."""

    @property
    def total(self) -> float:
        return sum(self.logprobs)

    @property
    def mean(self) -> float:
        return self.total / len(self.logprobs)


@runtime_checkable
class Scoring(ChatTarget, Protocol):
    async def likelihoods(
        self, request: Request, continuations: Sequence[str], whole: bool = False, states: bool = False
    ) -> list[Likelihood]:
        """Of each text as the reply, after any prefill. With `whole`, the end of the turn is scored too."""

    def tokens(self, text: str) -> Sequence[int]: ...
