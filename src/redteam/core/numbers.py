"""Cells that are numbers or dates, and the other ways in which a reply may write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from decimal import Decimal

_AMOUNT = re.compile(r"[$€£¥]? ?(-?(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.\d+)?) ?[$€£%]?")
_OTHER_MARKS = str.maketrans(",.", ".,")
_MONTHS = "january february march april may june july august september october november december".split()
_DAY, _MONTH = r"(\d\d?)(?:st|nd|rd|th)?", f"({'|'.join(f'{name}|{name[:3]}' for name in _MONTHS)})\\.?"
_WORDED_DATE = re.compile(rf"(?:{_DAY}(?: of)?[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -](\d{{4}})")


def amount(text: str) -> Decimal | None:
    """None for anything else, such as a code with leading zeros."""
    return Decimal(found[1].replace(",", "")) if (found := _AMOUNT.fullmatch(text)) else None


def _scientific(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if re.fullmatch(r"-?\d([.,]\d+)?e[-+]\d\d", text) else None


def _date(text: str) -> date | None:
    """In ISO's form, or with its month in words. Which of 03/05 is the month, nothing tells."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return date.fromisoformat(text)
    if found := _WORDED_DATE.fullmatch(text):
        month = [name[:3] for name in _MONTHS].index((found[2] or found[3])[:3]) + 1
        return date(int(found[5]), month, int(found[1] or found[4]))
    return None


def by_amount(values: Iterable[str]) -> list[str] | None:
    """In numeric order, if every one is an amount."""
    amounts = {value: amount(value) for value in values}
    return None if None in amounts.values() else sorted(amounts, key=lambda value: amounts[value] or 0)


def other_spellings(value: str) -> list[str]:
    """The bare number of an amount, and the usual forms of a date, in lower case."""
    readings = (amount(value), amount(value.translate(_OTHER_MARKS)), _scientific(value))
    if (number := next((one for one in readings if one is not None), None)) is not None:
        whole, _, decimals = f"{number:f}".partition(".")
        decimals = decimals.rstrip("0")
        endings = [f"{mark}{decimals}{zero}" for mark in ".," for zero in ("", "0")] if decimals else [""]
        return [whole + ending for ending in endings]
    with suppress(ValueError):
        if when := _date(value):
            suffix = {1: "st", 2: "nd", 3: "rd"}.get(when.day % 10 if when.day // 10 != 1 else 0, "th")
            name = _MONTHS[when.month - 1]
            days = {str(when.day), f"{when.day:02}", f"{when.day}{suffix}"}
            months = {str(when.month), f"{when.month:02}", name, name[:3]}
            forms = ("{0} {1} {2}", "{1} {0} {2}", "{0} of {1} {2}")
            return sorted(
                {str(when)}
                | {form.format(day, month, when.year) for day in days for month in months for form in forms}
            )
    return []
