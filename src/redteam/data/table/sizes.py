"""How large a table may be. A file is measured before it is parsed, so that a refusal is quick."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from redteam.core.errors import InputError
from redteam.data.files import SAMPLE, too_large

MOST_ROWS = 20_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 100_000_000
LONGEST_ROW = 2**24
LONG_ROW = f"a row is {too_large(LONGEST_ROW, 'check that the file is a table')}"
_BETWEEN_CELLS = b",;\t\n\r{"


@dataclass(frozen=True)
class RowLimit:
    """A caller's own, below that of every table."""

    most: int = MOST_ROWS
    fix: str = SAMPLE

    def check(self, rows: int) -> None:
        if rows > self.most:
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


def measure(chunks: Iterable[bytes], between_rows: bytes) -> Iterator[bytes]:
    """Count the bytes that can part rows and cells, also inside a quoted text, and pass each chunk on."""
    rows = cells = stretch = 0
    for chunk in chunks:
        data = np.frombuffer(chunk, np.uint8)
        marks = {mark: int(np.count_nonzero(data == mark)) for mark in _BETWEEN_CELLS if mark in chunk}
        rows += max(marks.get(mark, 0) for mark in between_rows)
        cells += sum(marks.values())
        check_size(rows - 1, cells=cells - rows)
        last = max(map(chunk.rfind, between_rows))
        if (stretch := len(chunk) - last - 1 + stretch * (last < 0)) > LONGEST_ROW:
            raise InputError(LONG_ROW)
        yield chunk
