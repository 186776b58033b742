"""Templates with `{column}` slots. A slot reads one value and runs nothing."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

# Other braces, such as a JSON example's, are plain text.
_NAME = r"""[^\W\d][^{}"':,;=\n]*"""
_SLOT = re.compile(rf"\{{(\{{ *{_NAME}\}})\}}|\{{ *({_NAME})\}}")


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def slots(template: str) -> list[str]:
    return list(dict.fromkeys(column_key(name) for _, name in _SLOT.findall(template) if name))


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill each slot from `values`, keyed by `column_key`. `{{name}}` gives `{name}`."""
    return _SLOT.sub(lambda slot: slot[1] or values[column_key(slot[2])], template)


def literal(text: str) -> str:
    """A template that fills to `text`."""
    return _SLOT.sub(lambda slot: f"{{{slot[0]}}}", text)


def filled_in_part(template: str, values: Mapping[str, str]) -> str:
    """A template in which only the slots that `values` lacks are left."""

    def replaced(slot: re.Match[str]) -> str:
        return literal(values[key]) if slot[2] and (key := column_key(slot[2])) in values else slot[0]

    return _SLOT.sub(replaced, template)
