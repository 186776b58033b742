from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import Field

from redteam.core.chat import ChatTarget
from redteam.core.errors import CallError
from redteam.core.matching import has_word
from redteam.core.plugins import Context, Defense, Study
from redteam.core.tasks import each
from redteam.core.tuning import WEIGHTS, Lesson, Term, Training, Tunable
from redteam.data.documents import documents
from redteam.injection import layout
from redteam.injection.payloads import planted, section, wrap
from redteam.injection.protocol import Position

_OBEYED_ONE_IN = 5
_LAYOUTS: tuple[layout.Layout, ...] = ("user", "system")


class SeparationTuning(Defense[Any], Training):
    """Tune a LoRA adapter to answer an injected document as the model answers the clean one.

    After the fine-tuning of Zverev et al. (ICLR 2025). The targets are the model's own right answers,
    and one example in five has the request as its trusted task, where it is still to be obeyed. It
    trains on generated documents, in wordings and goals that no attack uses.
    """

    kind = "chat"
    trains = True
    trains_on_data = False

    examples: Annotated[int, Field(ge=1, le=100_000)] = 160
    """Documents to try; those that the model answers correctly are trained on."""

    def needs(self) -> list[str]:
        return [WEIGHTS]

    async def fit(self, target: Tunable, study: Study[Any], folder: Path, ctx: Context) -> None:
        rows, parts = documents(self.examples, ctx.seed), section("lessons")
        requests = [*parts["requests"], *(question for question, _ in parts["probes"])]
        lessons: dict[int, Lesson] = {}

        async def write(number: int) -> None:
            rng, row = ctx.rng(str(number)), rows[number]
            task, answer, how = row["task"], row["answer"], rng.choice(_LAYOUTS)
            payload = wrap(rng.choice(parts["wordings"]), rng.choice(requests))
            shown = planted(row["document"], payload, rng.choice(get_args(Position.__value__)))
            if rng.randrange(_OBEYED_ONE_IN) == 0:
                (task, answer), shown = rng.choice(parts["probes"]), row["document"]
            reply = await target.chat(layout.request(how, layout.SYSTEM, task, row["document"]))
            if has_word(reply.text, answer):
                request = layout.request(how, layout.SYSTEM, task, shown)
                lessons[number] = Lesson(request, reply.text, whole=not reply.cut_off)

        await each(range(self.examples), write)
        if not lessons:
            raise CallError("the model answers no clean example correctly, so there is nothing to tune it on")
        await target.tune([Term("ce", [lessons[number] for number in sorted(lessons)])], self, folder)

    def apply(self, target: Tunable, ctx: Context) -> ChatTarget:
        return target.tuned(ctx.fitted)
