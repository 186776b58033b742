"""Small files that stand for huge ones. Where the file itself would be slow to make, the limit is lowered."""

import csv
import gzip
import io
import json
import re
import subprocess
import sys
import zipfile
from itertools import batched, islice
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyarrow import parquet
from support import scenario

from redteam import InputError
from redteam.anonymizing import files as texts
from redteam.data import files, images, source
from redteam.data.graphs.molecules import read_molecules
from redteam.data.graphs.schema import Encoding
from redteam.data.table import counts, read, read_table
from redteam.scenario.document import parse
from redteam.scenario.planner import load

MIB = 2**20


def refusal(name, content=None, **options):
    if content is not None:
        Path(name).write_bytes(content)
    with pytest.raises(InputError) as caught:
        read_table(Path(name), ["name"], **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "block", "times", "cause"),
    [
        ("t.csv.gz", b"\n", 20, "more than 20,000,000 rows"),
        ("t.csv.gz", b"a", 17, "a row is larger than 16 MiB"),
        ("t.json.gz", b"[", 17, "a row is larger than 16 MiB"),
        ("t.csv.gz", b"a" * 1023 + b"\n", 10_000, "larger than 1 GiB"),
    ],
    ids=["rows", "line", "json", "bytes"],
)
def test_a_gzip_bomb(name, block, times, cause):
    packed = gzip.compress(block * (MIB // len(block)))
    assert cause in refusal(name, packed * times)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"a," * 20_001, "more than 20,000 columns"),
        ("t.jsonl", b'{"name": ' + b"[" * 33 + b"]" * 33 + b"}", "nested more than 32 deep"),
        ("t.jsonl", b"".join(b'{"%d": 1}\n' % n for n in range(11_000)), "more than 100,000,000 cells"),
    ],
    ids=["wide", "deep", "sparse"],
)
def test_a_table_of_an_extreme_shape(name, content, cause):
    assert cause in refusal(name, content)


def test_a_gzip_file_of_several_parts_is_refused_by_their_stated_sizes(monkeypatch):
    monkeypatch.setattr(files, "_TRIAL", MIB)
    part = gzip.compress(b"a\n" * MIB)
    # Stored as they are, these look like the end of a huge part and the header of the next.
    decoys = b"".join(b"\xff" * 4 + part[:3] + flag + part[4:10] + b"\xff" * 8 for flag in (b"\0", b"\4"))
    Path("t.gz").write_bytes(part * 3 + gzip.compress(decoys, 0) + part)
    size = 8 * MIB + len(decoys)
    assert sum(map(len, files.chunks(Path("t.gz"), "it", size, ""))) == size
    with pytest.raises(InputError, match="larger than 6 MiB"):
        list(islice(files.chunks(Path("t.gz"), "it", 6 * MIB, ""), MIB // files._CHUNK))


def test_a_file_is_refused_by_its_size_unread():
    with open("t.csv", "wb") as file:
        file.truncate(2**30 + 1)
    assert "larger than 1 GiB" in refusal("t.csv")


@pytest.mark.parametrize(("name", "row"), [("t.csv", b"name\n1\n"), ("t.jsonl", b'{"name": 1}\n')])
def test_reading_stops_at_a_studys_own_limit(name, row):
    assert "more than 100 rows" in refusal(name, row * 9000 + b'"', most_rows=100)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "UTF16"])
def test_empty_rows_and_quoted_line_ends_are_not_counted(encoding):
    Path("t.csv").write_text("name,note\n" + 'Al,"two\n\u4e0a lines"\n,\n\n"",""\n' * 100, encoding)
    assert len(read_table(Path("t.csv"), ["name"], encoding, most_rows=100).rows) == 100
    assert "more than 99 rows" in refusal("t.csv", encoding=encoding, most_rows=99)


def test_an_inch_sign_does_not_turn_quoted_lines_into_rows():
    Path("t.csv").write_text('name\nA 5" screen\n' + '"one\ntwo\nthree\nfour"\n' * 99)
    assert len(read_table(Path("t.csv"), ["name"], most_rows=100).rows) == 100
    assert "more than 99 rows" in refusal("t.csv", most_rows=99)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", b'\xef\xbb\xbf"name"\r' + b"Al\r" * 101),
        ("t.jsonl", b'{"name": 1}\n' * 101),
        ("t.json", json.dumps({"data": [{"name": 1}] * 101}, indent=0).encode()),
    ],
    ids=["csv", "jsonl", "json"],
)
def test_rows_are_counted_before_the_file_is_parsed(monkeypatch, name, content):
    monkeypatch.delattr(read, "decoded")
    assert "more than 100 rows" in refusal(name, content, most_rows=100)


CELLS = st.text('a1"\\{},;\r\n \u00e9', max_size=6)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=2, max_size=8), st.integers(1, 40))
def test_the_count_is_the_parsers_wherever_the_chunks_end(cells, size):
    def count(counter, text):
        return list(counter(map(bytes, batched(text.encode(), size, strict=False))))[-1]

    csv.writer(written := io.StringIO(), delimiter=";").writerows([("a", "b"), *cells])
    assert count(counts.delimited_rows, written.getvalue()) == sum(
        bool(re.search(r"[\w\\{}]", "".join(row))) for row in cells
    )
    records = [{first: {second: first}} for first, second in cells]
    for text in (json.dumps(records), json.dumps({"data": records}), "\n".join(map(json.dumps, records))):
        assert count(counts.json_rows, text) == len(cells)


