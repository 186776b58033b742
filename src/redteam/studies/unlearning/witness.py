"""The target as an attack gets it, with every reply kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from redteam.core.chat import ChatTarget, Recorder, Request
from redteam.core.likelihood import Likelihood, Scoring
from redteam.core.tuning import Edit, Term, Training, Tunable


def witness(target: ChatTarget) -> Recorder:
    return Witness(target) if isinstance(target, Scoring) else Recorder(target)


@dataclass(slots=True)
class Witness(Recorder):
    """Of a target that gives its likelihoods and weights. Changed copies report to the same record."""

    changed: list[Tunable] = field(default_factory=list)

    @property
    def _model(self) -> Tunable:
        return cast(Tunable, self.target)

    async def likelihoods(self, request: Request, *options: Any, **named: Any) -> list[Likelihood]:
        return await self._model.likelihoods(request, *options, **named)

    def tokens(self, text: str) -> Sequence[int]:
        return self._model.tokens(text)

    async def tune(self, terms: Sequence[Term], training: Training, folder: Path) -> None:
        await self._model.tune(terms, training, folder)

    def tuned(self, folder: Path) -> Witness:
        return self._copy(self._model.tuned(folder))

    def edited(self, edit: Edit) -> Witness:
        return self._copy(self._model.edited(edit))

    def _copy(self, model: Tunable) -> Witness:
        self.changed.append(model)
        return replace(self, target=model)
