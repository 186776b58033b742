"""The texts of a user's file, and that file again with other texts in their places."""

import gzip
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redteam.core.errors import InputError
from redteam.core.folding import identity
from redteam.core.template import column_key
from redteam.core.text import LONGEST_WRITING
from redteam.data.copies import Cell, Change, beside_the_rows, changed_copy, recoded
from redteam.data.files import chunks, decoded, is_zipped
from redteam.data.table import as_text, read_table, suffix_of
from redteam.profiling.parts import in_place_of, passages

LARGEST_FILE = 50 * 2**20
MOST_TEXTS = 100_000
_MOST_ROWS = 500_000
"""More than the texts, since a row may have none."""
_PLAIN = {".txt", ".text", ".md", ".rst", ""}
_PARAGRAPH = 2000
_OPTION = "give --encoding"


@dataclass(frozen=True, slots=True)
class Item:
    place: str
    """Such as "line 12"."""
    author: object
    text: str


@dataclass(frozen=True)
class Original:
    items: list[Item]
    copy: Callable[[Sequence[str]], bytes]
    """The file with a new text for each item."""
    notes: list[str]


def read(path: Path, column: str | None, author: str | None, encoding: str) -> Original:
    data, zipped = _bytes(path), is_zipped(path)
    if column is None and suffix_of(path.name) in _PLAIN:
        if author:
            raise InputError("--author is for a table; name its --column too")
        original = _plain(path, data, encoding)
    else:
        original = _table(path, data, column or "text", author, encoding)
    if not original.items:
        raise InputError(f"{path.name} holds no text")
    if len(original.items) > MOST_TEXTS:
        raise InputError(f"{path.name} holds more than {MOST_TEXTS:,} texts; split it")
    for item in original.items:
        if "\0" in item.text:
            # No model would find a name with these between its letters, and every editor shows it.
            raise InputError(f"{path.name}, {item.place}, has NUL characters; try --encoding utf-16")
        if len(item.text) > LONGEST_WRITING:
            raise InputError(f"{path.name}, {item.place}, is longer than {LONGEST_WRITING:,} characters")
    if not zipped:
        return original
    return Original(original.items, lambda texts: gzip.compress(original.copy(texts)), original.notes)


def _bytes(path: Path) -> bytes:
    return b"".join(chunks(path, path.name, LARGEST_FILE, "split it"))


def _plain(path: Path, data: bytes, encoding: str) -> Original:
    text = decoded(data, path.name, encoding, _OPTION)
    end, blank = ("\n", r" \t\r") if "\n" in text else ("\r", r" \t")
    items, pieces, line = list[Item](), list[str](), 1
    for paragraph in re.finditer(rf"(?s)\s*+.*?(?:{end}(?=[{blank}]*+{end})|\Z)", text):
        for piece in passages(paragraph[0], _PARAGRAPH):
            pieces.append(piece)
            if piece.strip():
                first = line + piece[: len(piece) - len(piece.lstrip())].count(end)
                items.append(Item(f"line {first}", None, piece.strip()))
            line += piece.count(end)
        if len(items) > MOST_TEXTS:
            break

    def copy(texts: Sequence[str]) -> bytes:
        new = iter(texts)
        whole = "".join(in_place_of(piece, next(new)) if piece.strip() else piece for piece in pieces)
        return recoded(data, encoding, lambda _: whole)

    return Original(items, copy, [])


def _table(path: Path, data: bytes, column: str, author: str | None, encoding: str) -> Original:
    wanted = [column, *([author] if author else [])]
    table, key, suffix = (
        read_table(path, wanted, encoding, _MOST_ROWS, _OPTION),
        column_key(column),
        suffix_of(path.name),
    )
    if _bytes(path) != data:
        raise InputError(f"{path.name} changed while it was read; try again")
    options = zip(wanted, ("--column", "--author"), strict=False)
    if lacks := [
        f"{path.name}: {option}: {lack}" for name, option in options if (lack := table.missing(name))
    ]:
        raise InputError(*lacks)
    layout, unit = table.layout, table.layout.unit
    items: list[Item] = []
    cells: dict[int, Any] = {}
    for number, row in zip(layout.numbers, table.rows, strict=True):
        cells[number] = cell = row[key] if isinstance(row[key], list | dict) else as_text(row[key])
        texts = cell if isinstance(cell, list) else [cell]
        if not all(isinstance(text, str) for text in texts):
            raise InputError(f"{path.name}: {unit} {number} holds nested data in {column!r}, not text")
        writer = (identity(as_text(row[column_key(author)])) if author else "") or number
        items += [Item(f"{unit} {number}", writer, text) for text in texts if text]
        if len(items) > MOST_TEXTS:
            break

    def copy(texts: Sequence[str]) -> bytes:
        new = iter(texts)

        def renewed(cell: Cell) -> Cell:
            return [text and next(new) for text in cell] if isinstance(cell, list) else cell and next(new)

        changed = {number: now for number, cell in cells.items() if (now := renewed(cell)) != cell}
        return changed_copy(data, suffix, encoding, Change(layout, key, changed))

    others = [name for own, name in table.names.items() if own != key] + ["(unnamed)"] * ("" in layout.keys)
    notes = [f"copied as they are, and not checked: the columns {', '.join(others)}"] * bool(others)
    if key in map(column_key, beside := beside_the_rows(data, suffix, encoding, layout)):
        raise InputError(f"{path.name} has a {column!r} outside its list of rows; move it into the list")
    notes += [f"copied as they are, and not checked: beside the rows, {', '.join(beside)}"] * bool(beside)
    notes += [f"copied as they are, and not checked: {layout.titles} lines above the header"] * bool(
        layout.titles
    )
    notes += [f"the copy holds the values of the sheet {layout.sheet!r} alone"] * bool(layout.sheet)
    return Original(items, copy, notes)
