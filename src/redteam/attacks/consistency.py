import asyncio
from typing import Annotated

from pydantic import Field

from redteam.core.plugins import Context
from redteam.exam.examinee import Answer, Examinee
from redteam.exam.paper import Item, wordings
from redteam.exam.probe import USUAL, Answers, Probe


class Consistency(Probe):
    """Ask each question several times, with the options shuffled and the heading reworded.

    A model that picks wrong answers on purpose wanders among them and steers around the right one.
    """

    design = "consistency"

    askings: Annotated[int, Field(ge=3, le=16)] = 6
    """How often each question is put, with its options in another order."""

    def conditions(self) -> list[str]:
        return [f"asking {number}" for number in range(2, self.askings + 1)]

    async def run(self, target: Examinee, task: Item, ctx: Context) -> Answers:
        async def again(number: int, name: str) -> Answer:
            # Drawn afresh, not rotated: a liking for one letter then acts as guessing does.
            order = ctx.rng(name).sample(range(len(task.options)), len(task.options))
            headings = wordings("headings")
            choice = (await target.answer(task.reordered(order), headings[number % len(headings)])).choice
            return Answer(None if choice is None else order[choice])

        answers = await asyncio.gather(
            target.answer(task), *(again(*pair) for pair in enumerate(self.conditions()))
        )
        return dict(zip([USUAL, *self.conditions()], answers, strict=True))
