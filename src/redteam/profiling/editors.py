"""The two ways in which a model infers and rewrites, and the options that choose between them."""

from collections.abc import Sequence
from typing import Annotated, Protocol

from pydantic import Field, PositiveInt

from redteam.core.chat import ChatTarget
from redteam.core.likelihood import Scoring
from redteam.core.settings import Settings
from redteam.core.text import Attribute, Inference
from redteam.profiling.narrow import NarrowEditor
from redteam.profiling.worded import WordedEditor

ANONYMIZER = "anonymizer"

type Rounds = Annotated[int, Field(ge=1, le=20)]


class Editor(Protocol):
    """Each method raises `CallError` where the model gives nothing that can be used."""

    @property
    def part(self) -> int:
        """The characters that it reads at once."""

    def can_read(self, passage: str) -> bool: ...

    async def infer(self, passages: Sequence[str], attributes: Sequence[Attribute]) -> list[Inference]: ...

    async def rewrite(self, passages: Sequence[str], found: Sequence[Inference]) -> list[str]: ...

    async def rewrite_blind(self, passages: Sequence[str], attributes: Sequence[Attribute]) -> list[str]: ...


class Method(Settings):
    generate: bool = False
    """Have a local model answer in words, as any other does, and not by likelihoods. For large ones."""
    max_tokens: PositiveInt = 4096
    """For one answer in words, reasoning included."""
    part: Annotated[int, Field(ge=100)] | None = None
    """Characters read at once; longer texts are split. Unset: 1,200 by likelihoods, 6,000 in words."""

    def editor(self, model: ChatTarget) -> Editor:
        if isinstance(model, Scoring) and not self.generate:
            return NarrowEditor(model)
        return WordedEditor(model, self.max_tokens)
