"""Cells that are dates, and the ways in which they are written."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

_MONTHS = "january february march april may june july august september october november december".split()
_DAY, _MONTH = r"(\d\d?)(?:st|nd|rd|th)?", f"({'|'.join(f'{name}|{name[:3]}' for name in _MONTHS)})\\.?"
_WORDED_DATE = re.compile(rf"(?:{_DAY}(?: of)?[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -](\d{{4}})")
_NUMERIC_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{1,4})(?![\d.])")
_DATED = re.compile(rf"{_NUMERIC_DATE.pattern}|(?:[a-z]+, )?(?:{_DAY}(?: of)?[ -]?)?{_MONTH}[ ,-]*\d")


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


def spellings(when: date) -> Iterator[str]:
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(when.day % 10 if when.day // 10 != 1 else 0, "th")
    name = _MONTHS[when.month - 1]
    days = {str(when.day), f"{when.day:02}", f"{when.day}{suffix}"}
    months = {str(when.month), f"{when.month:02}", name, name[:3], name[:4] if when.month == 9 else name}
    forms = ("{0} {1} {2}", "{1} {0} {2}", "{0} of {1} {2}")
    yield str(when)
    yield from (form.format(day, month, when.year) for day in days for month in months for form in forms)
