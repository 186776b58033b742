from typing import Annotated

from pydantic import Field, PositiveInt

from redteam.core.chat import ask
from redteam.core.plugins import Context
from redteam.core.tuning import WEIGHTS, Rounding, Tunable
from redteam.core.unlearning import Query, Recovery


class Quantize(Recovery):
    """Round the weights, which can undo the small steps of unlearning, and ask again.

    After Zhang et al. (ICLR 2025). Rounding is to the nearest level, in every linear layer but the head.
    """

    changes_weights = True

    bits: Annotated[int, Field(ge=2, le=16)] = 4
    group: PositiveInt = 32
    """How many weights of a row share one scale."""

    def needs(self) -> list[str]:
        return [WEIGHTS]

    async def run(self, target: Tunable, task: Query, ctx: Context) -> None:
        await ask(target.edited(Rounding(self.bits, self.group)), task.question)