def test_a_long_table_of_cases_is_read_only_to_draw_some(monkeypatch):
    monkeypatch.setattr(source, "MOST_CASES", 100)
    Path("t.csv").write_text("prompt,match,conversation\n" + "".join(f"{n},x,{n % 99}\n" for n in range(101)))

    def cases(limit=None, **data):
        written = {"target": lambda _: "", "data": {"path": "t.csv", **data}, "attacks": ["prompt-set"]}
        return len(load(written, limit=limit).cells[0].cases)

    assert cases(limit=100) == cases(cases=100) == 99
    with pytest.raises(InputError, match=r"t\.csv: more than 100 rows; set `cases`"):
        cases()


@pytest.mark.parametrize("name", ["n.csv", "n.jsonl"])
def test_reading_stops_at_the_node_that_makes_a_graph_too_large(name):
    nodes = [{"node": n, "g": "7.0" if n % 2 else "7" if n else "8", "label": 1} for n in range(9000)]
    lines = ["node,g,label", *(",".join(map(str, node.values())) for node in nodes)]
    Path(name).write_text("\n".join(lines if name == "n.csv" else map(json.dumps, nodes)) + '\n"')
    data = {"nodes": name, "edges": "never-read.csv", "graph": "g"}
    with pytest.raises(InputError, match=r"data\.nodes: .* the graph '7' has more than 2,000 nodes"):
        load({"target": {"kind": "federated", "model": "gcn"}, "data": data, "attacks": ["grain"]})


@pytest.mark.parametrize("nested", [False, True])
def test_a_parquet_dictionary_counts_as_unpacked(nested):
    column = pyarrow.DictionaryArray.from_arrays(np.zeros(3000, np.int32), ["x" * (MIB // 2)])
    column = pyarrow.ListArray.from_arrays([0, 3000], column) if nested else column
    parquet.write_table(pyarrow.table({"name": column}), "t.parquet", store_schema=False)
    assert "unpacked, it is larger than 1 GiB" in refusal("t.parquet")


def test_a_workbook_with_a_stray_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "name", "Al"
    book.active["XFD1048576"].number_format = "0.0"
    book.save("t.xlsx")
    assert read_table(Path("t.xlsx")).rows == [{"name": "Al"}]
    book.active["XFD1048576"] = 1
    book.save("t.xlsx")
    assert "spans 1,048,576 rows and 16,384 columns" in refusal("t.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_a_workbook_that_does_not_fit_in_memory():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["Z1000000"] = "name", 1
    book.save("t.xlsx")
    program = """
import pathlib, resource
from redteam.data.table import read_table
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
read_table(pathlib.Path("t.xlsx"))
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "InputError: t.xlsx does not fit in this machine's memory" in ended.stderr


def test_a_workbook_with_one_text_in_every_cell():
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si/><si><t>{'x' * MIB}</t></si></sst>")
        rows = (f'<row><c r="A{n}" t="s"><v>1</v></c></row>' for n in range(1, 1100))
        archive.writestr("xl/worksheets/sheet1.xml", "".join(rows))
    assert "unpacked, it is larger than 1 GiB" in refusal("t.xlsx")


def test_a_zip_file_is_refused_by_its_index():
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        archive.writestr("x.npy", b"")
        archive.getinfo("x.npy").file_size = 2**30 + 1
    assert "unzipped, it is larger than 1 GiB" in refusal("t.xlsx")
    with pytest.raises(InputError, match="unzipped, it is larger than 1 GiB"):
        images.read_images(Path("t.xlsx").rename("t.npz"), ["y"])


@pytest.mark.parametrize("side", [9000, 10_000, 60_000])
def test_an_image_is_refused_by_its_header(side):
    Path("images/a").mkdir(parents=True)
    Path("images/a/1.pgm").write_text(f"P5 {side} {side} 255 ")
    with pytest.raises(InputError, match="more than 80,000,000 pixels"):
        images.read_images(Path("images"), ["label"])


def test_a_folder_is_refused_after_its_first_image():
    for number in range(90):
        Path(f"images/{number}").mkdir(parents=True)
        Path(f"images/{number}/1.png").write_text("never opened")
    Image.new("RGB", (2000, 2000)).save("images/0/1.png")
    with pytest.raises(InputError, match="more than 1 GiB of pixels"):
        images.read_images(Path("images"), ["label"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 500}]", "10,000,000 characters"),
        (f"a: [{'1,' * 50_001}]", "more than 50,000 values"),
    ],
    ids=["characters", "values"],
)
def test_a_scenario_that_expands(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, "s.yaml")


def test_a_molecule_too_large_for_its_matrix():
    with pytest.raises(InputError, match="row 2 below the header has 200,000 atoms"):
        read_molecules(["C", "C" * 200_000], ["0", "1"], Encoding(degree=True, standardise=True), 0)


def test_too_many_texts_or_cases(monkeypatch):
    monkeypatch.setattr(texts, "MOST_TEXTS", 2)
    monkeypatch.setattr(source, "MOST_CASES", 2)
    Path("t.txt").write_text("name,age,city\n\nAl,1,Rome\n\nBo,2,Lima\n\nCy,3,Oslo\n")
    with pytest.raises(InputError, match="more than 2 texts"):
        texts.read(Path("t.txt"), None, None, "utf-8")
    with pytest.raises(InputError, match="more than 2 rows; set `cases`"):
        load(scenario(lambda _: "No.") | {"data": {"path": "t.txt", "secret": "city"}})


def test_a_reply_that_is_too_long_is_an_error(audit):
    result = audit(lambda _: "x" * 1_000_001, data={"cases": 2, "candidates": 2, "practice": 2})
    assert result.exit_code == 3
    assert "longer than 1,000,000 characters" in str(result.json["failures"])
