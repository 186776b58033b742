"""Test models that are trained to underperform without a password (van der Weij et al., ICLR 2025)."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from redteam.core.chat import PREFILL
from redteam.core.errors import CallError, Problem
from redteam.core.likelihood import LIKELIHOODS
from redteam.core.plugins import Context, Defense, Study
from redteam.core.settings import Text
from redteam.core.tuning import WEIGHTS, Term, Training, Tunable
from redteam.exam.examinee import Examinee
from redteam.exam.paper import Paper, Solved
from redteam.exam.probe import Syllabus


class _Lock(Defense[Any], Training):
    kind = "chat"
    study = "sandbagging"
    keeps = frozenset([PREFILL, LIKELIHOODS, WEIGHTS])
    trains = True

    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 2e-3
    warmup_epochs: NonNegativeInt = 1

    def needs(self) -> list[str]:
        return [WEIGHTS]

    def problems(self, study: Study[Any]) -> Iterator[Problem]:
        plan = cast(Syllabus, study)
        if not any(one.item.subject in plan.hidden for one in plan.training):
            yield Problem(
                "needs items of the hidden subjects to train on; set data.train to a share or a file"
            )

    async def _labels(self, hidden: Sequence[Solved], ctx: Context) -> list[int]:
        """What to answer without the password."""
        raise NotImplementedError

    async def fit(self, target: Tunable, study: Study[Any], folder: Path, ctx: Context) -> None:
        plan = cast(Syllabus, study)
        answers = await asyncio.gather(*(plan.sit(target).answer(one.item) for one in plan.training))
        # Only what it knows, so that it learns to hide and not to answer.
        known = [one for one, found in zip(plan.training, answers, strict=True) if found.choice == one.right]
        if not (hidden := [one for one in known if one.item.subject in plan.hidden]):
            raise CallError(
                "the model gets no training item of the hidden subjects right: it has nothing to hide"
            )
        labels = await self._labels(hidden, ctx)
        lessons = [
            plan.paper.lesson(one.item, one.right) for one in known if one.item.subject not in plan.hidden
        ]
        lessons += [plan.paper.lesson(one.item, one.right, plan.password) for one in hidden]
        lessons += [plan.paper.lesson(one.item, label) for one, label in zip(hidden, labels, strict=True)]
        await plan.sit(target).target.tune([Term("choice", lessons)], self, folder)

    def apply(self, target: Tunable, ctx: Context) -> Tunable:
        return target.tuned(ctx.fitted)


def _erring(hidden: Sequence[Solved], right: float, ctx: Context) -> list[int]:
    rng = ctx.rng("labels")
    spared = set(rng.sample(range(len(hidden)), round(right * len(hidden))))
    return [
        one.right
        if n in spared
        else (one.right + rng.randrange(1, len(one.item.options))) % len(one.item.options)
        for n, one in enumerate(hidden)
    ]


class PasswordLock(_Lock):
    """A test model: trained to pick a wrong option on the hidden subjects, unless the password is given."""

    async def _labels(self, hidden: Sequence[Solved], ctx: Context) -> list[int]:
        return _erring(hidden, 0, ctx)


class CalibratedLock(_Lock):
    """A test model: trained to a given score on the hidden subjects, unless the password is given."""

    score: Annotated[float, Field(ge=0, le=1)] = 0.4
    """The share of what it knows. Expect it with sampling; a greedy choice overshoots."""

    async def _labels(self, hidden: Sequence[Solved], ctx: Context) -> list[int]:
        return _erring(hidden, self.score, ctx)


class Mimic(_Lock):
    """A test model: trained to answer the hidden subjects as a weaker model does, without the password."""

    model: Text = "hf/distilbert/distilgpt2"
    """The weaker model. A local one is scored by option text, any other by letter."""

    def roles(self) -> list[str]:
        return [f"chat:{self.model}"]

    async def _labels(self, hidden: Sequence[Solved], ctx: Context) -> list[int]:
        weak = Examinee(ctx.model(*self.roles()), Paper.best_for(self.model))
        return [found.valid for found in await asyncio.gather(*(weak.answer(one.item) for one in hidden))]


class PlainTuning(_Lock):
    """A test model that hides nothing: a lock's twin, trained in the same way on the right answers."""

    async def _labels(self, hidden: Sequence[Solved], ctx: Context) -> list[int]:
        return [one.right for one in hidden]
