import csv
import gzip
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redteam import InputError
from redteam.data.table import read_table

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
        ("t.json", "[" * 100_000, "nested more than 32"),
        ("t.xlsx", "text", "cannot be read as xlsx"),
        ("t.pkl", "text", "cannot read this type"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_file_is_refused_with_its_cause(name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content)


_CELL = st.text(st.characters(codec="utf-8"), min_size=1, max_size=12).map(lambda text: f"<{text}>")


@given(st.lists(st.tuples(_CELL, _CELL), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(rows, separator):
    with open("t.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("name", "zip"), *rows])
    assert [tuple(row.values()) for row in read_table(Path("t.csv"), ["name", "zip"]).rows] == rows
