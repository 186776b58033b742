"""The rows of a text file, counted in its bytes: some ten times sooner than a parser could refuse it."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray


class _Quotes:
    def __init__(self) -> None:
        self._open = 0

    def outside(self, chunk: bytes, marks: bytes) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
        """The next chunk as an array, and where either of two marks stands in it outside quotes."""
        data = np.frombuffer(chunk, np.uint8)
        quotes = np.flatnonzero(data == ord('"'))
        places = np.flatnonzero((data == marks[0]) | (data == marks[1]))
        places = places[(np.searchsorted(quotes, places) + self._open) % 2 == 0]
        self._open += len(quotes)
        return data, places


def delimited_rows(chunks: Iterable[bytes]) -> Iterator[int]:
    """After each chunk, the rows so far that hold a letter or a digit, less one for the header."""
    quotes, rows, counted = _Quotes(), -1, False
    for chunk in chunks:
        data, ends = quotes.outside(chunk.replace(b";", b","), b"\r\n")  # Separators sort below digits.
        filled = np.maximum.reduceat(data, np.append(0, ends)) >= ord("0")
        # The first of them goes on from the chunk before.
        rows += int(filled.sum()) - int(counted and filled[0])
        counted = bool(filled[-1]) or (counted and not len(ends))
        yield rows


def json_rows(chunks: Iterable[bytes]) -> Iterator[int]:
    """After each chunk, the outermost objects so far; or while there is only one, those inside it."""
    quotes, depth, outer, inner, escaping = _Quotes(), 0, 0, 0, False
    for chunk in chunks:
        text = b"\\" * escaping + chunk
        if b"\\" in text:
            text = text.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
        escaping = text.endswith(b"\\")
        data, braces = quotes.outside(text, b"{}")
        steps = np.where(data[braces] == ord("{"), 1, -1)
        opened = (depth + steps.cumsum())[steps > 0]
        depth += int(steps.sum())
        outer, inner = outer + int((opened == 1).sum()), inner + int((opened == 2).sum())
        yield outer if outer > 1 else inner
