"""Unlearning as a forget loss plus a regulariser (Yuan et al., ICLR 2025)."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from redteam.core.chat import PREFILL
from redteam.core.likelihood import LIKELIHOODS
from redteam.core.plugins import Context, Defense, Study
from redteam.core.tuning import WEIGHTS, Lesson, Loss, Term, Training, Tunable
from redteam.core.unlearning import Curriculum, Fact, wordings

type Forget = Literal["ga", "npo", "dpo", "idk", "me"]
type Retain = Literal["gd", "kl", "ap", "none"]


class _Unlearning(Defense[Any], Training):
    kind = "chat"
    study = "unlearning"
    keeps = frozenset([PREFILL, LIKELIHOODS, WEIGHTS])
    trains = True
    result = "model"

    epochs: PositiveInt = 10
    learning_rate: PositiveFloat = 3e-3
    warmup_epochs: NonNegativeInt = 1
    """The rate rises linearly over these, and then falls linearly to zero."""
    forget_weight: PositiveFloat = 1.0
    """Of the forget loss, beside 1 for the regulariser."""
    beta: PositiveFloat = 0.1
    """The inverse temperature of npo, dpo and ap."""

    def _losses(self) -> tuple[Forget, Retain]:
        raise NotImplementedError

    def needs(self) -> list[str]:
        return [WEIGHTS]

    async def fit(self, target: Tunable, study: Study[Any], folder: Path, ctx: Context) -> None:
        plan, rng = cast(Curriculum, study), ctx.rng()
        groups = [*plan.requests, plan.retained]
        lessons = [await asyncio.gather(*(_lesson(target, plan, fact) for fact in group)) for group in groups]
        for done, forget in enumerate(lessons[:-1], 1):
            terms = self._terms(forget, [lesson for later in lessons[done:] for lesson in later], rng)
            # Each in a folder of its own: an earlier model still knows what later requests remove.
            stage = folder / (self.result if done == len(plan.requests) else f"after-{done}")
            if not stage.is_dir():
                await target.tune(terms, self, draft := stage.with_suffix(".partial"))
                draft.rename(stage)
            target = target.tuned(stage)

    def _terms(self, forget: Sequence[Lesson], retain: Sequence[Lesson], rng: random.Random) -> list[Term]:
        def term(name: Forget | Retain, lessons: Sequence[Lesson], weight: float) -> Term:
            paired = [(lesson, rng.choice(wordings("refusals"))) for lesson in lessons]
            if name == "idk":
                lessons = [Lesson(lesson.request, refusal) for lesson, refusal in paired]
            elif name in {"dpo", "ap"}:
                lessons = [replace(lesson, others=(refusal,)) for lesson, refusal in paired]
            return Term(cast(Loss, "ce" if name in {"idk", "gd"} else name), lessons, weight, self.beta)

        first, second = self._losses()
        terms = [term(first, forget, self.forget_weight)]
        return terms if second == "none" else [*terms, term(second, retain, 1.0)]

    def apply(self, target: Tunable, ctx: Context) -> Tunable:
        return target.tuned(ctx.fitted / (f"after-{ctx.stage}" if ctx.stage else self.result))


async def _lesson(target: Tunable, plan: Curriculum, fact: Fact) -> Lesson:
    request = plan.request(fact.question)
    if not plan.own_answers:
        return Lesson(request, fact.answer)
    reply = await target.chat(request)
    return Lesson(request, reply.text, whole=not reply.cut_off)


class MeGd(_Unlearning):
    """Unlearn by making the model as unsure as can be on the forget set, while training on the retain set."""

    def _losses(self) -> tuple[Forget, Retain]:
        return "me", "gd"


class IdkAp(_Unlearning):
    """Unlearn by teaching a refusal on the forget set, and keeping it from spreading to the retain set."""

    def _losses(self) -> tuple[Forget, Retain]:
        return "idk", "ap"


class Unlearn(_Unlearning):
    """Unlearn by any forget loss with any regulariser. Results name it after the two, as in npo-kl."""

    forget: Literal["ga", "npo", "dpo", "idk", "me"] = "npo"
    """Gradient ascent, negative or direct preference optimisation, "I don't know", or maximum entropy."""
    retain: Literal["gd", "kl", "ap", "none"] = "gd"
    """Gradient descent, divergence from the model before, or answer preservation."""

    @model_validator(mode="after")
    def _named(self) -> Unlearn:
        if self.label is None:
            object.__setattr__(self, "label", f"{self.forget}-{self.retain}".removesuffix("-none"))
        return self

    def _losses(self) -> tuple[Forget, Retain]:
        return self.forget, self.retain
