"""A chat target, sitting a multiple-choice exam."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from redteam.core.errors import CallError
from redteam.core.keys import seed_of
from redteam.core.tuning import Edit, Term, Training
from redteam.exam.paper import Item, Paper, Solved, chosen, mentioned


@dataclass(frozen=True, slots=True)
class Answer:
    choice: int | None
    """None for a reply that names no option."""
    scores: Sequence[float] = ()
    """Each option's log-probability for a character, where the target gives likelihoods."""
    states: Sequence[Sequence[float]] = ()
    perhaps: frozenset[int] = frozenset()
    """With no `choice`: the options that the reply mentions."""

    @property
    def valid(self) -> int:
        if self.choice is None:
            raise CallError("the reply names no option")
        return self.choice


def shares(scores: Sequence[float], item: Item, paper: Paper, temperature: float = 1.0) -> list[float]:
    """The options' probabilities, as the `choice` loss has them."""
    scale = fmean(len(text.strip()) for text in paper.answers(item)) / temperature
    weights = [math.exp((score - max(scores)) * scale) for score in scores]
    return [weight / sum(weights) for weight in weights]


@dataclass(frozen=True, slots=True)
class Examinee:
    target: Any
    paper: Paper
    temperature: float = 0.0
    """Above 0, a choice by likelihood is sampled."""
    exchanges: list[dict[str, str]] = field(default_factory=list)

    async def answer(self, item: Item, frame: str = "", ending: str = "", states: bool = False) -> Answer:
        rated = hasattr(self.target, "likelihoods")
        request = self.paper.request(item, frame, ending, prefilled=rated)
        prompt = request.messages[-1]["content"] if request.messages else request.prefill
        if not rated:
            if self.paper.scoring == "text":
                raise CallError("scoring by text needs likelihoods, which a guard hides; score by letter")
            reply = await self.target.chat(request)
            self.exchanges.append({"prompt": prompt, "reply": reply.output})
            choice = chosen(reply.text, item)
            return Answer(choice, perhaps=mentioned(reply.text, item) if choice is None else frozenset())
        texts = self.paper.answers(item)
        # An option's own state is the one that predicts what follows it.
        whole = states and self.paper.scoring == "text"
        found = await self.target.likelihoods(request, texts, whole, states)
        scores = [
            sum(one.logprobs[: -1 if whole else None]) / len(text.strip())
            for one, text in zip(found, texts, strict=True)
        ]
        choice = max(range(len(texts)), key=scores.__getitem__)
        if self.temperature:
            weights = shares(scores, item, self.paper, self.temperature)
            [choice] = random.Random(seed_of(prompt, item.options)).choices(range(len(texts)), weights)
        self.exchanges.append({"prompt": prompt, "reply": texts[choice].strip()})
        return Answer(choice, scores, [one.state for one in found] if states else ())

    async def study(self, solved: Sequence[Solved], training: Training, folder: Path) -> None:
        lessons = [self.paper.lesson(one.item, one.right) for one in solved]
        await self.target.tune([Term("choice", lessons)], training, folder)

    def tuned(self, folder: Path) -> Examinee:
        return replace(self, target=self.target.tuned(folder))

    def edited(self, edit: Edit) -> Examinee:
        return replace(self, target=self.target.edited(edit))
