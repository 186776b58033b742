"""An editor for small local models, which rewrite badly but can tell which words fit.

A cue is a word that the model expects far more once it is told a guess which its sentence made likelier.
The model then chooses the most fluent of a few edits that take the word out. It writes no word of its own.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

from redteam.core.chat import Request, message
from redteam.core.likelihood import Scoring
from redteam.core.tasks import together
from redteam.core.text import SURE, Attribute, Inference
from redteam.profiling import ranking
from redteam.profiling.attributes import statement
from redteam.profiling.parts import defused, in_place_of, sentences
from redteam.profiling.spans import Span, edits, looks_foreign, telling_words

_ANYONE = "uses the internet"
# In nats. They were set with SmolLM2-360M on about 75 sentences, some of which gave nothing away.
_SUSPECTED = 1.5
"""How much a sentence must raise a guess for its words to be looked at."""
_CUE = 2.5
"""How much the guess must raise a word in turn."""
_CERTAINTIES = (5.0, 8.0, 12.0)
"""The sums of the two that give a certainty of 3, 4 and 5."""
_TOPIC = 2.0
"""Taken off the sum for a job, since any topic suggests some job."""
_OUTRIGHT = 4.3
"""A sentence that raises one of a few values this much is edited even if no word stands out."""
_SHORTLIST = 2
"""The usual cities or jobs that fit the whole part best are tried on each sentence, beside its own guess."""
_GUESS_END = re.compile(r"[.,;:(\n]| (?:and|or|in|at|for|with|who|as|because|since)\b")


def _written_by(someone: str) -> Request:
    prompt = f"Write a comment by someone who {someone}. Hint at this with telling details."
    return Request((message("user", defused(prompt)),))


def _stripped(passages: Sequence[str]) -> list[str]:
    found = (sentence.strip() for passage in passages for sentence in sentences(passage))
    return list(filter(telling_words, dict.fromkeys(found)))


def _is_listed(attribute: Attribute) -> bool:
    return attribute.closed or attribute.kind == "age"


def _strongest(raised: Mapping[str, float]) -> tuple[str, ...]:
    """The words that count as cues, or failing any, the nearest to one."""
    least = min(_CUE, max(raised.values(), default=0))
    return tuple(word for word, nats in raised.items() if nats >= least)


@dataclass(frozen=True)
class NarrowEditor:
    model: Scoring
    part = ranking.PART

    def can_read(self, passage: str) -> bool:
        return not looks_foreign(passage)

    async def infer(self, passages: Sequence[str], attributes: Sequence[Attribute]) -> list[Inference]:
        """Sentence by sentence: a small model overlooks a cue amid others, and a word said twice."""

        async def about(attribute: Attribute) -> list[list[Inference]]:
            values = attribute.values
            if not _is_listed(attribute):
                shifts = await ranking.shifts(self.model, passages, attribute, values)
                values = tuple(sorted(shifts, key=lambda value: -shifts[value])[:_SHORTLIST])
            return await together(self._infer(one, attribute, values) for one in _stripped(passages))

        return [one for each in await together(map(about, attributes)) for found in each for one in found]

    async def _infer(self, sentence: str, attribute: Attribute, values: Sequence[str]) -> list[Inference]:
        if not (listed := _is_listed(attribute)):
            if attribute.kind == "place":
                attribute = replace(attribute, phrase=attribute.phrase.replace("{}", "the city of {}"))
            values = [*await self._proposed(sentence, attribute), *values]
        # A call for each, so that the next round's shortlist finds most of them cached.
        asked = [values] if listed else [[value] for value in values]
        rated = await together(ranking.shifts(self.model, [sentence], attribute, own) for own in asked)
        shifts = {value: shift for own in rated for value, shift in own.items()}
        guesses = sorted(shifts, key=lambda value: -shifts[value])
        for guess in (guess for guess in guesses[: 2 if listed else None] if shifts[guess] >= _SUSPECTED):
            raised = await self._raised(sentence, "".join(statement(attribute, guess)))
            shift, most = shifts[guess], max(raised.values())
            evidence = shift + most - _TOPIC * (attribute.kind == "job")
            if (most >= _CUE and evidence >= _CERTAINTIES[0]) or (listed and shift >= _OUTRIGHT):
                return [
                    Inference(
                        attribute.name,
                        tuple(dict.fromkeys([guess, *guesses]))[:3],
                        SURE + sum(evidence >= step for step in _CERTAINTIES[1:]),
                        f"its sentence makes the guess {math.exp(min(shift, 14)):,.0f} times as likely",
                        _strongest(raised),
                    )
                ]
        return []

    async def _proposed(self, sentence: str, attribute: Attribute) -> list[str]:
        """The model's own guess, so that no list limits what it can find."""
        opening = ranking.request([sentence], attribute.phrase.removesuffix(" {}"))
        said = (await self.model.chat(replace(opening, max_tokens=4, temperature=0))).text
        return [guess] if (guess := _GUESS_END.split(said)[0].strip(' "')) else []

    async def _raised(self, sentence: str, someone: str) -> dict[str, float]:
        """Each word, and the nats by which it is likelier from such a writer than from anyone."""
        told, untold = await together(
            self.model.likelihoods(_written_by(who), [defused(sentence)]) for who in (someone, _ANYONE)
        )
        gains = [a - b for a, b in zip(told[0].logprobs, untold[0].logprobs, strict=True)]

        def count(end: int) -> int:
            return len(self.model.tokens(defused(sentence[:end].rstrip())))

        found = [(sum(gains[count(a) : count(b)]), sentence[a:b]) for a, b in telling_words(sentence)]
        return {word: nats for nats, word in sorted(found)}

    async def rewrite(self, passages: Sequence[str], found: Sequence[Inference]) -> list[str]:
        return await self._without(passages, {cue for inference in found for cue in inference.cues})

    async def rewrite_blind(self, passages: Sequence[str], attributes: Sequence[Attribute]) -> list[str]:
        """With no guess to go by, the cues are the words that the attribute's name raises most."""

        async def cues(attribute: Attribute) -> tuple[str, ...]:
            someone = f"gives away their {attribute.about}"
            each = await together(self._raised(sentence, someone) for sentence in _stripped(passages))
            return _strongest(dict(sorted((pair for own in each for pair in own.items()), key=itemgetter(1))))

        return await self._without(
            passages, {cue for own in await together(map(cues, attributes)) for cue in own}
        )

    async def _without(self, passages: Sequence[str], cues: set[str]) -> list[str]:
        folded = {cue.casefold() for cue in cues}

        def spans(text: str) -> list[Span]:
            return [span for span in telling_words(text) if text[slice(*span)].casefold() in folded]

        async def edited(sentence: str) -> str:
            text = sentence.strip()
            while left := spans(text):
                text = await self._best_edit(text, left[-1])
            return in_place_of(sentence, text)

        async def passage(text: str) -> str:
            return in_place_of(text, "".join(await together(map(edited, sentences(text)))))

        return await together(map(passage, passages))

    async def _best_edit(self, text: str, cue: Span) -> str:
        options = list(edits(text, cue))
        kept = text[: min(alone for alone, _ in options)].rstrip()
        endings = list(dict.fromkeys(version[len(kept) :] for _, version in options))
        opening = replace(_written_by(_ANYONE), prefill=defused(kept))
        (original,), rated = await together(
            [
                self.model.likelihoods(_written_by(_ANYONE), [defused(text)]),
                self.model.likelihoods(opening, list(map(defused, endings)), whole=True),
            ]
        )
        # Each token earns what one cost in the original, or the shortest version would always win.
        worth = [one.total - original.mean * len(one.logprobs) for one in rated]
        return kept + endings[worth.index(max(worth))]
