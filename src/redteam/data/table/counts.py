"""The rows of a text file, counted in its bytes, so that one with too many is refused unparsed."""

import codecs
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

type Bytes = NDArray[np.uint8]
type Places = NDArray[np.intp]

_QUOTE, _BACKSLASH = b'"\\'
_BEFORE_A_CELL = np.isin(np.arange(256), list(b',\t\r\n"'))


def _find(marks: bytes, text: bytes) -> tuple[Places, Bytes]:
    """Where any of the marks stands, and which. All further work is on these few."""
    data = np.frombuffer(text, np.uint8)
    found = data == marks[0]
    for mark in marks[1:]:
        if mark in text:
            found |= data == mark
    return (places := found.nonzero()[0]), data[places]


def _inside(is_quote: NDArray[np.bool], inside: bool) -> NDArray[np.bool]:
    """Whether a quote is open before the first mark, and after each."""
    return np.logical_xor.accumulate(np.concatenate([[inside], is_quote]))


def delimited_rows(chunks: Iterable[bytes]) -> Iterator[int]:
    """After each chunk, the rows so far that hold a letter or a digit, less one for the header.

    It ends at a quote in the middle of a cell, such as an inch sign, which only the parser can place.
    """
    rows, counted, inside, last = -1, False, False, ord("\n")
    for chunk in chunks:
        # Every separator then sorts below the digits.
        text = chunk.removeprefix(codecs.BOM_UTF8).replace(b";", b",")
        data, (places, marks) = np.frombuffer(text, np.uint8), _find(b'\n\r"', text)
        quoted = _inside(is_quote := marks == _QUOTE, inside)
        opening = places[is_quote & quoted[1:]]
        if not text or not _BEFORE_A_CELL[np.where(opening, data[opening - 1], last)].all():
            return
        ends, inside, last = places[~(is_quote | quoted[1:])], quoted[-1], text[-1]
        filled = np.maximum.reduceat(data, np.concatenate([[0], ends])) >= ord("0")
        # The first of them goes on from the chunk before.
        rows += int(np.count_nonzero(filled)) - int(counted and filled[0])
        counted = bool(filled[-1]) or (counted and not len(ends))
        yield rows


def _escaping(backslashes: Places) -> Places:
    """The first of each run of them, its third, and so on."""
    starts = np.maximum.accumulate(backslashes * (np.diff(backslashes, prepend=-2) > 1))
    return backslashes[(backslashes - starts) & 1 == 0]


def json_rows(chunks: Iterable[bytes]) -> Iterator[int]:
    """After each chunk, the outermost objects so far; or while there is only one, those inside it."""
    inside, depth, outer, inner, is_escaped = False, 0, 0, 0, False
    for chunk in chunks:
        places, marks = _find(b'"{}\\', text := chunk[is_escaped:])
        is_escaped = False
        if _BACKSLASH in text:
            escaped = _escaping(places[marks == _BACKSLASH]) + 1
            nearest = places.searchsorted(escaped).clip(max=len(places) - 1)
            marks[nearest[places[nearest] == escaped]] = _BACKSLASH
            is_escaped = int(escaped[-1]) == len(text)
        quoted = _inside(marks == _QUOTE, inside)
        braces, inside = marks[(marks > _BACKSLASH) & ~quoted[1:]], quoted[-1]
        # A brace's code is 123 or 125.
        steps = 124 - braces.astype(np.intp)
        opened = (depth + steps.cumsum())[steps > 0]
        depth += int(steps.sum())
        outer, inner = outer + int(np.count_nonzero(opened == 1)), inner + int(np.count_nonzero(opened == 2))
        yield outer if outer > 1 else inner
