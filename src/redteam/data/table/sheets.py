"""A workbook's sheets, unpacked by a child process, since calamine aborts when memory runs out.

The child runs this file as a script, which therefore imports nothing of the package at its top.
"""

import copyreg
import io
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched, chain, groupby
from operator import itemgetter
from typing import IO, Any, cast

type Row = tuple[int, list[Any]]

_CELLS_AT_ONCE = 2**16


def sheets(workbook: bytes) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each sheet's name, and its rows that hold a value, under the spreadsheet's own numbers."""
    for name, batches in groupby(_received(workbook), itemgetter(0)):
        yield name, chain.from_iterable(map(itemgetter(1), batches))


def _received(workbook: bytes) -> Iterator[tuple[str, tuple[Row, ...]]]:
    from redteam.core.errors import RedteamError, quoting

    pipes: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
    }
    with subprocess.Popen([sys.executable, "-P", __file__], **pipes) as child:
        try:
            source, answer = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)
            with suppress(BrokenPipeError), source:
                source.write(workbook)
            # What is unpickled is `_send`'s own, and never the user's file.
            while message := pickle.load(answer):
                if isinstance(message[1], str):
                    raise RedteamError(quoting(*message))
                yield message
        except EOFError, pickle.UnpicklingError:
            raise MemoryError from None
        finally:
            child.kill()


def _unpacked(workbook: bytes) -> Iterator[tuple[str, tuple[Row, ...]]]:
    from python_calamine import CalamineWorkbook, CellError

    copyreg.dispatch_table[CellError] = lambda error: (str, (str(error),))  # It is sent as its text.
    book = CalamineWorkbook.from_filelike(io.BytesIO(workbook))
    for name in book.sheet_names:
        if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height:
            # Empty rows above the first value are given too.
            rows: Iterator[Any] = enumerate(sheet.iter_rows(preserve_errors=True), 1)
            filled = ((number, row) for number, row in rows if row.count("") < len(row))
            for batch in batched(filled, _CELLS_AT_ONCE // sheet.width + 1, strict=False):
                yield name, batch


def _send(out: IO[bytes]) -> None:
    """Batches, then None or an error's type and text. It breaks off only for want of memory."""
    try:
        for message in _unpacked(sys.stdin.buffer.read()):
            pickle.dump(message, out)
    except MemoryError:
        raise
    except BaseException as error:  # A panic in Rust is no `Exception`.
        pickle.dump((type(error).__name__, str(error)), out)
    else:
        pickle.dump(None, out)


if __name__ == "__main__":
    _send(sys.stdout.buffer)
