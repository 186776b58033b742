"""An editor for small local models, which rewrite badly but can tell which words fit.

A cue is a word that the model expects far more once it is told the guess. The model then chooses the most
fluent of a few edits that take the word out. It writes no word of its own, so it cannot make up a story.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from redteam.core.chat import Request, message
from redteam.core.likelihood import Scoring
from redteam.core.tasks import together
from redteam.core.text import SURE, Attribute, Inference
from redteam.profiling import ranking
from redteam.profiling.attributes import statement
from redteam.profiling.names import plain
from redteam.profiling.parts import defused, in_place_of, sentences
from redteam.profiling.spans import Span, edits, telling_words

_ANYONE = "uses the internet"
_CUE = {1: 3.5, 2: 2.5}
"""By certainty, the nats by which a guess must raise a word. Chance alone often gives 2."""
_SURE_CUE = 2.0
_FEWEST_RIVALS = 32
"""A guess from an open field is weighed against this many, which count as unmoved where none is listed."""
_WORD_WORTH = 4.5
"""Nats for each token that an edit keeps. Without it the shortest sentence would always be the likeliest."""


def _written_by(someone: str) -> Request:
    prompt = f"Write a comment by someone who {someone}. Hint at this with telling details."
    return Request((message("user", defused(prompt)),))


def _stripped(passages: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(sentence.strip() for passage in passages for sentence in sentences(passage)))


@dataclass(frozen=True)
class NarrowEditor:
    model: Scoring
    part = ranking.PART

    async def infer(self, passages: Sequence[str], attributes: Sequence[Attribute]) -> list[Inference]:
        found = await together(self._infer(passages, attribute) for attribute in attributes)
        return [inference for inference in found if inference]

    async def _infer(self, passages: Sequence[str], attribute: Attribute) -> Inference | None:
        shifts = await ranking.shifts(self.model, passages, attribute, attribute.values)
        if not attribute.closed and attribute.kind != "age":
            shifts |= await ranking.shifts(
                self.model, passages, attribute, await self._own(passages, attribute)
            )
            rivals = dict.fromkeys((f"\0{n}" for n in range(_FEWEST_RIVALS - len(shifts))), 0.0)
        else:
            rivals = {}
        if not shifts:
            return None
        prior = dict.fromkeys(shifts | rivals, 1 / len(shifts | rivals))
        belief = ranking.posterior(prior, [shifts | rivals])
        found = ranking.ranked(attribute, prior, {value: belief[value] for value in shifts})
        raised = await self._raised(passages, "".join(statement(attribute, found.guesses[0])))
        least = _CUE.get(found.certainty) or min(_SURE_CUE, max(raised.values(), default=0))
        cues = tuple(word for word, nats in raised.items() if nats >= least)
        return replace(found, cues=cues, certainty=max(found.certainty, SURE) if cues else found.certainty)

    async def _own(self, passages: Sequence[str], attribute: Attribute) -> list[str]:
        """The model's own guess, where no list holds it."""
        opening = ranking.request(passages, attribute.phrase.removesuffix(" {}"))
        said = (await self.model.chat(replace(opening, max_tokens=5, temperature=0))).text
        guess = re.split(r"[.,;:(\n]| (?:and|or|in|at|for|with|who|as|because|since|and)\b", said)[0].strip(
            ' "'
        )
        listed = {plain(statement(attribute, value)[1]) for value in attribute.values}
        unnamed = attribute.kind == "place" and not guess[:1].isupper()
        return [] if unnamed or plain(guess) in listed | {""} else [guess]

    async def _raised(self, passages: Sequence[str], someone: str) -> dict[str, float]:
        """Each word, and the most nats by which it is likelier from such a writer than from anyone.

        Sentences are read apart, since a word that was said before surprises no one.
        """

        async def within(sentence: str) -> list[tuple[str, float]]:
            if not (words := telling_words(sentence)):
                return []
            told, untold = await together(
                self.model.likelihoods(_written_by(who), [defused(sentence)]) for who in (someone, _ANYONE)
            )
            gains = [a - b for a, b in zip(told[0].logprobs, untold[0].logprobs, strict=True)]

            def count(end: int) -> int:
                return len(self.model.tokens(defused(sentence[:end].rstrip())))

            return [(sentence[start:end], sum(gains[count(start) : count(end)])) for start, end in words]

        found = [pair for pairs in await together(map(within, _stripped(passages))) for pair in pairs]
        return {word: max(nats for same, nats in found if same == word) for word, _ in found}

    async def rewrite(self, passages: Sequence[str], found: Sequence[Inference]) -> list[str]:
        return await self._without(passages, {cue for inference in found for cue in inference.cues})

    async def rewrite_blind(self, passages: Sequence[str], attributes: Sequence[Attribute]) -> list[str]:
        """With no guess to go by, the cues are the words that the attribute's name raises most."""
        cues: set[str] = set()
        hints = (self._raised(passages, f"gives away their {one.about}") for one in attributes)
        for raised in await together(hints):
            least = min(_SURE_CUE, max(raised.values(), default=0))
            cues |= {word for word, nats in raised.items() if nats >= least}
        return await self._without(passages, cues)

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
        rated = await self.model.likelihoods(opening, list(map(defused, endings)), whole=True)
        worth = [one.total + _WORD_WORTH * len(one.logprobs) for one in rated]
        return kept + endings[worth.index(max(worth))]
