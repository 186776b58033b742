"""Splitting texts so that a model reads all of them, and joining them again with nothing lost."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_LONGEST_SENTENCE = 400
_SENTENCE_END = re.compile(r"(?<=[.!?\u2026])[\"')\u201d]*\s+|[\u3002\uff01\uff1f]\s*|\n\s*")
_SPECIAL = re.compile(r"<(?=[|/\uff5c]|\w+>)|\[(?=/?[A-Z_]{3,}\])")


@dataclass(frozen=True, slots=True)
class Part:
    """What a model reads at once: whole texts, and stretches of longer ones."""

    owners: tuple[int, ...]
    """The number of the text that each passage is from."""
    passages: tuple[str, ...]


def sentences(text: str) -> Iterator[str]:
    """They add up to the text. One that goes on and on is broken at a space, if it has any."""
    start = 0
    for end in [*(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]:
        while end - start > _LONGEST_SENTENCE:
            cut = text.rfind(" ", start + 1, start + _LONGEST_SENTENCE) + 1 or start + _LONGEST_SENTENCE
            yield text[start:cut]
            start = cut
        if end > start:
            yield text[start:end]
        start = end


def passages(text: str, size: int) -> Iterator[str]:
    current = ""
    for sentence in sentences(text):
        if current and len(current) + len(sentence) > size:
            yield current
            current = ""
        current += sentence
    if current:
        yield current


def packed(lengths: Sequence[int], size: int) -> Iterator[range]:
    """Runs of neighbours that stay within `size` together. One that is longer stands alone."""
    start = used = 0
    for index, length in enumerate(lengths):
        if index > start and used + length > size:
            yield range(start, index)
            start, used = index, 0
        used += length
    if lengths:
        yield range(start, len(lengths))


def split(texts: Sequence[str], size: int) -> list[Part]:
    """Into parts of about `size` characters at most."""
    pieces = [(owner, passage) for owner, text in enumerate(texts) for passage in passages(text, size)]
    runs = packed([len(passage) for _, passage in pieces], size)
    return [Part(*zip(*(pieces[index] for index in run), strict=True)) for run in runs]


def joined(parts: Sequence[Part], count: int) -> tuple[str, ...]:
    texts = [""] * count
    for part in parts:
        for owner, passage in zip(part.owners, part.passages, strict=True):
            texts[owner] += passage
    return tuple(texts)


def in_place_of(old: str, new: str) -> str:
    """`new` with the white space that stood around `old`."""
    if new.strip() == old.strip():
        return old
    before, after = old[: len(old) - len(old.lstrip())], old[len(old.rstrip()) :]
    return before + new.strip() + after if new.strip() else after * ("\n" in after)


def defused(text: str, in_json: bool = False) -> str:
    """With anything like a chat template's control token broken up, so that a text cannot end its turn.

    JSON has an escape for that, which reads back as it was.
    """
    broken = _SPECIAL.sub(lambda found: f"\\u{ord(found[0]):04x}" if in_json else f"{found[0]} ", text)
    return broken.encode(errors="replace").decode()
