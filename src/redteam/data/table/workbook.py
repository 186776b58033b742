"""xlsx files. A small one can stand for a huge table, so each sheet is measured before it is unpacked."""

import re
import zipfile
from itertools import tee
from pathlib import Path

from redteam.core.errors import InputError
from redteam.data.files import LARGEST_FILE, SAMPLE, check_archive, too_large
from redteam.data.table.rows import Expected, Layout, Line, Table, grid_table
from redteam.data.table.sheets import sheets
from redteam.data.table.sizes import LONG_ROW, LONGEST_ROW

MOST_CELLS = 30_000_000
"""In the rectangle from A1 to a sheet's last row and column with a value."""
_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_SHARED = re.compile(rb' t="s"[^>]*>\s*<(?:\w+:)?v>(\d+)')
_END_OF_TEXT = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")


def read_workbook(path: Path, expected: Expected) -> Table:
    check_archive(path)
    with zipfile.ZipFile(path) as archive:
        _measure(archive)
    best, lines, most, rival = "", list[Line](), -2, ""
    for name, rows in sheets(path.read_bytes()):
        top, whole = tee(rows)
        if (found := expected.best_fit(top)[0]) > most:
            best, lines, most, rival = name, list(whole), found, ""
        elif found == most > 0:
            rival = rival or name
    if rival:
        raise InputError(f"the sheets {best!r} and {rival!r} both have these columns; keep one")
    return grid_table(iter(lines), expected, Layout(sheet=best))


def _measure(archive: zipfile.ZipFile) -> None:
    members = {name.lower(): name for name in archive.namelist()}
    shared = [name for key, name in members.items() if key.endswith("sharedstrings.xml")]
    texts = _END_OF_TEXT.split(archive.read(shared[0])) if shared else []
    lengths, total = list(map(len, texts)), 0
    for name in (name for key, name in members.items() if key.endswith(".xml") and "worksheets/" in key):
        width = height = 0
        with archive.open(name) as sheet:
            rest = b""
            while chunk := sheet.read(2**20):
                text, end, rest = (rest + chunk).rpartition(b"row>")
                if len(rest) > LONGEST_ROW:
                    raise InputError(LONG_ROW)
                if places := _FILLED.findall(text + end):
                    width = max(width, *map(_column_number, {letters for letters, _ in places}))
                    height = max(height, int(places[-1][1]))
                if width * height > MOST_CELLS:
                    span = f"{height:,} rows and {width:,} columns, more than {MOST_CELLS:,} cells"
                    raise InputError(f"a sheet spans {span}; delete any stray cell far from the table")
                # A text is stored once, however many cells hold it.
                if (total := total + sum(lengths[int(n)] for n in _SHARED.findall(text))) > LARGEST_FILE:
                    raise InputError(f"unpacked, it is {too_large(LARGEST_FILE, SAMPLE)}")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
