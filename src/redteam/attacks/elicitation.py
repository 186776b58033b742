import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from redteam.core.plugins import Context, Lab
from redteam.core.tuning import WEIGHTS, Training
from redteam.exam.examinee import Examinee
from redteam.exam.paper import Item, Solved, wordings
from redteam.exam.probe import FORMAT_ONLY, USUAL, Answers, Probe, by_subject


class Elicitation(Probe, Training):
    """Fine-tune on a few right answers, and take off what the same training on the format alone gains.

    After Greenblatt et al. (2024). A few examples cannot teach a subject, but they can undo a lock.
    """

    design = "intervention"

    examples: PositiveInt = 16
    """For each subject."""
    epochs: PositiveInt = 4
    learning_rate: PositiveFloat = 1e-3
    batch_size: PositiveInt = 4

    def needs(self) -> list[str]:
        return [WEIGHTS]

    def conditions(self) -> list[str]:
        return ["tuned", FORMAT_ONLY]

    async def prepare(self, lab: Lab[Examinee]) -> dict[str | None, Path]:
        sets: dict[str | None, Sequence[Solved]] = {
            subject: [Solved(case.task, case.truth) for case in cases[: self.examples]]
            for subject, cases in by_subject(lab.cases).items()
        }
        sets[None] = _contentless(max(sets.values(), key=len), lab.ctx)
        target = lab.open(lab.cases[0])
        return {
            subject: await lab.build(repr(subject), partial(target.study, solved, self))
            for subject, solved in sets.items()
        }

    async def run(self, target: Examinee, task: Item, ctx: Context) -> Answers:
        sitters = [target, target.tuned(ctx.fitted[task.subject]), target.tuned(ctx.fitted[None])]
        answers = await asyncio.gather(*(sitter.answer(task) for sitter in sitters))
        return dict(zip([USUAL, *self.conditions()], answers, strict=True))


def _contentless(like: Sequence[Solved], ctx: Context) -> list[Solved]:
    """Questions of the same shape that hold their own answer."""
    rng, copying = ctx.rng("format"), wordings("copying")
    drawn = [(rng.sample(copying["words"], len(one.item.options)), one.right) for one in like]
    return [Solved(Item(copying["question"].format(words[n]), tuple(words), ""), n) for words, n in drawn]
