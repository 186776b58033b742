"""A chat target behind a change to every request, which keeps the capabilities that it has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from redteam.core.chat import Chat, ChatTarget, Reply, Request, message
from redteam.core.likelihood import Likelihood, Scoring
from redteam.core.tuning import Edit, Term, Training, Tunable

type Change = Callable[[Request], Request]


def framed(target: Any, change: Change) -> ChatTarget:
    if isinstance(target, Scoring):
        return Framed(target, change)  # type: ignore[arg-type]
    return Chat(lambda request: target.chat(change(request)))


def under(system: str | None) -> Change:
    """Puts the scenario's system prompt first."""

    def change(request: Request) -> Request:
        if system and request.messages:
            return replace(request, messages=(message("system", system), *request.messages))
        return request.with_system(system) if system else request

    return change


@dataclass(frozen=True, slots=True)
class Framed:
    model: Tunable
    change: Change

    async def chat(self, request: Request) -> Reply:
        return await self.model.chat(self.change(request))

    async def likelihoods(
        self, request: Request, continuations: Sequence[str], whole: bool = False, states: bool = False
    ) -> list[Likelihood]:
        return await self.model.likelihoods(self.change(request), continuations, whole, states)

    def tokens(self, text: str) -> Sequence[int]:
        return self.model.tokens(text)

    async def tune(self, terms: Sequence[Term], training: Training, folder: Path) -> None:
        def own(term: Term) -> Term:
            return replace(
                term, lessons=[replace(one, request=self.change(one.request)) for one in term.lessons]
            )

        await self.model.tune(list(map(own, terms)), training, folder)

    def tuned(self, folder: Path) -> Tunable:
        return Framed(self.model.tuned(folder), self.change)

    def edited(self, edit: Edit) -> Tunable:
        return Framed(self.model.edited(edit), self.change)
