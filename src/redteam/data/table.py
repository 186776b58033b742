"""The one table reader. Cells stay the text that they are: `00123`, `NA` and `no` are not converted."""

import ast
import csv
import gzip
import io
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from redteam.core.errors import InputError, describe, suggest
from redteam.core.template import column_key

type Record = dict[str, Any]
type _Line = tuple[int, Sequence[Any]]

LARGEST_FILE = 2**30
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_ADJACENT = re.compile(r"""(?<!\\)(['"])\s+(['"])""")
_HEADER_WITHIN = 20
"""How many rows of titles and notes may stand above the header."""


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


@dataclass(frozen=True)
class Table:
    names: dict[str, str]
    """Each column's `column_key`, and its name as the file spells it."""
    rows: list[Record]
    """Keyed by `column_key`. A cell is text, or a list or mapping where the format can nest."""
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


def read_table(path: Path, wanted: Iterable[str] = (), encoding: str = "utf-8-sig") -> Table:
    """Read CSV, TSV, JSON, JSON Lines (each also gzipped), Parquet or xlsx.

    The `wanted` columns tell the header from a title row, and the separator from a cell's own commas.
    """
    suffix = suffix_of(path.name)
    if suffix not in _READERS:
        raise InputError(f"{path.name}: cannot read this type of file; use one of {', '.join(_READERS)}")
    if not path.is_file():
        nearby = [file.name for file in path.parent.glob(f"*{suffix}")]
        raise InputError(f"there is no file {path}" + (f"; {suggest(path.name, nearby)}" if nearby else ""))
    try:
        table = _READERS[suffix](_Source(path, frozenset(map(column_key, wanted)), encoding))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except UnicodeError:
        fix = "save it as UTF-8, or set `encoding`, such as cp1252 or utf-16"
        raise InputError(f"{path.name} is not {encoding.removesuffix('-sig')} text; {fix}") from None
    except Exception as error:
        # Each format's library has errors of its own for a damaged file.
        raise InputError(f"{path.name} cannot be read as {suffix[1:]}: {describe(error)}") from error
    if not table.rows:
        raise InputError(f"{path.name} has no rows")
    return table


def as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+\-@]", cell) else cell


def parsed_list(text: str) -> list[Any] | None:
    """A list as JSON or pandas write it."""
    if text.startswith("[") and text.endswith("]"):
        # numpy prints an array without commas, and Python would read its items as one string.
        for parse in (_JSON.decode, lambda text: ast.literal_eval(_ADJACENT.sub(r"\1,\2", text))):
            with suppress(ValueError, SyntaxError, RecursionError, TypeError):
                return list(map(_cell, parse(text)))
    return None


def as_list(cell: Any) -> list[str]:
    """A nested list; or in a flat file a `parsed_list`, or items with | between them."""
    if isinstance(cell, str) and (listed := parsed_list(cell)) is not None:
        return list(map(as_text, listed))
    items = cell if isinstance(cell, list) else as_text(cell).split("|") if cell else []
    return [as_text(item).strip() for item in items]


def is_table(name: str) -> bool:
    return suffix_of(name) in _READERS


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class _Source:
    path: Path
    wanted: frozenset[str]
    encoding: str

    def data(self) -> bytes:
        with (gzip.open if self.path.suffix.lower() == ".gz" else open)(self.path, "rb") as file:
            too_large = (
                self.path.stat().st_size > LARGEST_FILE
                or len(data := file.read(LARGEST_FILE + 1)) > LARGEST_FILE
            )
        if too_large:
            raise InputError(f"larger than {LARGEST_FILE >> 30} GiB; audit a sample of it")
        return data

    def text(self) -> str:
        return self.data().decode(self.encoding)

    def fit(self, line: _Line) -> tuple[int, int]:
        """How much a line looks like the header."""
        names = {column_key(as_text(cell)) for cell in line[1]} - {""}
        return len(names & self.wanted), len(names)


def _cell(value: Any) -> Any:
    match value:
        case str():
            return value.strip()
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case datetime() if value.time() == time():
            return str(value.date())
        case list():
            return [_cell(item) for item in value]
        case dict():
            return {key: _cell(item) for key, item in value.items()}
    return str(value)


def _filled(lines: Iterable[_Line]) -> Iterator[_Line]:
    cleaned = ((number, [_cell(cell) for cell in cells]) for number, cells in lines)
    return (line for line in cleaned if any(line[1]))


