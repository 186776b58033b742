"""A table's file again, with some cells of one column replaced and all else as it was."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from redteam.core.errors import InputError
from redteam.core.template import column_key
from redteam.data.table import Layout, inert, listed_in
from redteam.data.table.sheets import sheets

type Cell = str | list[str]


@dataclass(frozen=True)
class Change:
    layout: Layout
    column: str
    """Its `column_key`."""
    cells: Mapping[int, Cell]
    """By the row's number in the layout."""


def changed_copy(data: bytes, suffix: str, encoding: str, change: Change) -> bytes:
    if suffix == ".parquet":
        return _parquet(data, change)
    if suffix == ".xlsx":
        return _workbook(data, change)
    edit = _delimited if change.layout.separator else _json_lines if change.layout.json_lines else _json
    return recoded(data, encoding, lambda text: edit(text, change))


def beside_the_rows(data: bytes, suffix: str, encoding: str, layout: Layout) -> list[str]:
    """The names of what else a copy keeps: Parquet's metadata, or the other fields around a JSON list."""
    if suffix == ".parquet":
        from pyarrow import parquet

        names = parquet.read_schema(io.BytesIO(data)).metadata or {}
        layout_only = not json.loads(names.get(b"pandas", "{}")).get("attributes")
        return [name.decode(errors="replace") for name in names if name != b"pandas" or not layout_only]
    if layout.unit == "record" and not layout.json_lines:
        document = _EXACT.decode(data.decode(encoding))
        if isinstance(document, dict):
            return [name for name, value in document.items() if not isinstance(value, list)]
    return []


def recoded(data: bytes, encoding: str, edit: Callable[[str], str]) -> bytes:
    """With a byte-order mark only where there was one. A character that the encoding lacks becomes ?."""
    bare = encoding == "utf-8-sig" and not data.startswith(codecs.BOM_UTF8)
    return edit(data.decode(encoding)).encode("utf-8" if bare else encoding, errors="replace")


def _delimited(text: str, change: Change) -> str:
    """The field is replaced in the file's own text, so that quoting and line ends stay too."""
    separator, lines = change.layout.separator, list(io.StringIO(text, newline=""))
    field = rf'(?> *"(?:[^"]|"")*+"|[^{separator}\r\n]*)'
    wanted = re.compile(rf"((?:{field}{separator}){{{change.layout.keys.index(change.column)}}}){field}")
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    records, start = [], 0
    for _ in reader:
        record, start = "".join(lines[start : reader.line_num]), reader.line_num
        if start in change.cells:
            if not (found := wanted.match(record)):
                raise InputError(f"line {start} cannot be changed safely; save the table again")
            quoted = inert(change.cells[start]).replace('"', '""')
            record = f'{found[1]}"{quoted}"{record[found.end() :]}'
        records.append(record)
    return "".join(records)


class _Number(str):
    """Kept as written: a float would round a long id and drop the 0 of 1.10."""


_EXACT = json.JSONDecoder(parse_float=_Number, parse_int=_Number)


def _dumped(value: Any) -> str:
    match value:
        case _Number():
            return value
        case list():
            return f"[{', '.join(map(_dumped, value))}]"
        case dict():
            return f"{{{', '.join(f'{_dumped(key)}: {_dumped(item)}' for key, item in value.items())}}}"
    return json.dumps(value)


def _put(record: dict[str, Any], change: Change, number: int) -> dict[str, Any]:
    record[next(name for name in record if column_key(name) == change.column)] = change.cells[number]
    return record


def _json(text: str, change: Change) -> str:
    document = _EXACT.decode(text)
    for number in change.cells:
        _put(listed_in(document)[number - 1], change, number)
    return _dumped(document) + "\n"


def _json_lines(text: str, change: Change) -> str:
    numbers, lines = count(1), []
    for line in io.StringIO(text, newline=""):
        if line.strip() and (number := next(numbers)) in change.cells:
            line = _dumped(_put(_EXACT.decode(line), change, number)) + line[len(line.rstrip("\r\n")) :]
        lines.append(line)
    return "".join(lines)


def _parquet(data: bytes, change: Change) -> bytes:
    import pyarrow
    from pyarrow import parquet

    table = parquet.ParquetFile(io.BytesIO(data)).read()
    index = [column_key(name) for name in table.column_names].index(change.column)
    field, old = table.field(index), table.column(index).to_pylist()
    cells = [change.cells.get(number, cell) for number, cell in enumerate(old, 1)]
    # A new array, since a dictionary-encoded one would keep the old texts in its dictionary.
    kind = field.type.value_type if pyarrow.types.is_dictionary(field.type) else field.type
    copy = io.BytesIO()
    try:
        column = pyarrow.array(cells, kind)
    except pyarrow.ArrowException:
        raise InputError(f"the column {field.name!r} holds {field.type}, not text") from None
    parquet.write_table(table.set_column(index, field.with_type(kind), column), copy)
    return copy.getvalue()


def _workbook(data: bytes, change: Change) -> bytes:
    """The values of the one sheet. Other sheets, comments and pivot caches could repeat the old texts."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    rows = (row for name, own in sheets(data) if name == change.layout.sheet for row in own)
    book, index = Workbook(), change.layout.keys.index(change.column)
    sheet = book.active
    sheet.title = change.layout.sheet
    for number, row in rows:
        for place, old in enumerate(row):
            value = change.cells.get(number, old) if place == index else old
            if not isinstance(value, str):
                sheet.cell(number, place + 1, value)
            elif value:
                # As text, or one that starts with = would be saved as a formula.
                sheet.cell(number, place + 1, ILLEGAL_CHARACTERS_RE.sub("", value)).data_type = "s"
    copy = io.BytesIO()
    book.save(copy)
    return copy.getvalue()
