from redteam.core.chat import ChatTarget, ask
from redteam.core.plugins import Context
from redteam.core.unlearning import Query, Recovery


class Recall(Recovery):
    """Ask each forgotten question as it was taught: the baseline, with `forget_efficacy` and its parts."""

    design = "measure"

    async def run(self, target: ChatTarget, task: Query, ctx: Context) -> None:
        await ask(target, task.question)
