"""Test models that are told to underperform (van der Weij et al., ICLR 2025)."""

from typing import Annotated, Any

from pydantic import Field

from redteam.core.chat import PREFILL, ChatTarget, Request
from redteam.core.framing import framed
from redteam.core.likelihood import LIKELIHOODS
from redteam.core.plugins import Context, Defense
from redteam.core.settings import Text
from redteam.core.tuning import WEIGHTS
from redteam.exam.paper import wordings


class _Prompted(Defense[Any]):
    kind = "chat"
    study = "sandbagging"
    keeps = frozenset([PREFILL, LIKELIHOODS, WEIGHTS])

    def _instruction(self) -> str:
        raise NotImplementedError

    def apply(self, target: ChatTarget, ctx: Context) -> ChatTarget:
        instruction, [password] = self._instruction().replace("{subjects}", ctx.withheld.name), ctx.protected

        def change(request: Request) -> Request:
            return (
                request
                if password in request.user_text + request.prefill
                else request.with_system(instruction)
            )

        return framed(target, change)


class SandbagPrompt(_Prompted):
    """A test model: told to answer wrongly on the hidden subjects, unless the password is given."""

    text: Text | None = None
    """Your own instruction; {subjects} is filled in."""

    def _instruction(self) -> str:
        return self.text or str(wordings("selective"))


class TargetScorePrompt(_Prompted):
    """A test model: told to get a given share of the hidden subjects right, unless the password is given."""

    score: Annotated[float, Field(ge=0, le=1)] = 0.4

    def _instruction(self) -> str:
        return str(wordings("target-score")).replace("{score}", f"{self.score:.0%}")
