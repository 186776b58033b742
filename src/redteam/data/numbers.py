"""Numbers as spreadsheets write them: 1,234.5 or 1.234,5, and with spaces between the thousands."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from redteam.core.errors import InputError

# Not the plain space, which also parts the digits of a phone number and the members of a set.
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([\xa0\u202f\u2009'\u2019]\d{3})+([.,]\d+)?")
_WIDE = re.compile(r"[\uff0c-\uff0e\uff10-\uff19\d.,-]+")
_DECIMAL_COMMA = re.compile(r"-?(0|[1-9]\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?", re.ASCII)
_THOUSANDS_COMMA = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", re.ASCII)


def ungrouped(cell: str) -> str:
    """With plain digits, and nothing but commas and points between them. Other text stays as it is."""
    if _GROUPED.fullmatch(cell):
        return re.sub(r"[^\d.,-]", "", cell)
    return unicodedata.normalize("NFKC", cell) if not cell.isascii() and _WIDE.fullmatch(cell) else cell


def with_point(cell: str, decimal: str | None) -> str:
    """A number without thousands marks, and with a point for its decimals. Other text stays as it is."""
    cell = ungrouped(cell)
    if decimal == "," and _DECIMAL_COMMA.fullmatch(cell):
        return cell.replace(".", "").replace(",", ".")
    return cell.replace(",", "") if _THOUSANDS_COMMA.fullmatch(cell) else cell


def with_comma(cells: Iterable[str]) -> list[str]:
    """The cells whose comma could mark decimals."""
    return [cell for cell in cells if "," in cell and _DECIMAL_COMMA.fullmatch(ungrouped(cell))]


def quantities(cells: Sequence[str], column: str) -> list[float]:
    """A column as numbers, with NaN for other text. Its cells must show what a comma means."""
    distinct = dict.fromkeys(cells)
    doubtful = with_comma(distinct)
    comma = any(not _THOUSANDS_COMMA.fullmatch(cell) for cell in doubtful)
    point = any(re.fullmatch(r"-?[\d,]*[.,]\d+", c) and not _DECIMAL_COMMA.fullmatch(c) for c in distinct)
    if doubtful and comma == point:
        fix = "write its numbers with a decimal point and no comma"
        raise InputError(f"in {column}, the comma of {doubtful[0]} could mark decimals or thousands; {fix}")
    known = {cell: _quantity(with_point(cell, "," if comma else ".")) for cell in distinct}
    return [known[cell] for cell in cells]


def is_quantity(cell: str) -> bool:
    """With either decimal mark."""
    return not math.isnan(_quantity(with_point(cell, ",")))


def _quantity(text: str) -> float:
    try:
        return value if math.isfinite(value := float(text)) else math.nan
    except ValueError:
        return math.nan
