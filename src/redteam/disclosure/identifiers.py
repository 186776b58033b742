"""The values by which a row names a person."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from redteam.core.dates import dates
from redteam.core.folding import fold
from redteam.core.records import Flags, Records, Texts, number, places
from redteam.core.template import column_key

type _Splitter = Callable[[str], Iterable[str]]

_TELLING_DIGITS = 7
_BY_CHANCE = 0.01
_SHORT = 4
_MANY = 100
_EMAIL = r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+"
_DIGITS = re.compile(r"\d(?:[ ().-]{0,2}\d){6,}")
_NAME = re.compile(r"\b(?=([A-Z][^\W\d]++) ([A-Z][^\W\d]++))")
_PERSONAL = re.compile(
    r"(full|patient|customer|client|user|person)?name|e?mail(address)?|(tele)?phone(number)?|ssn"
)


def named(candidates: Records, synthetic: Records, reference: Records) -> Flags:
    """Whose identifier the synthetic data holds."""
    found = np.zeros(len(candidates), bool)
    for name in candidates.attributes:
        cells, written = candidates.columns[name], synthetic.columns[name]
        counts = Counter(filter(_telling, cells.tolist()))
        found |= places(cells, {cell for cell in written.tolist() if counts[cell] == 1}) >= 0
        for split in (_emails, _long_numbers, _names, _wording) if counts else ():
            found |= _in_part(cells, written, reference.columns[name], split)
    return found


def shared_people(members: Records, outsiders: Records, synthetic: Records) -> str:
    """A column whose people have rows on both sides and are in the output, so that no control shows it."""
    for name in members.attributes:
        own, others, written = (
            {*filter(_telling, side.columns[name].tolist())} for side in (members, outsiders, synthetic)
        )
        if len(own) > _MANY and len(own & others & written) > len(others) / 10 and _is_personal(name, own):
            return name
    return ""


def _is_personal(name: str, values: set[str]) -> bool:
    if _PERSONAL.fullmatch(re.sub(r"[\W_]", "", column_key(name))):
        return True
    return sum(any(_emails(value)) for value in values) > len(values) / 2


def _telling(cell: str) -> bool:
    """Short numbers recur by chance. Account and phone numbers do not."""
    return math.isnan(number(cell)) or len(cell.replace(".", "").lstrip("-0")) >= _TELLING_DIGITS


def _in_part(cells: Texts, written: Texts, reference: Texts, split: _Splitter) -> Flags:
    """Respelt, inside a text, or in several rows. Only where other people's pieces do not turn up too."""
    distinct = {*cells.tolist(), *written.tolist(), *reference.tolist()}
    pieces = {cell: set(split(cell) if _telling(cell) else ()) for cell in distinct}
    others = [pieces[cell] for cell in reference.tolist()]
    known = Counter(piece for own in others for piece in own)
    shown = {piece for cell in set(written.tolist()) for piece in pieces[cell]}
    by_chance = sum(any(known[piece] == 1 for piece in own & shown) for own in others)
    telling = shown - known.keys() if by_chance <= _BY_CHANCE * len(others) else set()
    return np.array([not telling.isdisjoint(pieces[cell]) for cell in cells.tolist()], bool)


def _emails(cell: str) -> Iterable[str]:
    return re.findall(_EMAIL, fold(cell)) if "@" in cell else ()


def _long_numbers(cell: str) -> Iterable[str]:
    return (
        re.sub(r"\D", "", digits) for digits in _DIGITS.findall(cell) if not any(dates(digits.split()[0]))
    )


def _names(cell: str) -> Iterable[str]:
    """Pairs of capitalised words, and a short cell's words; each in any order."""
    words = re.findall(r"\w+", fold(cell))
    groups = [*_NAME.findall(cell), *[words] * (0 < len(words) <= _SHORT)]
    return (" ".join(sorted(map(fold, group))) for group in groups)


def _wording(cell: str) -> Iterable[str]:
    """A longer cell, such as an address, whatever its case and punctuation."""
    words = re.findall(r"\w+", fold(cell))
    return [" ".join(words)] * (len(words) > _SHORT)
