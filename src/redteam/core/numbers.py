"""Cells that are numbers, and the other ways in which a reply may write a cell."""

import re
from collections.abc import Iterable
from decimal import Decimal

from redteam.core.dates import dates, spellings

_AMOUNT = re.compile(r"[$€£¥]? ?(-?(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.\d+)?) ?[$€£%]?")
CURRENCY_CODES = "eur|usd|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|czk|brl|mxn|kr|rs|zł|₹"
_CURRENCY = re.compile(rf"^(?:(?:{CURRENCY_CODES})[. ]+|₹)| ?(?:{CURRENCY_CODES})\.?$")
_GROUPED = re.compile(r"(?<![\d.,'])\d{1,3}(?:[,.' ]\d{3})++(?!\d)")
_OTHER_MARKS = str.maketrans(",.", ".,")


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


def without_thousands(text: str) -> str:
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
    return sorted({spelling for when in dates(value) for spelling in spellings(when)})
