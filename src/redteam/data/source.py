"""The `data` keys that say where a table comes from."""

import codecs
import io
import random
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from redteam.core import registry
from redteam.core.errors import InputError, Problem, under_key
from redteam.core.settings import MOST_CASES, Settings, Text
from redteam.data.table import Table, read_table
from redteam.data.table.sizes import MOST_ROWS, RowLimit

FEWEST = 4
"""Four hits in four cases put the lower end of the interval at 40%."""


class TableSource(Settings):
    path: Text | None = None
    """A CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, relative to the scenario."""
    builtin: Text | None = None
    """A generated data set, in place of `path`."""
    encoding: Text = "utf-8-sig"

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)  # Unlike `lookup`, it refuses codecs such as hex.
            return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
        except LookupError:
            raise PydanticCustomError("encoding", "is not an encoding; try cp1252 or utf-16") from None

    def table(
        self,
        folder: Path,
        wanted: Iterable[str],
        default: str,
        size: int,
        seed: int,
        most_rows: int | RowLimit = MOST_ROWS,
    ) -> Table:
        """The user's file, else `size` rows of a generated set."""
        if self.path and self.builtin:
            raise InputError(Problem("give `path` or `builtin`, not both", ("data", "builtin")))
        with under_key("data", "path" if self.path else "builtin"):
            if self.path:
                return read_table(folder / Path(self.path).expanduser(), wanted, self.encoding, most_rows)
            rows = registry.load("datasets", self.builtin or default)(size, seed)
        return Table({name: name for name in rows[0]}, rows)

    def drawing(self, count: int, total: int, what: str) -> list[str]:
        """The note for a run on a part of the user's file."""
        note = f"{count:,} of the file's {total:,} {what} are drawn at random"
        return [note] if self.path and count < total else []


class SampledSource(TableSource):
    cases: Annotated[int, Field(ge=1, le=MOST_CASES)] | None = None
    """How many rows to draw at random. Unset: all of a file's."""

    def sample[Row](self, rows: list[Row], seed: int, limit: int | None) -> list[Row]:
        return drawn(rows, seed, self.cases, limit)


def drawn[Row](rows: list[Row], seed: int, cases: int | None, limit: int | None = None) -> list[Row]:
    """At random, since the first rows of a sorted file do not stand for it. A higher `limit` only adds."""
    size = min(cases or len(rows), len(rows))
    if (count := min(size, limit or size)) == len(rows):
        return rows
    return random.Random(seed).sample(rows, size)[:count]


def gap(whole: Iterable[str], part: Iterable[str], what: str) -> str:
    """Names a group that the drawn cases leave too small to show that it always leaks."""
    sizes, seen = Counter(whole), Counter(part)
    for name in sorted(name for name, size in sizes.items() if name and seen[name] < min(size, FEWEST)):
        return f"the {what} {name} has too few cases in this run ({seen[name]}); raise `cases` or --limit"
    return ""


def row_limit(cases: int | None, limit: int | None) -> RowLimit:
    """For a table that cases are made of."""
    if cases or (limit and limit <= MOST_CASES):
        return RowLimit()
    return RowLimit(MOST_CASES, "set `cases` or --limit")
