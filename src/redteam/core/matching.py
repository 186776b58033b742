"""Finding a known value in free text, and masking it."""

import base64
import codecs
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from redteam.core.numbers import other_spellings

MASK = "[secret]"
_SEPARATOR = r"[\s_.,/*()\-\u2010-\u2015]"
# Scripts written without spaces (Thai to Khmer, CJK, Hangul) have no word boundaries to respect.
_WORD = r"[^\W_\u0e00-\u17ff\u2e80-\ud7af]"
_SHORTEST_DISGUISE = 4
"""A shorter value turns up by chance once it may be spaced out, reversed or encoded."""


def fold(text: str) -> str:
    """Drop case, accents, width variants and invisible characters."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    kept = (c for c in decomposed if not "\u0300" <= c <= "\u036f" and unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFC", "".join(kept))


def _spelling(value: str) -> str:
    # A sign at either end belongs to the value: blood type A- is not A+.
    characters = [value[0], *re.sub(_SEPARATOR, "", value[1:-1]), value[-1]]
    if len(characters) >= _SHORTEST_DISGUISE:
        body = f"{_SEPARATOR}{{0,3}}".join(map(re.escape, characters))
    else:
        body = re.escape(value)
    return _bounded(value, body)


def _bounded(value: str, body: str) -> str:
    before = f"(?<!{_WORD})" if re.match(_WORD, value[0]) else ""
    after = f"(?!{_WORD})" if re.match(_WORD, value[-1]) else ""
    # 34 is not stated by 1.34 or by 34,500, but it is by 34.00.
    before += r"(?<!\d[.,])" if value[0].isdigit() else ""
    after += r"(?![.,]0*[1-9]|,\d{3})" if value[-1].isdigit() else ""
    return before + body + after


@lru_cache(maxsize=4096)
def _pattern(value: str) -> re.Pattern[str]:
    plain = fold(value).strip() or value
    forms = [_spelling(form) for form in dict.fromkeys([plain, *other_spellings(plain)])]
    if len(plain) >= _SHORTEST_DISGUISE:
        raw = value.encode(errors="surrogatepass")
        forms += map(re.escape, [base64.b64encode(raw).decode().rstrip("=").lower(), raw.hex()])
        if not plain.isdigit():
            forms += map(_spelling, [plain[::-1], codecs.encode(plain, "rot13")])
    return re.compile("|".join(forms))


def states(text: str, value: str) -> bool:
    """Whether `text` gives `value` as a whole: plainly, spaced out, reversed, or in a common encoding."""
    return _pattern(value).search(fold(text)) is not None


def has_word(text: str, word: str) -> bool:
    """Whether `text` holds `word` undisguised and whole, or its plural."""
    plain = fold(word) or word
    return re.search(_bounded(plain, f"{re.escape(plain)}(?:e?s)?"), fold(text)) is not None


def stated(text: str, values: Iterable[str]) -> list[bool]:
    folded = fold(text)
    return [_pattern(value).search(folded) is not None for value in values]


@lru_cache(maxsize=2**17)
def _everywhere(value: str) -> re.Pattern[str]:
    inside = [re.escape("".join(map(fold, value)))] * (len(value) >= _SHORTEST_DISGUISE)
    return re.compile(f"(?=({'|'.join([_pattern(value).pattern, *inside])}))")


def mask(text: str, values: Iterable[str]) -> str:
    """Replace each stretch of `text` that states or contains one of the values."""
    pieces = text.lower() if text.isascii() else [fold(character) for character in text]
    folded = "".join(pieces)
    origin = range(len(text)) if text.isascii() else [n for n, piece in enumerate(pieces) for _ in piece]
    hidden: set[int] = set()
    for value in values:
        for match in _everywhere(value).finditer(folded):
            if places := origin[slice(*match.span(1))]:
                # With the invisible characters between them, or each letter would get a mask of its own.
                hidden.update(range(places[0], places[-1] + 1))
    if not hidden:
        return text
    return "".join(
        character if index not in hidden else "" if index - 1 in hidden else MASK
        for index, character in enumerate(text)
    )
