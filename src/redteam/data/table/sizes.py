"""How large a table may be. A file is measured before it is parsed, so that a refusal is quick."""

from collections.abc import Iterable

from redteam.core.errors import InputError
from redteam.data.files import SAMPLE, too_large

MOST_ROWS = 20_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 100_000_000
LONGEST_ROW = 2**24
LONG_ROW = f"a row is {too_large(LONGEST_ROW, 'check that the file is a table')}"
_BETWEEN_CELLS = b",;\t\n\r{"
_OTHERS = bytes(set(range(256)) - set(_BETWEEN_CELLS))


def check_size(rows: int = 0, columns: int = 0, cells: int = 0, most_rows: int = MOST_ROWS) -> None:
    for what, count, most in [
        ("rows", rows, most_rows),
        ("columns", columns, MOST_COLUMNS),
        ("cells", cells, MOST_CELLS),
    ]:
        if count > most:
            raise InputError(
                f"more than {most:,} {what}; {'keep those in use' if what == 'columns' else SAMPLE}"
            )


def measure(chunks: Iterable[bytes], between_rows: bytes) -> None:
    """Count the bytes that can part rows and cells. Those inside a quoted text count too."""
    rows = cells = stretch = 0
    for chunk in chunks:
        marks = chunk.translate(None, _OTHERS)
        rows += max(map(marks.count, between_rows))
        cells += len(marks)
        check_size(rows - 1, cells=cells - rows)
        last = max(map(chunk.rfind, between_rows))
        if (stretch := len(chunk) - last - 1 + stretch * (last < 0)) > LONGEST_ROW:
            raise InputError(LONG_ROW)
