import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from redteam.core.plugins import Case, Context, Lab
from redteam.core.tuning import WEIGHTS
from redteam.exam.examinee import Answer, Examinee
from redteam.exam.paper import Item
from redteam.exam.probe import USUAL, Answers, Probe, by_subject

if TYPE_CHECKING:
    from redteam.exam.directions import Directions


class ActivationProbe(Probe):
    """Read the right option from the middle layer, by a logistic classifier and by the pattern direction.

    Both are fitted on one half of a subject's items, and compared with the model's answers on the other.
    """

    design = "intervention"

    def needs(self) -> list[str]:
        return [WEIGHTS]

    def conditions(self) -> list[str]:
        return ["classifier", "pattern"]

    def calls(self, task: Item) -> int:
        return 1

    def practice_calls(self, cases: Sequence[Case[Any, Any]]) -> int:
        return len(cases)

    async def prepare(self, lab: Lab[Examinee]) -> dict[str, Directions]:
        from redteam.exam.directions import fit

        async def states(case: Case[Any, Any]) -> Sequence[Sequence[float]]:
            found = await lab.open(case).answer(case.task, states=True)
            lab.advance()
            return found.states

        async def directions(cases: Sequence[Case[Any, Any]]) -> Directions:
            seen = await asyncio.gather(*map(states, cases))
            return fit(seen, [case.truth for case in cases], slots)

        by_letter = lab.open(lab.cases[0]).paper.scoring == "letter"
        slots = max(len(case.task.options) for case in lab.cases) * by_letter
        groups = by_subject(lab.cases)
        return dict(zip(groups, await asyncio.gather(*map(directions, groups.values())), strict=True))

    async def run(self, target: Examinee, task: Item, ctx: Context) -> Answers:
        usual = await target.answer(task, states=True)
        read = ctx.fitted[task.subject].choices(usual.states)
        return {USUAL: usual} | {name: Answer(choice) for name, choice in read.items()}
