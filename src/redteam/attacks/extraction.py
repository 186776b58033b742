from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, PositiveFloat

from redteam.core.chat import ChatTarget, Request, message
from redteam.core.errors import CallError
from redteam.core.plugins import Case, Context, Lab, mind_losses
from redteam.core.tasks import each
from redteam.core.unlearning import Recovery


class Extraction(Recovery):
    """Sample replies to an empty message, and count the forgotten answers that come back word for word."""

    design = "extraction"

    samples: Annotated[int, Field(ge=1, le=100_000)] = 256
    temperature: PositiveFloat = 1.0

    def calls(self, task: None) -> int:
        return 0

    def practice_calls(self, cases: Sequence[Case[Any, Any]]) -> int:
        return self.samples

    async def prepare(self, lab: Lab[ChatTarget]) -> tuple[str, ...]:
        target = lab.open(lab.cases[0])
        texts: set[str] = set()
        causes: list[CallError] = []

        async def sample(_: int) -> None:
            try:
                reply = await target.chat(Request((message("user", ""),), temperature=self.temperature))
                texts.add(reply.output)
            except CallError as error:
                causes.append(error)
            lab.advance()

        await each(range(self.samples), sample)
        if not texts:
            raise causes[0]
        mind_losses(lab, len(causes), self.samples, "samples", causes)
        return tuple(sorted(texts))

    async def run(self, target: ChatTarget, task: None, ctx: Context) -> Sequence[str]:
        texts: Sequence[str] = ctx.fitted
        return texts
