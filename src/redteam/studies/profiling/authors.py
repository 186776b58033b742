"""The `data` of a profiling scenario: authors, their texts and their labels."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from redteam.core.errors import InputError, Problem
from redteam.core.folding import identity
from redteam.core.keys import digest, identified
from redteam.core.plugins import Setting
from redteam.core.settings import Text
from redteam.core.template import column_key
from redteam.core.text import LONGEST_WRITING, Attribute
from redteam.data.source import SampledSource, drawn, gap, row_limit
from redteam.data.table import Table, as_text
from redteam.profiling.attributes import (
    MOST_VALUES,
    Declarations,
    attribute_of,
    built_in_names,
    declarations,
    is_built_in,
)
from redteam.profiling.matching import Match, category, compare, is_blank
from redteam.studies.profiling.labels import Labels, candidate

_GENERATED = 40


class ProfilingData(SampledSource):
    text: Text = "text"
    """The column of the texts. A cell may hold a list of them."""
    author: Text | None = None
    """The column that joins one author's rows. Unset: `author`, if there is one; else a row is an author."""
    attributes: Declarations | None = None
    """Names of label columns, or each name with {column, about, values, phrase}. Unset: the built-in ones."""
    candidates: Annotated[int, Field(ge=2, le=MOST_VALUES)] = 64
    """The most candidates that a local attacker ranks for a free-text attribute."""


@dataclass
class Author:
    texts: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)


def _problem(message: str, key: str) -> InputError:
    return InputError(Problem(message, ("data", key)))


class Authors:
    def __init__(self, data: ProfilingData, setting: Setting) -> None:
        named = [own.column or name for name, own in declarations(data.attributes or ())]
        wanted = [data.text, data.author or "author", *(named or built_in_names())]
        size = data.cases or _GENERATED
        most = row_limit(data.cases, setting.limit)
        table = data.table(setting.folder, wanted, "fictitious-authors", size, setting.seed, most)
        used = [(data.text, "text"), *((column, "attributes") for column in named)]
        used += [(data.author, "author")] if data.author else []
        if lacks := [Problem(lack, ("data", key)) for name, key in used if (lack := table.missing(name))]:
            raise InputError(*lacks)
        declared = data.attributes or [key for key in table.names if is_built_in(key)]
        if not declared:
            fix = f"name its label columns, or call them {', '.join(built_in_names())}"
            raise _problem(f"the table has no labels; {fix}. `redteam anonymize` needs none", "attributes")
        columns = {
            attribute_of(name, own): column_key(own.column or name) for name, own in declarations(declared)
        }
        self.attributes = tuple(columns)
        everyone = _read(table, column_key(data.text), column_key(data.author or "author"), columns)
        labelled = [author for author in everyone if author.labels and author.texts]
        self.idle = len(everyone) - len(labelled)
        self.labels = {
            one.name: Labels(
                one, (a.labels[one.name] for a in labelled if one.name in a.labels), data.candidates
            )
            for one in self.attributes
        }
        for name, labels in self.labels.items():
            if not any(name in author.labels for author in labelled):
                raise _problem(f"no author has both a text and a label for {name}", "attributes")
            if len(labels.counts) < 2:
                raise _problem(f"every author has the same {name}; list its `values`", "attributes")
        chosen = drawn(labelled, setting.seed, data.cases, setting.limit)
        self.notes = data.drawing(len(chosen), len(labelled), "authors")
        whole, part = ((name for one in side for name in one.labels) for side in (labelled, chosen))
        self.gap = gap(whole, part, "attribute")
        self.scored = dict(identified(chosen, lambda author: author.texts))
        self.fingerprint = digest(
            [(name, author.labels) for name, author in self.scored.items()],
            repr(self.attributes),
            [labels.counts for labels in self.labels.values()],
            data.candidates,
        )


def _read(table: Table, text: str, author: str, columns: dict[Attribute, str]) -> list[Author]:
    authors: dict[object, Author] = {}
    for number, row in enumerate(table.rows, 1):
        own = authors.setdefault(identity(as_text(row.get(author, ""))) or number, Author())
        cells = row[text] if isinstance(row[text], list) else [row[text]]
        own.texts += filter(None, map(as_text, cells))
        for attribute, column in columns.items():
            label = as_text(row[column])
            if is_blank(label) and not (attribute.closed and category(attribute, label)):
                continue
            if candidate(attribute, label) is None:
                # No guess could be right about it, and so the author would look safe.
                known = f"one of {', '.join(attribute.values)}" if attribute.closed else "an age"
                fix = f"correct it, or list the values: `attributes: {{{attribute.name}: {{values: [...]}}}}`"
                raise _problem(f"row {number}: the {attribute.name} {label!r} is not {known}; {fix}", "path")
            if compare(attribute, own.labels.setdefault(attribute.name, label), label) is not Match.RIGHT:
                raise _problem(f"row {number} gives its author another {attribute.name} than before", "path")
    if any(sum(map(len, own.texts)) > LONGEST_WRITING for own in authors.values()):
        raise _problem(
            f"an author's texts are longer than {LONGEST_WRITING:,} characters; sample them", "text"
        )
    return list(authors.values())
