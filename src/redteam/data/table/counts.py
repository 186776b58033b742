"""The rows of a text file, counted in its bytes, so that one with too many is refused unparsed."""

import codecs
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

_QUOTE = ord('"')
_BEFORE_A_CELL = list(b',\t\r\n"')


def _outside(
    data: NDArray[np.uint8], marks: bytes, quotes: NDArray[np.intp], before: int
) -> NDArray[np.intp]:
    """Where either of two marks stands outside quotes, of which so many came `before` the data."""
    places = np.flatnonzero((data == marks[0]) | (data == marks[1]))
    return places[(np.searchsorted(quotes, places) + before) % 2 == 0]


def delimited_rows(chunks: Iterable[bytes]) -> Iterator[int]:
    """After each chunk, the rows so far that hold a letter or a digit, less one for the header.

    It ends at a quote in the middle of a cell, such as an inch sign, which only the parser can place.
    """
    rows, counted, before, last = -1, False, 0, b"\n"
    for chunk in chunks:
        # Every separator then sorts below the digits.
        text = last + chunk.removeprefix(codecs.BOM_UTF8).replace(b";", b",")
        previous, last = np.frombuffer(text, np.uint8), text[-1:]
        quotes = np.flatnonzero((data := previous[1:]) == _QUOTE)
        if not len(data) or not np.isin(previous[quotes[before % 2 :: 2]], _BEFORE_A_CELL).all():
            return
        ends, before = _outside(data, b"\r\n", quotes, before), before + len(quotes)
        filled = np.maximum.reduceat(data, np.append(0, ends)) >= ord("0")
        # The first of them goes on from the chunk before.
        rows += int(filled.sum()) - int(counted and filled[0])
        counted = bool(filled[-1]) or (counted and not len(ends))
        yield rows


def json_rows(chunks: Iterable[bytes]) -> Iterator[int]:
    """After each chunk, the outermost objects so far; or while there is only one, those inside it."""
    before, depth, outer, inner, escaping = 0, 0, 0, 0, False
    for chunk in chunks:
        text = b"\\" * escaping + chunk
        if b"\\" in text:
            text = text.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
        escaping = text.endswith(b"\\")
        quotes = np.flatnonzero((data := np.frombuffer(text, np.uint8)) == _QUOTE)
        braces, before = _outside(data, b"{}", quotes, before), before + len(quotes)
        steps = np.where(data[braces] == ord("{"), 1, -1)
        opened = (depth + steps.cumsum())[steps > 0]
        depth += int(steps.sum())
        outer, inner = outer + int((opened == 1).sum()), inner + int((opened == 2).sum())
        yield outer if outer > 1 else inner
