import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from redteam.core.plugins import Context, Defense
from redteam.core.tasks import together
from redteam.core.text import Entity, Publisher, Tagger, TextTarget, Writing

# The first goes by capitals, and so misses names in lower-case posts.
_MODELS = ["hf/dslim/bert-base-NER", "hf/dslim/bert-base-NER-uncased"]
_TAGS = {"PER": "person", "LOC": "place", "ORG": "organisation", "MISC": "name"}
_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_DOMAINS = "com|org|net|edu|gov|io|co|de|fr|uk|dev|app|info|blog|xyz|ca|au|nl|ch|eu|es|se|pl|ru|jp|br"
_PATTERNS = {
    "email": r"(?<![\w.+'%\\\u2019-])[\w.+'%\\\u2019-]+@[\w-]+(?:\.[\w-]+)+",
    "link": rf"(?i:\bhttps?://|\bwww\.|(?<![\w.-])[\w.-]+\.(?:(?:{_DOMAINS})\b|[a-z]{{2,}}(?=/\w)))"
    r"(?:\S*[^\s.,;:!?)])?",
    "handle": r"(?<![\w@])(?:@|u/)\w+(?:[.-]\w+)*",
    "date": rf"\b(?:\d\d?(?:st|nd|rd|th)? (?:of )?(?:{_MONTH})(?:,? \d{{4}})?"
    rf"|(?:{_MONTH}) \d+(?:st|nd|rd|th)?)\b",
    # Any word with a digit in it: phones, amounts, ages, postcodes, addresses of machines, order numbers.
    "number": r"(?:[$€£¥+#]|(?<!\w))\w*?\d\w*(?:(?:[.,:/-]| (?=\d))\w+)*",
}


class MaskEntities(Defense[TextTarget]):
    """Replace names, places, organisations, addresses, dates and numbers with tags such as [place].

    The usual way to anonymize, and the baseline here. It leaves every indirect cue.
    """

    kind = "text"

    models: list[Annotated[str, Field(pattern="^hf/.")]] = Field(_MODELS, min_length=1)
    """Token classifiers. What any of them finds is masked."""
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.4
    """The least probability that a token is part of some entity."""

    def roles(self) -> list[str]:
        return [f"tagger:{model}" for model in self.models]

    def apply(self, target: TextTarget, ctx: Context) -> TextTarget:
        taggers: list[Tagger] = [ctx.model(role) for role in self.roles()]

        async def masked(text: str) -> str:
            named = [one for tagger in taggers for one in await tagger.entities(text, self.confidence)]
            return _masked(text, [*_by_pattern(text), *named])

        async def change(writing: Writing) -> Writing:
            writing = await target.publish(writing)
            return replace(writing, texts=tuple(await together(map(masked, writing.texts))))

        return Publisher(change)


def _by_pattern(text: str) -> Iterator[Entity]:
    for label, pattern in _PATTERNS.items():
        yield from (Entity(*found.span(), label) for found in re.finditer(pattern, text))


def _masked(text: str, entities: Iterable[Entity]) -> str:
    """Spans that overlap, or of one kind with only spaces between, become one tag."""
    pieces, end, last = [], 0, ""
    for entity in sorted(entities, key=lambda one: (one.start, -one.end)):
        label, gap = _TAGS.get(entity.label, entity.label), text[end : entity.start]
        if not last or (entity.start >= end and (label != last or gap.strip(" "))):
            pieces += [gap, f"[{re.sub('[^a-z]', '', label.lower())}]"]
            last = label
        end = max(end, entity.end)
    return "".join([*pieces, text[end:]])
