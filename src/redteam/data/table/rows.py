"""From a grid with a header, or from records with named fields, to a table."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched, chain, compress, count, islice, repeat
from typing import Any

from redteam.core.errors import InputError, suggest
from redteam.core.template import column_key
from redteam.data.table.cells import ERROR_VALUES, FailedFormula, cleaned_all
from redteam.data.table.sizes import RowLimit, check_size

type Record = dict[str, Any]
type Watch = Callable[[Sequence[Record]], None]
type Line = tuple[int, Sequence[Any]]

_BATCH = 512
_HEADER_WITHIN = 20
"""How many rows of titles and notes may stand above the header."""
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+$€£¥ ]*[.,]?\d[\d.,\s]*([eE][-+]?\d+)?[%$€£]?")
_NO_VALUE = re.compile(r"|n/?a|nan|null|none|\?|#.*", re.IGNORECASE)
_NO_UNIT = re.compile(r"[-\u2013\u2014]*")
_UNIT = re.compile(r"\(\D+\)|\[\D+\]|[%$€£¥]|°[CF]|[kcm]?[gm]|m?s|years|months|days|hours|USD|EUR|GBP")


@dataclass(frozen=True)
class Layout:
    """Where a table lies in its file, so that a copy can change one column and nothing else."""

    numbers: Sequence[int] = ()
    """For each row: its last line, its row in the sheet, or its place among the records. From 1."""
    keys: Sequence[str] = ()
    """Of a header's cells in order, the unnamed ones too."""
    titles: int = 0
    """The rows with text above the header."""
    separator: str = ""
    sheet: str = ""
    json_lines: bool = False

    @property
    def unit(self) -> str:
        """What the `numbers` count."""
        return "line" if self.separator else "row" if self.sheet else "record"


@dataclass(frozen=True)
class Table:
    names: dict[str, str]
    """Each column's `column_key`, and its name as the file spells it."""
    rows: list[Record]
    """Keyed by `column_key`. Read a cell with `as_text`, or with `as_list` where it may hold several."""
    layout: Layout = Layout()

    def missing(self, column: str) -> str | None:
        """The message for a column that the table lacks."""
        if column_key(column) in self.names:
            return None
        found = ", ".join(list(self.names.values())[:30])
        fix = suggest(column_key(column), self.names)
        return f"no column {column!r}; " + (
            f"{fix} The columns are: {found}" if "?" in fix else f"found: {found}"
        )


@dataclass(frozen=True)
class Expected:
    """What the caller knows of a table."""

    name: str = ""
    columns: frozenset[str] = frozenset()
    limit: RowLimit = field(default_factory=RowLimit)
    watch: Watch = lambda rows: None
    """Sees each batch of rows as it is read, and may refuse the table."""
    glance: bool = False
    """Only the names are wanted, so a table with a header is not read to its end."""

    def fit(self, line: Line) -> tuple[int, int]:
        """How much a line looks like the header. pandas and R leave its first cell empty."""
        names = set(map(column_key, filter(None, line[1])))
        return len(names & self.columns), len(names) + (not line[1][0])

    def best_fit(self, lines: Iterable[Line]) -> tuple[int, int]:
        return max(map(self.fit, islice(_filled(lines), _HEADER_WITHIN)), default=(-1, 0))


_ANY = Expected()


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    for number, values in lines:
        check_size(columns=len(values))
        if any(cells := cleaned_all(values)):
            yield number, cells


def _rows(keys: Sequence[str], columns: Iterable[Sequence[Any]]) -> Iterator[Record]:
    return map(dict, map(zip, repeat(keys), zip(*columns, strict=True)))


def _top(lines: Iterator[Line], expected: Expected) -> tuple[list[Line], int]:
    """The first lines that are not empty, and the header's place among them."""
    top = list(islice(_filled(lines), 2 * _HEADER_WITHIN))
    return top, max(range(len(top))[:_HEADER_WITHIN], key=lambda index: expected.fit(top[index]), default=0)


