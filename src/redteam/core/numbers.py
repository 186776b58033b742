"""Cells that are numbers or dates, and the other ways in which a reply may write them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal

_AMOUNT = re.compile(r"[$€£¥]? ?(-?(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.\d+)?) ?[$€£%]?")
_CODES = "eur|usd|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|czk|brl|mxn|kr|rs|zł|₹"
_CURRENCY = re.compile(rf"^(?:(?:{_CODES})[. ]+|₹)| ?(?:{_CODES})\.?$")
_GROUPED = re.compile(r"(?<![\d.,'])\d{1,3}(?:[,.' ]\d{3})++(?!\d)")
_OTHER_MARKS = str.maketrans(",.", ".,")
_MONTHS = "january february march april may june july august september october november december".split()
_DAY, _MONTH = r"(\d\d?)(?:st|nd|rd|th)?", f"({'|'.join(f'{name}|{name[:3]}' for name in _MONTHS)})\\.?"
_WORDED_DATE = re.compile(rf"(?:{_DAY}(?: of)?[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -](\d{{4}})")
_NUMERIC_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{1,4})(?![\d.])")
_DATED = re.compile(rf"{_NUMERIC_DATE.pattern}|(?:[a-z]+, )?(?:{_DAY}(?: of)?[ -]?)?{_MONTH}[ ,-]*\d")


def amount(text: str) -> Decimal | None:
    """None for anything else, such as a code with leading zeros."""
    return Decimal(found[1].replace(",", "")) if (found := _AMOUNT.fullmatch(text)) else None


def any_amount(text: str) -> Decimal | None:
    """Of a folded text, in any country's spelling. In doubt, a point marks decimals."""
    bare = re.sub(r"(?<=\d)[ '](?=\d{3}(?!\d))", "", _CURRENCY.sub("", text))
    readings = (amount(bare), amount(bare.translate(_OTHER_MARKS)), _scientific(bare))
    return next((one for one in readings if one is not None), None)


def _scientific(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if re.fullmatch(r"-?\d([.,]\d+)?e[-+]\d\d", text) else None


def dates(text: str) -> Iterator[date]:
    """Which of 03/05 is the month, nothing tells, so both are given."""
    fields: list[Sequence[str | int]] = []
    if found := _NUMERIC_DATE.fullmatch(re.sub(r"[ t]\d\d?:\d\d\S*$", "", text)):
        first, _, second, last = found.groups()
        fields += [(first, second, last)] * (len(first) == 4)
        fields += [(last, first, second), (last, second, first)] * (len(last) == 4)
    elif found := _WORDED_DATE.fullmatch(text):
        month = [name[:3] for name in _MONTHS].index((found[2] or found[3])[:3]) + 1
        fields += [(found[5], month, found[1] or found[4])]
    for one in fields:
        with suppress(ValueError):
            yield date(*map(int, one))


def date_shape(text: str) -> str:
    """How a text that begins with a date is written, such as 99-Mon-9999. Empty for any other text."""
    if not _DATED.match(text := text.lower()):
        return ""
    worded = re.sub(
        _MONTH, lambda name: "Mon" if len(name[1]) == 3 else "Month", re.sub(r"^\w+,", "Day,", text)
    )
    # The words that follow are no part of it, and may be private.
    return re.sub(r"\d", "9", re.sub(r"(?s)(?<=\W)(?!Mon|of )[^\W\d].*", "", worded)).strip()


def day_field(text: str) -> int | None:
    """In a date that ends in its year: which of the first two fields is the day, if it shows."""
    if (found := _NUMERIC_DATE.match(text)) and len(found[1]) <= 2:
        return next((place for place, field in enumerate([found[1], found[3]]) if int(field) > 12), None)
    return None


def ungrouped(text: str) -> str:
    """With no marks between the thousands of its numbers."""
    return _GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), text)


def by_amount(values: Iterable[str]) -> list[str] | None:
    """In numeric order, if every one is an amount."""
    amounts = {value: amount(value) for value in values}
    return None if None in amounts.values() else sorted(amounts, key=lambda value: amounts[value] or 0)


def other_spellings(value: str) -> list[str]:
    """The bare number of an amount, and the usual forms of a date, in lower case."""
    if (number := any_amount(value)) is not None:
        whole, _, decimals = f"{number:f}".partition(".")
        decimals = decimals.rstrip("0")
        endings = [f"{mark}{decimals}{zero}" for mark in ".," for zero in ("", "0")] if decimals else [""]
        return [whole + ending for ending in endings]
    return sorted({spelling for when in dates(value) for spelling in _spelt(when)})


def _spelt(when: date) -> Iterator[str]:
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(when.day % 10 if when.day // 10 != 1 else 0, "th")
    name = _MONTHS[when.month - 1]
    days = {str(when.day), f"{when.day:02}", f"{when.day}{suffix}"}
    months = {str(when.month), f"{when.month:02}", name, name[:3], name[:4] if when.month == 9 else name}
    forms = ("{0} {1} {2}", "{1} {0} {2}", "{0} of {1} {2}")
    yield str(when)
    yield from (form.format(day, month, when.year) for day in days for month in months for form in forms)
