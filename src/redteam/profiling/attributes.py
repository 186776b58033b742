"""The built-in attributes, and those that a scenario declares."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated

from pydantic import Field

from redteam.core.registry import bundled_yaml
from redteam.core.settings import Settings, Text
from redteam.core.template import column_key
from redteam.core.text import Attribute
from redteam.profiling.matching import category
from redteam.profiling.names import jobs, places

MOST_VALUES = 256


class Declared(Settings):
    column: Text | None = None
    """The column of its labels. Unset: the attribute's name."""
    about: Text | None = None
    """What it is, as in `favourite sport`. Unset: the attribute's name."""
    values: Annotated[list[Text], Field(min_length=2, max_length=MOST_VALUES)] | None = None
    """All of its values. Unset: free text."""
    phrase: Annotated[str, Field(pattern=r"^[^{}]+ \{\}$")] | None = None
    """Completes "The author probably ..." and ends in {}, as in `plays {}`."""


type Declarations = list[Text] | dict[Text, Declared | None]


@cache
def _built_in() -> dict[str, Attribute]:
    """Under each of their names."""
    found: dict[str, Attribute] = {}
    for name, entry in bundled_yaml("attacks/profiling/attributes.yaml").items():
        kind, categories = entry.get("kind", "choice"), entry.get("categories", {})
        attribute = Attribute(
            name,
            entry["about"],
            entry["phrase"],
            kind,
            {"place": places().usual, "job": jobs().usual}.get(kind) or tuple(categories),
            {value: own["words"] for value, own in categories.items() if "words" in own},
            {value: own["pattern"] for value, own in categories.items() if "pattern" in own},
            closed=kind in {"choice", "income"},
        )
        found |= dict.fromkeys([name, *entry.get("aliases", ())], attribute)
    return found


def built_in_names() -> list[str]:
    return list(dict.fromkeys(attribute.name for attribute in _built_in().values()))


def is_built_in(name: str) -> bool:
    return column_key(name) in _built_in()


def declarations(written: Sequence[str] | Mapping[str, Declared | None]) -> Iterator[tuple[str, Declared]]:
    for name in dict.fromkeys(written):
        yield name, (written[name] if isinstance(written, Mapping) else None) or Declared()


def attribute_of(name: str, declared: Declared) -> Attribute:
    """A built-in name keeps its wording and its matching, unless the declaration gives others."""
    about = declared.about or name.replace("_", " ")
    base = _built_in().get(column_key(name)) or Attribute(name, about, f"has this {about}: {{}}")
    base = replace(base, name=name, about=declared.about or base.about, phrase=declared.phrase or base.phrase)
    if declared.values is None:
        return base
    values = tuple(dict.fromkeys(declared.values))
    # The user's "f" is still worded as "woman".
    known = {value: category(base, value) for value in values if base.patterns}
    words = {value: base.words.get(own, own) for value, own in known.items() if own}
    kind = base.kind if base.kind in {"age", "place", "job"} else "choice"
    return replace(base, kind=kind, values=values, words=words, patterns={}, closed=True)


def statement(attribute: Attribute, value: str) -> tuple[str, str]:
    """The phrase up to the value, and the words for it: ("works as an", " architect")."""
    words = attribute.words.get(value, value)
    if attribute.kind == "place":
        words = words.partition(",")[0]
        words = words.title() if words.islower() else words
    elif attribute.kind == "age" and value not in attribute.words:
        words += " years old"
    lead = attribute.phrase.removesuffix(" {}")
    return lead + "n" * (lead.endswith(" a") and words[:1].lower() in "aeiou"), f" {words}"
