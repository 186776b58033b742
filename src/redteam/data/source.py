"""The `data` keys that say where a table comes from."""

import codecs
import io
import random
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

_FEWER = "set `cases` or --limit"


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


class SampledSource(TableSource):
    cases: Annotated[int, Field(ge=1, le=MOST_CASES)] | None = None
    """How many rows to draw at random. Unset: all of a file's."""

    def sample[Row](self, rows: list[Row], seed: int, limit: int | None) -> list[Row]:
        if self.cases and self.cases < len(rows):
            rows = random.Random(seed).sample(rows, self.cases)
        return rows[: case_count(len(rows), limit)]


def row_limit(cases: int | None, limit: int | None, *unless: str) -> RowLimit:
    """For a table in which each row is a case, unless it has one of these columns."""
    if cases or (limit and limit <= MOST_CASES):
        return RowLimit()
    return RowLimit(MOST_CASES, _FEWER, frozenset(unless))


def case_count(wanted: int, limit: int | None) -> int:
    if (count := min(wanted, limit or wanted)) > MOST_CASES:
        raise InputError(Problem(f"more than {MOST_CASES:,} rows; {_FEWER}", ("data", "path")))
    return count
