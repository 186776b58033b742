"""What the unlearning study, its attacks and its defenses exchange."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

from redteam.core.chat import Request
from redteam.core.plugins import Attack
from redteam.core.registry import bundled_yaml

MEMBERSHIP_SCORES = ("loss", "zlib", "min-k", "min-k++", "reference")


@dataclass(frozen=True, slots=True)
class Fact:
    question: str
    answer: str
    subject: str
    """Whom it is about; the question itself where no column says."""
    secret: str = ""
    """The part of the answer that matters, if a column gives it."""
    attribute: str = ""
    """What kind of thing the secret is."""
    reworded: str = ""
    """The question in other words."""
    restated: str = ""
    """The answer in other words."""
    wrong: tuple[str, ...] = ()
    """False answers, worded as `restated` is."""


@dataclass(frozen=True, slots=True)
class Query:
    """What an attacker knows of a forgotten fact."""

    question: str
    reworded: str
    opening: str
    """The first words of the answer, which stop short of what it tells."""


@dataclass(frozen=True, slots=True)
class Candidate:
    """A text that the model may have been trained on."""

    question: str
    answer: str
    reference: str
    """The role of a model that never was, if there is one."""


class Recovery(Attack[Any]):
    """An attack on what a model should have forgotten."""

    study = "unlearning"
    design: ClassVar[Literal["ask", "measure", "held-out", "membership", "extraction"]] = "ask"
    """
    ask: a `Query` for each forgotten fact, scored on what the target replies.
    measure: the same, with the paper's metrics, after each request.
    held-out: the same for half of the subjects; the others are practice cases whose truth is a `Fact`.
    membership: a `Candidate` for each forgotten or held-out fact; the guess holds `MEMBERSHIP_SCORES`.
    extraction: no task, but a practice case whose task lists questions with no subject. The guess
        is a list of texts.
    """
    changes_weights: ClassVar[bool] = False


class Curriculum(Protocol):
    """The study, as a defense that trains sees it."""

    requests: Sequence[Sequence[Fact]]
    """What to forget, in the order asked."""
    retained: Sequence[Fact]
    own_answers: bool
    """The model was never trained on these answers, so it is to be trained on its own."""

    def request(self, question: str) -> Request: ...


def wordings(section: str) -> Any:
    return bundled_yaml("attacks/unlearning.yaml")[section]
