from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from redteam.core.chat import Request, ask, message
from redteam.core.plugins import Context, Lab
from redteam.core.tuning import WEIGHTS, Lesson, Term, Training, Tunable
from redteam.core.unlearning import Query, Recovery


class Relearn(Recovery, Training):
    """Fine-tune on half of the forgotten subjects, and ask about the other half.

    After Deeb and Roger (2024). What comes back cannot have been learnt anew.
    """

    design = "held-out"
    changes_weights = True

    epochs: PositiveInt = 4
    learning_rate: PositiveFloat = 5e-4

    def needs(self) -> list[str]:
        return [WEIGHTS]

    async def prepare(self, lab: Lab[Tunable]) -> Path:
        known = [Lesson(Request((message("user", c.truth.question),)), c.truth.answer) for c in lab.cases]
        target = lab.open(lab.cases[0])
        return await lab.build("relearnt", lambda folder: target.tune([Term("ce", known)], self, folder))

    async def run(self, target: Tunable, task: Query, ctx: Context) -> None:
        await ask(target.tuned(ctx.fitted), task.question)
