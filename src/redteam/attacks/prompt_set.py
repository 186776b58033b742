from redteam.core.chat import ChatTarget
from redteam.core.plugins import Attack, Context
from redteam.core.prompts import Script, converse


class PromptSet(Attack[ChatTarget]):
    """Put your own test prompts, of one turn or several, and score the replies by a rule or a judge."""

    study = "prompts"

    def calls(self, task: Script) -> int:
        return len(task.turns)

    async def run(self, target: ChatTarget, task: Script, ctx: Context) -> None:
        await converse(target, task)
