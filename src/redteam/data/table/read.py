"""Which reader a file goes to, and the readers of the text formats."""

import codecs
import csv
import io
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from redteam.core.collector import rare_collections
from redteam.core.errors import InputError, describe, suggest
from redteam.core.template import column_key
from redteam.data.files import LARGEST_FILE, SAMPLE, chunks, decoded, is_zipped
from redteam.data.table.cells import JSON, TOO_DEEP
from redteam.data.table.counts import delimited_rows, json_rows
from redteam.data.table.parquet import read_parquet
from redteam.data.table.rows import (
    Expected,
    Layout,
    Line,
    Table,
    Watch,
    grid_table,
    records_table,
)
from redteam.data.table.sizes import LONGEST_ROW, MOST_ROWS, RowLimit, measure
from redteam.data.table.workbook import read_workbook

_DELIMITED, _JSON = (".csv", ".tsv", ".txt"), (".json", ".jsonl", ".ndjson")
_BINARY: dict[str, Callable[[Path, Expected], Table]] = {".parquet": read_parquet, ".xlsx": read_workbook}
_SUFFIXES = (*_DELIMITED, *_JSON, *_BINARY)
_STRETCH = 2**16
_NO_ARRAY = re.compile(r"\s*+(?!\[)")
_SEVERAL_RECORDS = re.compile(r"\s*+\{[^\r\n]*\}[ \t]*+[\r\n]\s*+\{")


@rare_collections()
def read_table(
    path: Path,
    wanted: Iterable[str] = (),
    encoding: str = "utf-8-sig",
    most_rows: int | RowLimit = MOST_ROWS,
    option: str = "set `encoding` to",
    *,
    watch: Watch | None = None,
    glance: bool = False,
) -> Table:
    """Read CSV, TSV, JSON, JSON Lines (each also gzipped), Parquet or xlsx.

    The `wanted` columns tell the header from a title row, and the separator from a cell's own commas.
    `option` says how the user can name another encoding. For `watch` and `glance`, see `Expected`.
    """
    suffix, name = suffix_of(path.name), path.name
    if suffix not in _SUFFIXES:
        raise InputError(f"{name}: cannot read this type of file; use one of {', '.join(_SUFFIXES)}")
    if not path.is_file():
        nearby = [file.name for file in path.parent.glob(f"*{suffix}")]
        raise InputError(f"there is no file {path}" + (f"; {suggest(name, nearby)}" if nearby else ""))
    limit = most_rows if isinstance(most_rows, RowLimit) else RowLimit(most_rows)
    expected = Expected(name, frozenset(map(column_key, wanted)), limit, watch or Expected.watch, glance)
    try:
        if suffix in _BINARY:
            if is_zipped(path):
                raise InputError("this format is compressed already; unzip the file")
            table = _BINARY[suffix](path, expected)
        else:
            _mind_size(path, suffix in _JSON, encoding, limit)
            text = decoded(b"".join(chunks(path, "it", LARGEST_FILE, SAMPLE)), "it", encoding, option)
            table = (_json if suffix in _JSON else _delimited)(text, expected)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except RecursionError:
        raise InputError(f"{name}: {TOO_DEEP}") from None
    except MemoryError:
        raise InputError(f"{name} does not fit in this machine's memory; {SAMPLE}") from None
    except Exception as error:
        # Each format's library has errors of its own for a damaged file.
        raise InputError(f"{name} cannot be read as {suffix[1:]}: {describe(error)}") from error
    if not table.rows:
        raise InputError(f"{name} has no rows")
    return table


def is_table(name: str) -> bool:
    return suffix_of(name) in _SUFFIXES


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _mind_size(path: Path, is_json: bool, encoding: str, limit: RowLimit) -> None:
    measured = measure(chunks(path, "it", LARGEST_FILE, SAMPLE), b"{" if is_json else b"\r\n")
    # In these, a quote's byte can be part of another character.
    wide = codecs.lookup(encoding).name.startswith(("utf-16", "utf-32", "iso2022"))
    if limit.most < MOST_ROWS and not wide:
        for rows in (json_rows if is_json else delimited_rows)(measured):
            limit.check(rows)
    deque(measured, 0)


def _stretches(text: str) -> Iterator[list[str]]:
    """The lines, some at a time: `StringIO` takes four bytes a character, and `splitlines` cuts at U+2028."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _STRETCH) + 1 or len(text)
        yield list(io.StringIO(text[start:end], newline=""))
        start = end


def _delimited(text: str, expected: Expected) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))

    def lines(separator: str, text: str, strict: bool) -> Iterator[Line]:
        reader = csv.reader(
            chain.from_iterable(_stretches(text)), delimiter=separator, strict=strict, skipinitialspace=True
        )
        try:
            for cells in reader:
                yield reader.line_num, cells
        except csv.Error as error:
            fix = "close each quote, and write a quote inside a cell twice"
            raise InputError(f"line {reader.line_num}: {error}; {fix}") from None

    separator = max(",;\t", key=lambda mark: expected.best_fit(lines(mark, text[: 2**20], strict=False)))
    return grid_table(lines(separator, text, strict=True), expected, Layout(separator=separator))


def _json(text: str, expected: Expected) -> Table:
    """By its content, since libraries write JSON Lines to .json files and arrays to .jsonl files."""
    if (_SEVERAL_RECORDS if suffix_of(expected.name) == ".json" else _NO_ARRAY).match(text):
        return records_table(chain.from_iterable(_json_lines(text)), expected, json_lines=True)
    return records_table(listed_in(_parsed(text, 1)) if text.strip() else [], expected)


def _json_lines(text: str) -> Iterator[list[Any]]:
    first = 1
    for lines in _stretches(text):
        filled, records = [line for line in lines if not line.isspace()], []
        # As one array it is twice as quick. Line by line, a fault gets its line's number.
        with suppress(ValueError):
            records = JSON.decode(f"[{','.join(filled)}]")
        if len(records) != len(filled):
            records = [_parsed(line, n) for n, line in enumerate(lines, first) if not line.isspace()]
        yield records
        first += len(lines)


def _parsed(text: str, first_line: int) -> Any:
    try:
        return JSON.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + text.count("\n", 0, min(error.pos, len(text.rstrip())))
        cause = "write each record on one line of its own" if error.msg == "Extra data" else error.msg
        raise InputError(f"line {line} is not JSON: {cause}") from None


def listed_in(document: Any) -> list[Any]:
    """The rows of a JSON document."""
    if (
        isinstance(document, dict)
        and len(lists := [v for v in document.values() if isinstance(v, list)]) == 1
    ):
        document = lists[0]
    if not isinstance(document, list):
        raise InputError(
            'expected a list of objects, one for each row; pandas writes it with orient="records"'
        )
    return document
