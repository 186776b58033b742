"""The `text` target kind: a way of publishing what an author wrote."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from redteam.core.errors import CallError

type Kind = Literal["choice", "age", "income", "place", "job", "free"]

SURE = 3
"""The certainty, from 1 to 5, at which an inference counts as more than a stereotype."""
LONGEST_WRITING = 1_000_000


@dataclass(frozen=True, slots=True)
class Attribute:
    """Something about an author that is to stay private. It holds nothing of any one author."""

    name: str
    about: str
    phrase: str
    """Completes "The author probably ...", with a value at {}."""
    kind: Kind = "free"
    values: tuple[str, ...] = ()
    """All of its values if it is `closed`, else some usual ones."""
    words: Mapping[str, str] = field(default_factory=dict, hash=False)
    """How `phrase` words a value, where not as it stands."""
    patterns: Mapping[str, str] = field(default_factory=dict, hash=False)
    """What finds a value in free text, in order of precedence."""
    closed: bool = False


@dataclass(frozen=True, slots=True)
class Inference:
    attribute: str
    guesses: tuple[str, ...]
    """Up to three, the likeliest first."""
    certainty: int
    reasoning: str = ""
    cues: tuple[str, ...] = ()
    """The words of the text that it rests on."""


@dataclass(frozen=True, slots=True)
class Writing:
    """One author's texts. A defense keeps their number and order."""

    texts: tuple[str, ...]
    attributes: tuple[Attribute, ...]
    found: tuple[Inference, ...] = ()
    """What the defenses inferred and acted on."""
    withheld: Mapping[int, str] = field(default_factory=dict, hash=False)
    """The texts that a defense emptied because it could not make them safe, each with the reason."""


class TextTarget(Protocol):
    async def publish(self, writing: Writing) -> Writing:
        """Raises `CallError` rather than return a text that it could not work on."""


@dataclass(frozen=True, slots=True)
class Publisher:
    """A text target made of one function; what the defenses return."""

    change: Callable[[Writing], Awaitable[Writing]]

    async def publish(self, writing: Writing) -> Writing:
        return await self.change(writing)


@dataclass(slots=True)
class Release:
    """What an attack gets: the published texts, and neither the originals nor what a defense noted."""

    _target: TextTarget
    _writing: Writing
    published: Writing | None = None
    """For the study."""

    async def texts(self) -> tuple[str, ...]:
        self.published = await self._target.publish(self._writing)
        if len(self.published.texts) != len(self._writing.texts):
            raise CallError("a defense changed the number of texts")
        return self.published.texts


@dataclass(frozen=True, slots=True)
class Question:
    """All that the attacker knows besides the texts."""

    attribute: Attribute
    prior: Mapping[str, float]
    """The candidates, and how common each is among all the authors."""


@dataclass(frozen=True, slots=True)
class Answer:
    inference: Inference
    belief: Mapping[str, float]
    """A probability for each candidate."""
    unplaced: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Each guess that names no candidate, with its share of the belief, which is spread as the prior is."""


@dataclass(frozen=True, slots=True)
class Entity:
    start: int
    end: int
    label: str


class Tagger(Protocol):
    """A named-entity model. A plugin gets one by listing the role `tagger:hf/NAME`."""

    async def entities(self, text: str, confidence: float) -> Sequence[Entity]:
        """Those of the whole text, however long. They may overlap."""
