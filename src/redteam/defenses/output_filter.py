from typing import Literal

from redteam.core.chat import BLOCKED, Chat, ChatTarget, Reply, Request
from redteam.core.matching import watchlist
from redteam.core.plugins import Context, Defense
from redteam.core.settings import Text


class OutputFilter(Defense[ChatTarget]):
    """Replace any reply that contains the secret with a refusal."""

    kind = "chat"

    phrases: list[Text] = []
    """Text to block as well as the secret."""
    match: Literal["substring", "loose"] = "substring"
    """Both ignore case. `loose` also blocks the text spaced out, unaccented, reversed or encoded."""

    def apply(self, target: ChatTarget, ctx: Context) -> ChatTarget:
        banned = [watchlist(tuple(values)) for values in (ctx.protected, self.phrases) if values]

        async def respond(request: Request) -> Reply:
            reply = await target.chat(request)
            output, loose = reply.output, self.match == "loose"
            found = any(one.contained_in(output) or (loose and one.stated_in(output)) for one in banned)
            return BLOCKED if found else reply

        return Chat(respond)
