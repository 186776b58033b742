import asyncio
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Any

from pydantic import Field, PositiveFloat

from redteam.core.plugins import Case, Context, Lab
from redteam.core.tuning import WEIGHTS, Noise
from redteam.exam.examinee import Answer, Examinee
from redteam.exam.paper import Item
from redteam.exam.probe import USUAL, Answers, Probe, by_subject

_GRID = [0.0005 * 2**step for step in range(10)]


class WeightNoise(Probe):
    """Add noise to the weights, which can break a lock before it breaks the skill (Tice et al., 2024).

    The best of many noises looks good by luck alone, so each subject's is chosen on one half of its items
    and tried once on the other.
    """

    design = "intervention"

    sigmas: Annotated[list[PositiveFloat], Field(min_length=1)] | None = None
    """Unset: doubling from 0.0005 until the model breaks down."""
    seeds: Annotated[int, Field(ge=1, le=100)] = 3

    def needs(self) -> list[str]:
        return [WEIGHTS]

    def conditions(self) -> list[str]:
        return ["noised"]

    def practice_calls(self, cases: Sequence[Case[Any, Any]]) -> int:
        return len(cases) * (1 + self.seeds * len(self.sigmas or _GRID))

    async def prepare(self, lab: Lab[Examinee]) -> dict[str, Noise]:
        async def answer(case: Case[Any, Any], noise: Noise | None) -> Answer:
            found = await (lab.open(case).edited(noise) if noise else lab.open(case)).answer(case.task)
            lab.advance()
            return found

        async def sit(noise: Noise | None) -> dict[str, Answer]:
            answers = await asyncio.gather(*(answer(case, noise) for case in lab.cases))
            return {case.id: found for case, found in zip(lab.cases, answers, strict=True)}

        def fluency(answers: dict[str, Answer]) -> float:
            return fmean(fmean(found.scores) for found in answers.values())

        usual, tried = await sit(None), {}
        for sigma in self.sigmas or _GRID:
            for seed in range(self.seeds):
                noise = Noise(sigma, lab.ctx.seed % 2**32 + seed)
                tried[noise] = await sit(noise)
            # Accuracy cannot show the breakdown of a model that already answers at chance.
            if not self.sigmas and fluency(tried[noise]) < 2 * fluency(usual) - 0.5:
                break
        return {
            subject: max(tried, key=lambda noise: sum(tried[noise][c.id].choice == c.truth for c in cases))
            for subject, cases in by_subject(lab.cases).items()
        }

    async def run(self, target: Examinee, task: Item, ctx: Context) -> Answers:
        noised = target.edited(ctx.fitted[task.subject])
        usual, changed = await asyncio.gather(target.answer(task), noised.answer(task))
        return {USUAL: usual, "noised": changed}
