import csv
import gzip
import json
import math
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from redteam import InputError
from redteam.data.numbers import quantities
from redteam.data.records import canonical
from redteam.data.table import as_list, as_text, read_table

ROWS = [{"name": "NA", "zip": "00123"}, {"name": "Zoë, Jr", "zip": "no"}]
CLEAN = 'name,zip\nNA,00123\n"Zoë, Jr",no\n'
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def read(name, content, **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(Path(name), ["name", "zip"], **options).rows


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CLEAN),
        ("t.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("t.csv", "Name; ZIP\nNA; 00123\nZoë, Jr; no\n"),
        ("t.tsv", "name\tzip\t\nNA\t00123\t\nZoë, Jr\tno\t\n"),
        ("t.csv", f"Customers, by zip, this year\n\n{CLEAN},\n\n"),
        ("t.csv", "sep=;\nname;zip\nNA;00123\nname;zip\nZoë, Jr;no"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("t.json", json.dumps(ROWS)),
        ("t.json", json.dumps({"rows": ROWS})),
        ("t.jsonl", "\ufeff" + LINES + "\n"),
        ("t.json", LINES),
        ("t.jsonl", json.dumps(ROWS, indent=1)),
        ("t.csv", CLEAN.replace("\n", "\r")),
        ("t.csv", 'name,zip\nNA\0\0,\u200b00123\n\ufeffname,zip\n"Zoë, Jr",no\xa0\n'),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_rows(name, content):
    assert read(name, content) == ROWS


def test_parquet_and_a_workbook_with_a_title_and_another_sheet():
    pd.DataFrame(ROWS).to_parquet("t.parquet")
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for line in [["Customers"], [], ["Name", "Zip"], *(list(row.values()) for row in ROWS), ["Al", 75001]]:
        sheet.append(line)
    book.save("t.xlsx")
    assert read_table(Path("t.parquet")).rows == ROWS
    assert read_table(Path("t.xlsx"), ["name", "zip"]).rows == [*ROWS, {"name": "Al", "zip": "75001"}]


def test_json_numbers_keep_their_digits():
    assert read("t.jsonl", '{"name": 1.10, "zip": 12345678901234567}') == [
        {"name": "1.10", "zip": "12345678901234567"}
    ]


def test_another_encoding_is_read_only_when_named():
    with pytest.raises(InputError, match="set `encoding`"):
        read("t.csv", CLEAN.encode("cp1252"))
    assert read("t.csv", CLEAN.encode("cp1252"), encoding="cp1252") == ROWS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "name,zip\na,1,extra\n", "line 2 has 3 cells"),
        ("t.csv", "name,zip\na,1\nb\n", "line 3 has 1 cells"),
        ("t.csv", 'name,zip\n"a,1\nb,2\n', "line 3"),
        ("t.csv", "name,zip,Name\na,1,b\n", "two columns are named"),
        ("t.csv", "name,zip\n", "no rows"),
        ("t.csv", "", "no rows"),
        ("t.csv", "name,zip\na,1\nTotal,1\n", "row of totals"),
        ("t.jsonl", LINES + "{oops\n", "line 3 is not JSON"),
        ("t.json", "[1]", "record 1"),
        ("t.json", '[\n{"name": "a"},\n]', "line 2 is not JSON"),
        ("t.jsonl", LINES * 3000 + '{"name": 1},{"name": 2}\n', "line 6001 is not JSON"),
        ("t.jsonl", '{"name": "a", "name": "b"}', "two fields of one name"),
        ("t.jsonl", '{"name": "a", "Name": "b"}', "two fields of one name"),
        ("t.json", '{"name": {"0": "a"}}', 'orient="records"'),
        ("t.csv", CLEAN.encode("utf-16-le"), "not UTF-8 text"),
        ("t.csv", "name,zip\na,1\n".encode("utf-16-le"), "not UTF-8 text"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be read"),
        ("t.csv", "name,zip\n,-\na,1\nb,2\n", "line 2 looks like a row of units"),
        ("t.csv", "name,zip,pay\ntext,code,(EUR)\na,1,5\nb,2,NA\nc,3,7\n", "row of units"),
        ("t.json", "[" * 100_000, "nested more than 32"),
        ("t.xlsx", "text", "cannot be read as xlsx"),
        ("t.pkl", "text", "cannot read this type"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_damaged_file_is_refused_with_its_cause(name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content)


@pytest.mark.parametrize("first", ["Al,unknown", "Al,", "NA,NA", ",NA", "-,7", "(none),"])
def test_a_first_row_with_a_gap_is_not_taken_for_units(first):
    assert len(read("t.csv", f"name,zip\n{first}\na,1\nb,2\n")) == 3


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_failed_formula_is_refused_only_where_it_is_read(name):
    grid = [["Customers"], [], ["name", "zip"], ["Al", "#DIV/0!"]]
    book = openpyxl.Workbook()
    for line in [[], *grid]:
        book.active.append(line)
    book.save("t.xlsx")
    Path("t.csv").write_text("".join(f"\n{','.join(line)}" for line in grid))
    (row,) = read_table(Path(name), ["name", "zip"]).rows
    assert row["name"] == "Al"
    for reading in (as_text, as_list):
        with pytest.raises(InputError, match=f"{name}: (line|row) 5, column 'zip', holds the error #DIV/0!"):
            reading(row["zip"])


def test_one_column_a_long_cell_and_a_line_separator_are_not_split():
    texts = ["that test", "a;b\u2028c", "x" * 200_000]
    assert read("t.csv", "\n".join(["name", *texts])) == [{"name": text} for text in texts]
    lines = (json.dumps({"name": text}, ensure_ascii=False) for text in texts)
    assert read("t.jsonl", "\n".join(lines)) == [{"name": text} for text in texts]


def test_a_header_that_pandas_wrote_is_found_without_knowing_its_names():
    pd.DataFrame(ROWS).to_csv("t.csv")
    assert read_table(Path("t.csv"), ["other"]).rows == ROWS


def test_parquet_values_read_as_they_were_typed():
    columns = {"a": pyarrow.array([0.1], pyarrow.float32()), "b": [b"Paris"], "c": [2**62 + 1], "d": [True]}
    parquet.write_table(pyarrow.table(columns), "t.parquet")
    assert read_table(Path("t.parquet")).rows == [
        {"a": "0.1", "b": "Paris", "c": str(2**62 + 1), "d": "true"}
    ]


def test_a_text_table_imports_no_large_library():
    read("t.csv", CLEAN), read("t.jsonl", LINES)
    code = """import pathlib, sys; from redteam.data.table import read_table
print([len(read_table(path).rows) for path in pathlib.Path().glob("t.*")], *sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.startswith("[2, 2]")
    assert not {"pandas", "pyarrow"} & set(printed.split())


def test_rows_keep_their_order_and_numbers_across_stretches():
    rows = [{"name": f"a\n{n}", "zip": str(n) * (n % 3)} for n in range(9000)]
    Path("t.csv").write_text("name,zip\n" + "".join(f'"{row["name"]}",{row["zip"]}\n,\n' for row in rows))
    lines = (json.dumps({key: cell for key, cell in row.items() if cell}) for row in rows)
    Path("t.jsonl").write_text("\n{}\n".join(lines))
    for name, numbers in [("t.csv", range(3, 27001, 3)), ("t.jsonl", range(1, 18000, 2))]:
        table = read_table(Path(name), ["name"])
        assert (table.rows, list(table.layout.numbers)) == (rows, list(numbers))


_TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from(',;\t"\r\n\u2028'), max_size=12)
_CELL = _TEXT.map(lambda text: f"<{text}>") | st.sampled_from(["00123", "NA", "no", "1.10", "+15550100"])
_ROWS = st.lists(
    st.builds(lambda name, code: {"name": name, "zip": code}, _CELL, _CELL), min_size=1, max_size=5
)


@given(
    _ROWS,
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.sampled_from([[], [["Export of May"], []]]),
    st.sampled_from([("name", "zip"), (" NAME", "Zip ")]),
)
def test_what_the_csv_module_writes_is_read_back(rows, separator, end, encoding, titles, header):
    with open("t.csv", "w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=end)
        writer.writerows([*titles, header, *(row.values() for row in rows)])
    assert read_table(Path("t.csv"), ["name", "zip"]).rows == rows


@given(_ROWS, st.booleans())
def test_json_and_parquet_give_the_rows_that_were_written(rows, escaped):
    parquet.write_table(pyarrow.Table.from_pylist(rows), "t.parquet")
    assert read_table(Path("t.parquet")).rows == rows
    assert read("t.json", json.dumps(rows, ensure_ascii=escaped, indent=1)) == rows
    assert read("t.jsonl", "\r\n".join(json.dumps(row, ensure_ascii=escaped) for row in rows)) == rows


@given(st.sampled_from(["t.csv", "t.json", "t.jsonl"]), st.text('name,;"\n\r{}[]:1 \0-', max_size=30))
def test_any_text_gives_even_rows_or_a_message_of_ours(name, text):
    try:
        rows, message = read(name, text), ""
    except InputError as error:
        rows, message = [{}], str(error)
    assert len({frozenset(row) for row in rows}) == 1
    assert "cannot be read as" not in message


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=4),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ","), ("'", ".")]),
)
def test_a_column_of_numbers_is_read_under_each_convention(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(dict(zip(b",.", marks, strict=True))) for n in cents]
    assert quantities(cells, "it") == [n / 100 for n in cents]
    assert [float(canonical(cell, marks[1])) for cell in cells] == [n / 100 for n in cents]


def test_a_comma_is_not_guessed_at():
    assert quantities(["1,250", "0,125", "１２"], "it") == [1.25, 0.125, 12]
    assert math.isnan(quantities(["555 010 142"], "it")[0])
    for cells in (["1,250", "7"], ["1,5", "1.5"]):
        with pytest.raises(InputError, match="could mark decimals or thousands"):
            quantities(cells, "it")