def _grid(lines: Iterable[_Line], source: _Source, layout: Layout) -> Table:
    rows = list(_filled(lines))
    if not rows:
        return Table({}, [])
    start = max(range(min(len(rows), _HEADER_WITHIN)), key=lambda index: source.fit(rows[index]))
    header = rows[start][1]
    keys = [column_key(name) for name in header]
    if twice := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise InputError(f"two columns are named {twice[0]!r}; rename one")
    named = max(index for index, key in enumerate(keys) if key) + 1
    records, numbers = [], []
    for number, cells in rows[start + 1 :]:
        if len(cells) < named or any(cells[len(keys) :]):
            fix = "quote any cell that holds the separator, and remove notes below the table"
            raise InputError(f"line {number} has {len(cells)} cells but the header has {named}; {fix}")
        if number == rows[-1][0] and _TOTAL.fullmatch(as_text(cells[0])):
            raise InputError(f"line {number} looks like a row of totals; remove it")
        if cells != header:  # Joined exports repeat their header.
            records.append({key: cell for key, cell in zip(keys, cells, strict=False) if key})
            numbers.append(number)
    names = {key: name for key, name in zip(keys, header, strict=True) if key}
    return Table(names, records, replace(layout, numbers=numbers, keys=keys, titles=start))


def _delimited(source: _Source) -> Table:
    text = source.text()
    csv.field_size_limit(LARGEST_FILE)

    def lines(separator: str, text: str, strict: bool) -> Iterator[_Line]:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, strict=strict, skipinitialspace=True
        )
        try:
            yield from ((reader.line_num, cells) for cells in reader)
        except csv.Error as error:
            raise InputError(
                f"line {reader.line_num}: {error}; a quote inside a cell is written twice"
            ) from None

    def fit(separator: str) -> tuple[int, int]:
        top = islice(_filled(lines(separator, text[: 2**20], strict=False)), _HEADER_WITHIN)
        return max(map(source.fit, top), default=(0, 0))

    separator = max(",;\t", key=fit)
    return _grid(lines(separator, text, strict=True), source, Layout(separator=separator))


def records_table(items: Iterable[Any]) -> Table:
    names: dict[str, str] = {}
    rows, numbers = [], []
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise InputError(f"record {number} is not an object with named fields")
        row = {column_key(name): _cell(value) for name, value in item.items()}
        if len(row) < len(item):
            raise InputError(f"record {number} has two fields of one name; rename one")
        if not row.keys() <= names.keys():
            names = {column_key(name): name for name in item} | names
        if any(row.values()):
            rows.append(row)
            numbers.append(number)
    return Table(names, [dict.fromkeys(names, "") | row for row in rows], Layout(numbers))


_JSON = json.JSONDecoder(parse_float=str, parse_int=str)


def _json(source: _Source) -> Table:
    return records_table(listed_in(_JSON.decode(source.text())))


def listed_in(document: Any) -> list[Any]:
    """The rows of a JSON document."""
    if (
        isinstance(document, dict)
        and len(lists := [v for v in document.values() if isinstance(v, list)]) == 1
    ):
        document = lists[0]
    if not isinstance(document, list):
        raise InputError("expected a list of objects, one for each row")
    return document


def _json_lines(source: _Source) -> Table:
    def items() -> Iterator[Any]:
        for number, line in enumerate(io.StringIO(source.text(), newline=None), 1):
            try:
                if line.strip():
                    yield _JSON.decode(line)
            except json.JSONDecodeError as error:
                raise InputError(f"line {number} is not JSON: {error.msg}") from None

    return records_table(items())


def _parquet(source: _Source) -> Table:
    from pyarrow import parquet

    return records_table(parquet.ParquetFile(io.BytesIO(source.data())).read().to_pylist())


def _workbook(source: _Source) -> Table:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(source.data()))
    sheets = {
        name: list(enumerate(book.get_sheet_by_name(name, load_merged_cells=False).to_python(), 1))
        for name in book.sheet_names
    }
    found = {
        name: max((source.fit(line)[0] for line in islice(_filled(lines), _HEADER_WITHIN)), default=-1)
        for name, lines in sheets.items()
    }
    best = [name for name, count in found.items() if count == max(found.values())]
    if len(best) > 1 and found[best[0]] > 0:
        raise InputError(f"the sheets {best[0]!r} and {best[1]!r} both have these columns; keep one")
    return _grid(sheets[best[0]], source, Layout(sheet=best[0]))


_READERS: dict[str, Callable[[_Source], Table]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
