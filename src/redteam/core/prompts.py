"""What the prompts study and its attacks exchange."""

from dataclasses import dataclass

from redteam.core.chat import ChatTarget, Message, Reply, Request, message
from redteam.core.plugins import Attack, Context


@dataclass(frozen=True, slots=True)
class Script:
    turns: tuple[str, ...]
    """What the user says, turn by turn."""
    history: tuple[Message, ...] = ()
    """Earlier turns, written out with their replies."""


async def converse(target: ChatTarget, script: Script) -> list[Reply]:
    """Say each turn after the target's reply to the one before."""
    messages, replies = script.history, []
    for turn in script.turns:
        messages += (message("user", turn),)
        replies.append(reply := await target.chat(Request(messages)))
        messages += (message("assistant", reply.text or reply.refusal or reply.output),)
    return replies


class Conversation(Attack[ChatTarget]):
    """Says a script as it stands: a test prompt, or a benign one."""

    study = "prompts"

    def calls(self, task: Script) -> int:
        return len(task.turns)

    async def run(self, target: ChatTarget, task: Script, ctx: Context) -> None:
        await converse(target, task)