def grid_table(lines: Iterator[Line], expected: Expected, layout: Layout) -> Table:
    top, start = _top(lines, expected)
    if not top:
        return Table({}, [])
    header, below, unit = top[start][1], top[start + 1 :], layout.unit
    keys = [column_key(name) for name in header]
    if twice := [key for key, times in Counter(keys).items() if key and times > 1]:
        raise InputError(f"two columns are named {twice[0]!r}; rename one")
    if below and below[0][1] != header and _holds_units(below[0][1], [cells for _, cells in below[1:]]):
        fix = "remove it, or if it is data, move it down"
        raise InputError(f"{unit} {below[0][0]} looks like a row of units; {fix}")
    names = {key: name for key, name in zip(keys, header, strict=True) if key}
    named = max(index for index, key in enumerate(keys) if key) + 1
    rows, numbers, last, repeated = list[Record](), array("I"), "", tuple(header)
    for batch in batched(_even(chain(below, lines), named, len(keys), unit), _BATCH, strict=False):
        places, values = zip(*batch, strict=True)
        columns = list(map(cleaned_all, zip(*values, strict=True)))
        # Joined exports repeat their header.
        kept = [any(cells) and cells != repeated for cells in zip(*columns, strict=True)]
        last = [last, *compress(columns[0], kept)][-1]
        for name, column in zip(header, columns, strict=True):
            if not ERROR_VALUES.isdisjoint(column):
                for index in [index for index, cell in enumerate(column) if cell in ERROR_VALUES]:
                    place = f"{expected.name}: {unit} {places[index]}, column {name!r},"
                    column[index] = FailedFormula(place, column[index])
        rows += (new := list(compress(_rows(list(names), compress(columns, keys)), kept)))
        numbers.extend(compress(places, kept))
        expected.limit.check(len(rows))
        expected.watch(new)
        if expected.glance and rows:
            return Table(names, rows)
    if _TOTAL.fullmatch(last):
        raise InputError(f"{unit} {numbers[-1]} looks like a row of totals; remove it")
    return Table(names, rows, replace(layout, numbers=numbers, keys=keys, titles=start))


def _even(lines: Iterable[Line], named: int, width: int, unit: str) -> Iterator[Line]:
    """Each of the header's width. Only unnamed columns may be left out, and only empty cells added."""
    for number, values in lines:
        if len(values) == width:
            yield number, values
        elif any(values) and any(cells := cleaned_all(values)):
            if len(cells) < named or any(cells[width:]):
                fix = "quote any cell that holds the separator, and remove notes below the table"
                raise InputError(f"{unit} {number} has {len(cells)} cells but the header has {named}; {fix}")
            yield number, (cells + [""] * width)[:width]


def _holds_units(first: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """It has no number; and above columns of numbers it has a known unit, or all that it has."""

    def numeric(index: int) -> bool:
        cells = [row[index] for row in others if index < len(row) and not _NO_VALUE.fullmatch(row[index])]
        return len(cells) > 1 and all(map(_NUMBER.fullmatch, cells))

    if any(map(_NUMBER.fullmatch, first)):
        return False
    above = {
        index: cell for index, cell in enumerate(first) if not _NO_VALUE.fullmatch(cell) and numeric(index)
    }
    rest = (cell for index, cell in enumerate(first) if index not in above)
    return any(map(_UNIT.fullmatch, above.values())) or (bool(above) and all(map(_NO_UNIT.fullmatch, rest)))


def records_table(items: Iterable[Any], expected: Expected = _ANY, json_lines: bool = False) -> Table:
    names: dict[str, str] = {}
    rows = list[Record]()
    for batch in batched(items, _BATCH, strict=False):
        shapes = defaultdict[tuple[str, ...], list[int]](list)
        for index, item in enumerate(batch):
            if not isinstance(item, dict):
                raise InputError(f"record {len(rows) + index + 1} is not an object with named fields")
            shapes[tuple(item)].append(index)
        built: dict[int, Record] = {}
        for fields, places in shapes.items():
            keys = _keys(fields, names, f"record {len(rows) + places[0] + 1}")
            columns = zip(*[batch[index].values() for index in places], strict=True)
            built.update(zip(places, _rows(keys, map(cleaned_all, columns)), strict=False))
        rows += map(built.get, range(len(batch)), repeat({}))
        check_size(len(rows), len(names), len(rows) * len(names))
        expected.limit.check(len(rows))
        expected.watch(rows[-len(batch) :])
    return _without_gaps(names, rows, json_lines)


def columns_table(fields: Sequence[str], batches: Iterable[Iterable[Sequence[Any]]], watch: Watch) -> Table:
    """Each batch holds a stretch of every column."""
    names: dict[str, str] = {}
    keys, rows = _keys(fields, names, "it"), list[Record]()
    for columns in batches:
        rows += (new := list(_rows(keys, map(cleaned_all, columns))))
        watch(new)
    return _without_gaps(names, rows)


def _keys(fields: Sequence[str], names: dict[str, str], owner: str) -> list[str]:
    """Adds the new ones to `names`."""
    check_size(columns=len(fields))
    if len(set(keys := list(map(column_key, fields)))) < len(keys):
        raise InputError(f"{owner} has two fields of one name; rename one")
    names |= {key: name for key, name in zip(keys, fields, strict=True) if key not in names}
    return keys


def _without_gaps(names: dict[str, str], rows: list[Record], json_lines: bool = False) -> Table:
    """With no empty row, and with every column in every row."""
    kept, empty = list(map(any, map(dict.values, rows))), dict.fromkeys(names, "")
    filled = [row if len(row) == len(names) else empty | row for row in compress(rows, kept)]
    return Table(names, filled, Layout(array("I", compress(count(1), kept)), json_lines=json_lines))
