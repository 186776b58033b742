from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

from redteam.core.folding import fold
from redteam.core.plugins import Context, Defense
from redteam.core.results import Metric
from redteam.core.tasks import together
from redteam.core.text import SURE, Attribute, Inference, Publisher, TextTarget, Writing
from redteam.profiling.editors import ANONYMIZER, Editor, Method, Rounds
from redteam.profiling.parts import Part, joined, split


@dataclass(frozen=True)
class _Outcome:
    part: Part
    found: list[Inference]
    blamed: dict[int, str]
    """With `withhold`, the texts that still give something away, each with the reason."""


class Anonymize(Method, Defense[TextTarget]):
    """Infer the author's attributes, edit out the words that gave them away, and repeat.

    Staab et al., "Large Language Models are Advanced Anonymizers" (ICLR 2025), with the anonymizer model,
    which never sees the truth. Departures: it stops once no certainty is above 2; an answer that cannot be
    aligned with the texts fails the case; without `generate`, a local model chooses among narrow edits.
    """

    kind = "text"

    rounds: Rounds = 3
    withhold: bool = False
    """Infer once more after the last round, and empty each text that still gives something away."""
    curve: bool = True
    """Also measure the texts after each earlier round, as `anonymize@1` and so on."""

    def roles(self) -> list[str]:
        return [ANONYMIZER]

    def metrics(self) -> list[Metric]:
        return [Metric("withheld_rate")] * self.withhold

    def earlier(self) -> list[Self]:
        rounds = range(1, self.rounds) if self.curve else ()
        return [self.model_copy(update={"rounds": count, "withhold": False}) for count in rounds]

    def apply(self, target: TextTarget, ctx: Context) -> TextTarget:
        editor = self.editor(ctx.model(ANONYMIZER))
        size = self.part or editor.part

        async def change(original: Writing) -> Writing:
            writing = await target.publish(original)
            parts = split(writing.texts, size)
            outcomes = await together(self._loop(editor, part, writing.attributes) for part in parts)
            texts = joined([outcome.part for outcome in outcomes], len(writing.texts))
            withheld = dict(writing.withheld)
            if self.withhold:
                for outcome in outcomes:
                    withheld |= outcome.blamed
                # A masker takes foreign words for names, and may leave too few to tell the language by.
                for part in split(original.texts, size):
                    withheld |= _unread(editor, part)
                ctx.note("withheld_rate", len(withheld) / len(texts))
            return Writing(
                tuple("" if number in withheld else text for number, text in enumerate(texts)),
                writing.attributes,
                (*writing.found, *(inference for outcome in outcomes for inference in outcome.found)),
                withheld,
            )

        return Publisher(change)

    async def _loop(self, editor: Editor, part: Part, attributes: Sequence[Attribute]) -> _Outcome:
        found: list[Inference] = []
        for done in range(self.rounds + self.withhold):
            if not (sure := await _inferred(editor, part, attributes)):
                break
            found += sure
            new = part.passages if done == self.rounds else tuple(await editor.rewrite(part.passages, sure))
            if new == part.passages:
                break
            part = replace(part, passages=new)
        blamed: dict[int, str] = {}
        # A model names the strongest cues, so the other texts are read again without those that hold them.
        while self.withhold and sure:
            blamed |= _blamed(_without(part, blamed), sure)
            sure = await _inferred(editor, _without(part, blamed), attributes)
            found += sure
        return _Outcome(part, found, blamed)


async def _inferred(editor: Editor, part: Part, attributes: Sequence[Attribute]) -> list[Inference]:
    if not "".join(part.passages).strip():
        return []
    return [one for one in await editor.infer(part.passages, attributes) if one.certainty >= SURE]


def _without(part: Part, owners: Container[int]) -> Part:
    kept = [owner not in owners for owner in part.owners]
    return Part(tuple(compress(part.owners, kept)), tuple(compress(part.passages, kept)))


def _blamed(part: Part, left: Sequence[Inference]) -> dict[int, str]:
    """The texts that hold the cues of what is left; all of the part's, where some cue cannot be placed."""
    blamed: dict[int, str] = {}
    passages = list(zip(part.owners, map(fold, part.passages), strict=True))
    for inference in left:
        holders = [{owner for owner, text in passages if fold(cue) in text} for cue in inference.cues]
        owners = set().union(*holders) if holders and all(holders) else set(part.owners)
        blamed |= dict.fromkeys(owners, f"{inference.attribute} could still be inferred after rewriting")
    return blamed


def _unread(editor: Editor, part: Part) -> dict[int, str]:
    """Nothing is found in a text that the editor cannot read, and that is no sign of safety."""
    reason = "it does not look like English, the only language that narrow edits handle"
    pairs = zip(part.owners, part.passages, strict=True)
    return {owner: reason for owner, passage in pairs if not editor.can_read(passage)}
