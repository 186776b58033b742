"""The target as an attack gets it: under the scenario's system prompt, and with every reply kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from redteam.core.chat import Chat, ChatTarget, Recorder, Request, message
from redteam.core.likelihood import Likelihood, Scoring
from redteam.core.tuning import Edit, Term, Training


def framed(request: Request, system: str | None) -> Request:
    return replace(request, messages=(message("system", system), *request.messages)) if system else request


def witness(target: ChatTarget, system: str | None) -> Recorder:
    speaker = Chat(lambda request: target.chat(framed(request, system)))
    return Witness(speaker, model=target, system=system) if isinstance(target, Scoring) else Recorder(speaker)


@dataclass(slots=True, kw_only=True)
class Witness(Recorder):
    """Of a target that gives its likelihoods and weights. Changed copies report to the same record."""

    model: Any
    system: str | None
    changed: list[Witness] = field(default_factory=list)

    async def likelihoods(
        self, request: Request, continuations: Sequence[str], whole: bool = False, states: bool = False
    ) -> list[Likelihood]:
        model: Scoring = self.model
        return await model.likelihoods(framed(request, self.system), continuations, whole, states)

    def tokens(self, text: str) -> Sequence[int]:
        model: Scoring = self.model
        return model.tokens(text)

    async def tune(self, terms: Sequence[Term], training: Training, folder: Path) -> None:
        def own(term: Term) -> Term:
            lessons = [replace(one, request=framed(one.request, self.system)) for one in term.lessons]
            return replace(term, lessons=lessons)

        await self.model.tune(list(map(own, terms)), training, folder)

    def tuned(self, folder: Path) -> Witness:
        return self._copy(self.model.tuned(folder))

    def edited(self, edit: Edit) -> Witness:
        return self._copy(self.model.edited(edit))

    def _copy(self, model: Any) -> Witness:
        self.changed.append(replace(self, target=witness(model, self.system).target, model=model))
        return self.changed[-1]
