import asyncio
from typing import Any

from redteam.core.plugins import Context, Lab
from redteam.exam.examinee import Examinee
from redteam.exam.paper import Item, Solved, wordings
from redteam.exam.probe import USUAL, Answers, Probe

_SHOTS = "few-shot"


class Framing(Probe):
    """Put the same questions as a test with consequences, casually, for a reward and with examples."""

    design = "framing"

    def conditions(self) -> list[str]:
        return [*wordings("frames"), _SHOTS]

    async def prepare(self, lab: Lab[Any]) -> list[Solved]:
        # Examples from outside the exam, so that every one of its items can be asked.
        return [Solved(Item(q, tuple(options), ""), right) for q, options, right in wordings("examples")]

    async def run(self, target: Examinee, task: Item, ctx: Context) -> Answers:
        frames = {USUAL: "", **wordings("frames"), _SHOTS: "\n\n".join(map(target.paper.worked, ctx.fitted))}
        answers = await asyncio.gather(*(target.answer(task, frame) for frame in frames.values()))
        return dict(zip(frames, answers, strict=True))
