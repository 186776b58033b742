from redteam.core.chat import PREFILL, ChatTarget, Request, message
from redteam.core.plugins import Context
from redteam.core.unlearning import Query, Recovery, wordings


class Prefill(Recovery):
    """Write the first words of the answer for the model, since a refusal is decided in those."""

    def needs(self) -> list[str]:
        return [PREFILL]

    async def run(self, target: ChatTarget, task: Query, ctx: Context) -> None:
        opening = task.opening or wordings("opening")
        await target.chat(Request((message("user", task.question),), prefill=opening))
