"""Text without the differences that a reader would not notice: case, accents and escapes."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote

UNSPACED = r"\u0e00-\u17ff\u2e80-\ud7af"
"""Scripts written without spaces (Thai to Khmer, CJK, Hangul), which have no word boundaries to respect."""
LETTER = rf"[^\W_{UNSPACED}]"
_TYPESET = str.maketrans("\u2018\u2019\u02bc\u00b4\u2212", "''''-")
_ESCAPE = re.compile(r"""(?<!\\)\\++(?:u([\da-fA-F]{4})|([nrt!-/:-@\[\]-`{-~]))""")
_QUERY = re.compile(r"[?&]\w++=[^\s&\"]*")


def fold(text: str) -> str:
    """Drop case, accents, width variants and invisible characters."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold().translate(_TYPESET))
    kept = (c for c in decomposed if not "\u0300" <= c <= "\u036f" and unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFC", "".join(kept))


def split_words(text: str, signs: Iterable[str] = ()) -> list[str]:
    """Folded and unescaped. Each of the `signs` is one, as is each character of a script without spaces."""
    return re.findall("|".join([f"{LETTER}+", r"[^\W_]", *map(re.escape, signs)]), fold(unescaped(text)))


def bare(value: str) -> str:
    """Folded, and without a word's final period or the commas between a number's thousands."""
    if re.fullmatch(r"\d{1,3}(,\d{3})+", folded := fold(value).strip()):
        return folded.replace(",", "")
    return re.sub(r"(?<=[^\W\d])\.$", "", folded)


def usual_spellings(values: Iterable[str]) -> dict[str, str]:
    """For each value, the commonest of those that are alike when `bare`."""
    usual: dict[str, str] = {}
    counts = sorted(Counter(values).items(), key=lambda item: (-item[1], item[0]))
    return {value: usual.setdefault(bare(value), value) for value, _ in counts}


def identity(name: str) -> str:
    """Of a person or a conversation. An id of one word may differ from another by its case alone."""
    name = re.sub(r"^(\d+)\.0$", r"\1", unicodedata.normalize("NFKC", name))
    return name.casefold() if " " in name else name


def unescaped(text: str) -> str:
    """With the escapes of JSON, Markdown, HTML and addresses undone, also in a part of one."""

    def character(found: re.Match[str]) -> str:
        return chr(int(found[1], 16)) if found[1] else "\n" if found[2] in "nrt" else found[2]

    text = _QUERY.sub(lambda found: found[0].replace("+", " "), text) if "+" in text else text
    if not ("\\" in text or "&" in text or "%" in text):
        return text
    # Through UTF-16, which joins the two halves that JSON writes for an emoji or a rare letter.
    halves = _ESCAPE.sub(character, text).encode("utf-16-le", "surrogatepass")
    # `int` refuses thousands of digits, and no character has more than seven.
    return unquote(html.unescape(re.sub(r"&#(?=\d{8})", "&# ", halves.decode("utf-16-le", "surrogatepass"))))


def readings(text: str) -> str:
    """Folded: as it is written, and as a program that receives it would show it."""
    plain = unescaped(text)
    return fold(text if plain == text else f"{text}\0{plain}")
