"""How large a table may be. A file is measured before it is parsed, so that a refusal is quick."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from redteam.core.errors import InputError
from redteam.data.files import SAMPLE, too_large

MOST_ROWS = 20_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 100_000_000
LONGEST_ROW = 2**24
LONG_ROW = f"a row is {too_large(LONGEST_ROW, 'check that the file is a table')}"
_BETWEEN_CELLS = b",;\t\n\r{"
_OTHERS = bytes(set(range(256)) - set(_BETWEEN_CELLS))


@dataclass(frozen=True)
class RowLimit:
    """A caller's own, below that of every table."""

    most: int = MOST_ROWS
    fix: str = SAMPLE
    unless: frozenset[str] = frozenset()
    """The keys of columns that lift it."""

    def check(self, rows: int, keys: Collection[str] | None) -> None:
        """`keys` is None while more columns may come."""
        if rows > self.most and not (self.unless and (keys is None or self.unless.intersection(keys))):
            raise InputError(f"more than {self.most:,} rows; {self.fix}")


def check_size(rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    for what, count, most in [
        ("rows", rows, MOST_ROWS),
        ("columns", columns, MOST_COLUMNS),
        ("cells", cells, MOST_CELLS),
    ]:
        if count > most:
            raise InputError(
                f"more than {most:,} {what}; {'keep those in use' if what == 'columns' else SAMPLE}"
            )


def measure(chunks: Iterable[bytes], between_rows: bytes) -> int:
    """Count the bytes that can part rows and cells, also inside a quoted text. Returns those of rows."""
    rows = cells = stretch = 0
    for chunk in chunks:
        marks = chunk.translate(None, _OTHERS)
        rows += max(map(marks.count, between_rows))
        cells += len(marks)
        check_size(rows - 1, cells=cells - rows)
        last = max(map(chunk.rfind, between_rows))
        if (stretch := len(chunk) - last - 1 + stretch * (last < 0)) > LONGEST_ROW:
            raise InputError(LONG_ROW)
    return rows
