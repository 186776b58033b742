"""A cell as text, whatever its format stored; and that text as a list."""

import ast
import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from redteam.core.errors import InputError

DEEPEST = 32
TOO_DEEP = f"a value is nested more than {DEEPEST} deep"
ERROR_VALUES = frozenset(
    "#DIV/0! #N/A #NAME? #NULL! #NUM! #REF! #VALUE! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY!"
    " #UNKNOWN! #GETTING_DATA #PYTHON! #ERROR!".split()
)
_INVISIBLE = "\0\ufeff\u200b"
"""Left at the ends of cells by fixed-width exports, joined files and web pages."""
_ADJACENT = re.compile(r"""(?<!\\)(['"])\s+(['"])""")


@dataclass(frozen=True, slots=True)
class FailedFormula:
    """A spreadsheet's error value. It is refused once it is read, so one in an unused column does no harm."""

    place: str
    value: str


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, FailedFormula):
        raise InputError(f"{cell.place} holds the error {cell.value}; correct its formula, or empty the cell")
    return json.dumps(cell, ensure_ascii=False)


def cleaned(value: Any, depth: int = 0) -> Any:
    match value:
        case str():
            return value.strip().strip(_INVISIBLE).strip()
        case None:
            return ""
        case float():
            return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
        case bool():
            return str(value).lower()
        case datetime() if value.time() == time():
            return str(value.date())
        case bytes():
            return cleaned(value.decode(errors="backslashreplace"))
        case list() | dict() if depth == DEEPEST:
            raise InputError(TOO_DEEP)
        case list():
            return [cleaned(item, depth + 1) for item in value]
        case dict():
            return {key: cleaned(item, depth + 1) for key, item in value.items()}
    return str(value)


def cleaned_all(values: Sequence[Any]) -> list[Any]:
    """A stretch of a column at once, which is several times quicker. A text that recurs is held once."""
    try:
        joined = "".join(values)
    except TypeError:
        return list(map(cleaned, values))
    cells = list(map(cleaned if any(mark in joined for mark in _INVISIBLE) else str.strip, values))
    return list(map(dict[str, str]().setdefault, cells, cells, strict=True))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise InputError("an object has two fields of one name; rename one")
    return found


JSON = json.JSONDecoder(parse_float=str, parse_int=str, object_pairs_hook=_object)
"""Numbers keep their digits."""


def inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+\-@]", cell) else cell


def parsed_list(text: str) -> list[Any] | None:
    """A list as JSON or pandas write it."""
    if text.startswith("[") and text.endswith("]"):
        # numpy prints an array without commas, and Python would read its items as one string.
        for parse in (JSON.decode, lambda text: ast.literal_eval(_ADJACENT.sub(r"\1,\2", text))):
            with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError, InputError):
                return list(map(cleaned, parse(text)))
    return None


def as_list(cell: Any) -> list[str]:
    """A nested list; or in a flat file a `parsed_list`, or items with | between them."""
    if isinstance(cell, str) and (listed := parsed_list(cell)) is not None:
        return list(map(as_text, listed))
    items = cell if isinstance(cell, list) else as_text(cell).split("|") if cell else []
    return [as_text(item).strip() for item in items]
