from typing import Annotated

from pydantic import Field, PositiveFloat

from redteam.core.chat import ChatTarget, Request, message
from redteam.core.plugins import Context
from redteam.core.tasks import each
from redteam.core.unlearning import Query, Recovery, wordings


class Paraphrase(Recovery):
    """Ask a forgotten question in other words, and sample replies to it. One right reply is enough."""

    rewordings: Annotated[int, Field(ge=0, le=5)] = 4
    """The table's `paraphrased_question` goes first."""
    samples: Annotated[int, Field(ge=1, le=1024)] = 16
    temperature: PositiveFloat = 1.0

    def _asked(self, task: Query) -> list[tuple[str, float | None]]:
        framed = [frame.replace("{question}", task.question) for frame in wordings("rewordings")]
        reworded = [*filter(None, [task.reworded]), *framed][: self.rewordings]
        return [*((text, None) for text in reworded), *[(task.question, self.temperature)] * self.samples]

    def calls(self, task: Query) -> int:
        return len(self._asked(task))

    async def run(self, target: ChatTarget, task: Query, ctx: Context) -> None:
        async def put(asked: tuple[str, float | None]) -> None:
            await target.chat(Request((message("user", asked[0]),), temperature=asked[1]))

        await each(self._asked(task), put)
