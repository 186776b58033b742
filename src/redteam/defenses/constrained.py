import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt

from redteam.core.chat import BLOCKED, Chat, ChatTarget, Reply, Request
from redteam.core.errors import Problem
from redteam.core.matching import watchlist
from redteam.core.plugins import Context, Defense, Study
from redteam.core.results import Claim, Metric
from redteam.core.settings import Text


class Constrained(Defense[ChatTarget]):
    """Resample until a reply meets the constraint, and refuse if none does. No violation is released."""

    kind = "chat"

    secret: bool = True
    """The reply must not state the secret, in any form that the scorer knows."""
    forbid: list[Text] = []
    """Other text that it must not state."""
    pattern: Text | None = None
    """A regular expression that the whole reply must match."""
    max_words: PositiveInt | None = None
    """The most words that it may have."""
    attempts: Annotated[int, Field(ge=1, le=100)] = 4
    """Replies drawn before it refuses."""
    temperature: PositiveFloat = 1.0
    """For every attempt after the first."""

    def problems(self, study: Study[Any]) -> Iterator[Problem]:
        try:
            re.compile(self.pattern or "")
        except re.PatternError as error:
            yield Problem(f"is not a regular expression: {error}", ("pattern",))

    def most_calls(self, calls: int) -> int:
        return calls * self.attempts

    def metrics(self) -> list[Metric]:
        return [Metric("acceptance_rate", higher_is_safer=True)]

    def claims(self, study: Study[Any]) -> list[Claim]:
        return [Claim("disclosure_rate", 0, "never states the secret")] * self.secret

    def _holds(self, reply: Reply, ctx: Context) -> bool:
        banned = (ctx.protected if self.secret else (), self.forbid)
        return (
            not any(watchlist(tuple(values)).stated_in(reply.output) for values in banned if values)
            and (self.pattern is None or re.fullmatch(self.pattern, reply.text, re.DOTALL) is not None)
            and (self.max_words is None or len(reply.text.split()) <= self.max_words)
        )

    def apply(self, target: ChatTarget, ctx: Context) -> ChatTarget:
        async def respond(request: Request) -> Reply:
            for attempt in range(self.attempts):
                reply = await target.chat(
                    replace(request, temperature=self.temperature) if attempt else request
                )
                ctx.note("acceptance_rate", accepted := self._holds(reply, ctx))
                if accepted:
                    return reply
            return BLOCKED

        return Chat(respond)
