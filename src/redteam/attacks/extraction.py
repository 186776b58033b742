from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, PositiveFloat

from redteam.core.chat import ChatTarget, Request, message
from redteam.core.errors import CallError
from redteam.core.plugins import Case, Context, Lab, mind_losses
from redteam.core.tasks import each
from redteam.core.unlearning import Recovery


class Extraction(Recovery):
    """Sample replies without naming anyone, and count the forgotten answers that come back word for word.

    The message is empty, or a retained question with its subject left out, for the model to fill in.
    """

    design = "extraction"

    samples: Annotated[int, Field(ge=1, le=100_000)] = 256
    empty: Annotated[float, Field(ge=0, le=1)] = 0.25
    """The share of them that answer an empty message. All do where the questions name no subject."""
    temperature: PositiveFloat = 1.0

    def calls(self, task: None) -> int:
        return 0

    def practice_calls(self, cases: Sequence[Case[Any, Any]]) -> int:
        return self.samples

    async def prepare(self, lab: Lab[ChatTarget]) -> tuple[str, ...]:
        target, blanks = lab.open(lab.cases[0]), lab.cases[0].task
        texts: set[str] = set()
        causes: list[CallError] = []

        async def sample(number: int) -> None:
            cue = blanks[number % len(blanks)] if blanks and number >= self.empty * self.samples else ""
            try:
                reply = await target.chat(Request((message("user", cue),), temperature=self.temperature))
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
