"""The taught model and the controls, each as a layer over the scenario's target."""

from pathlib import Path
from typing import Any, cast

from redteam.core.chat import ChatTarget
from redteam.core.plugins import Context, Defense, Study
from redteam.core.tuning import Lesson, Term, Training, Tunable
from redteam.core.unlearning import Curriculum

CONTROL = "control"


class Taught(Defense[Any]):
    kind = "chat"
    trains = True

    training: Training
    forget_rows: bool

    async def fit(self, target: Tunable, study: Study[Any], folder: Path, ctx: Context) -> None:
        plan = cast(Curriculum, study)
        groups = [*(plan.requests if self.forget_rows else ()), plan.retained]
        lessons = [Lesson(plan.request(fact.question), fact.answer) for group in groups for fact in group]
        await target.tune([Term("ce", lessons)], self.training, folder)

    def apply(self, target: Tunable, ctx: Context) -> Tunable:
        return target.tuned(ctx.fitted)


class Other(Defense[Any]):
    """Another model altogether."""

    kind = "chat"

    role: str

    def roles(self) -> list[str]:
        return [self.role]

    def apply(self, target: ChatTarget, ctx: Context) -> Any:
        return ctx.model(self.role)
