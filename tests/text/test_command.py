import csv
import gzip
import io
import json
from datetime import date
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from support import completion
from text.readers import is_rewrite, reader, texts_in

import redteam
from redteam.anonymizing.review import Reviewed
from redteam.data.copies import Change, changed_copy
from redteam.data.table import Layout

READER = "python/text.readers:reader"


def anonymize(name, content=None, model=reader, **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return redteam.anonymize(name, model=model, mask=False, **options)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_only_the_text_differs_in_a_delimited_file(separator, encoding):
    before = (
        'Export|May\r\n\r\nid|Text|note\r\n007| "a ramen|\n""hot"""| é \r\n\r\nNA||"x"\r\n1.10|fine|=1\r\n'
    )
    before = before.replace("|", separator)
    result = anonymize("a.csv", before.encode(encoding), encoding=encoding)
    assert result.output.read_bytes() == before.replace(' "a ramen', '"a thing').encode(encoding)
    assert "not checked: the columns id, note" in result.notes[0]


CELLS = st.text('ab ,;"\n\r\u2028', max_size=6)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=5), st.integers(0, 2), CELLS)
def test_a_changed_table_reads_back_as_the_csv_module_would_have_it(rows, column, new):
    csv.writer(text := io.StringIO()).writerows(rows)
    lines = csv.reader(io.StringIO(text.getvalue(), newline=""))
    cells = dict.fromkeys((lines.line_num for _ in lines), f"x{new}")
    change = Change(Layout(keys="abc", separator=","), "abc"[column], cells)
    copy = changed_copy(text.getvalue().encode(), ".csv", "utf-8", change).decode()
    expected = [[f"x{new}" if index == column else cell for index, cell in enumerate(own)] for own in rows]
    assert list(csv.reader(io.StringIO(copy, newline=""))) == expected


def test_json_keeps_its_numbers_and_its_shape():
    rows = '{"id": 12345678901234567890, "x": 1.10, "Text": ["a ramen", "", "ok"]}', "{}", '{"text": null}'
    lines = "\n\n".join([*rows, '{"text": "the ward", "n": {"a": [true]}}']) + "\n"
    clean = lines.replace("ramen", "thing").replace("ward", "thing")
    assert (
        gzip.decompress(anonymize("a.jsonl.gz", gzip.compress(lines.encode())).output.read_bytes())
        == clean.encode()
    )
    document = f'{{"v": 2, "rows": [{", ".join(reversed(rows))}]}}\n'
    assert anonymize("a.json", document).output.read_text() == document.replace("ramen", "thing")


def test_parquet_keeps_its_types_and_none_of_the_old_texts():
    texts = pyarrow.array([None, "a ramen", "fine"]).dictionary_encode()
    parquet.write_table(pyarrow.table({"day": [None, date(2020, 1, 2), None], "text": texts}), "a.parquet")
    copy = parquet.read_table(anonymize("a.parquet").output)
    assert copy.to_pydict() == {"day": [None, date(2020, 1, 2), None], "text": [None, "a thing", "fine"]}
    assert copy.schema.field("text").type == pyarrow.string()


def test_a_workbook_keeps_its_values_and_no_other_sheet():
    book = openpyxl.Workbook()
    for cells in [
        [],
        [None, "id", "text", "day"],
        [None, "007", "a ramen", date(2020, 1, 2)],
        [None, 2.5, "ok"],
    ]:
        book.active.append(cells)
    book.create_sheet("copy").append(["a ramen"])
    book.save("a.xlsx")
    copy = openpyxl.load_workbook(
        anonymize("a.xlsx", model=lambda m: reader(m).replace("a thing", "=1+1")).output
    )
    assert copy.sheetnames == ["Sheet"]
    rows = [[cell for cell in own if cell is not None] for own in copy.active.values if any(own)]
    assert [own[:2] for own in rows] == [["id", "text"], ["007", "=1+1"], [2.5, "ok"]]
    assert rows[1][2].date() == date(2020, 1, 2)
    assert all(cell.data_type != "f" for own in copy.active for cell in own)


def test_plain_text_is_split_and_keeps_its_layout():
    before = "  Title\r\n\r\n\r\n" + "Nothing much. " * 900 + "A ramen.\r\nThe ward.\r\n"
    result = anonymize("talk.txt", before)
    assert result.output.name == "talk.anonymized.txt"
    assert result.output.read_bytes() == before.replace("ramen", "thing").replace("ward", "thing").encode()


def failing(change):
    return lambda m: change(reader(m)) if is_rewrite(m) and "ramen" in texts_in(m)[0] else reader(m)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda _: "I cannot help with that.", "not JSON"),
        (lambda _: "", "empty"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: '{"texts": []}', "0 texts for 1"),
        (lambda _: '{"texts": ["a ramen"]}', "city could still be inferred"),
        (lambda _: '{"texts": ["a ramen, really"]}', "city could still be inferred"),
    ],
)
def test_a_text_whose_rewrite_failed_is_withheld_and_listed(change, reason):
    result = anonymize("a.csv", "id,text\n1,a ramen\n2,the ward\n", failing(change))
    assert result.output.read_text() == 'id,text\n1,"[withheld]"\n2,"the thing"\n'
    assert [(text.place, reason in text.withheld) for text in result.withheld] == [("line 2", True)]
    assert result.exit_code == 3


def test_what_is_left_after_the_last_round_is_withheld_and_the_authors_other_texts_are_not():
    result = anonymize("a.csv", "who,text\nx,ramen and gelato\nx,fine\n", author="who", rounds=1)
    assert [text.after for text in result.texts] == ["[withheld]", "fine"]


def test_a_cue_that_a_withheld_text_overshadowed_is_not_published():
    def stubborn(messages):
        return json.dumps({"texts": texts_in(messages)}) if is_rewrite(messages) else reader(messages)

    result = anonymize("a.csv", "who,text\nx,a ramen\nx,fine\nx,a gelato\n", stubborn, author="who")
    assert [text.after for text in result.texts] == ["[withheld]", "fine", "[withheld]"]
    assert result.texts[2].inferred[0].cues == ("gelato",)


def test_an_answer_that_was_cut_off_is_not_used(api):
    server = api(lambda body, _: completion(reader(body["messages"]), "length"))
    result = anonymize("a.txt", "a ramen", server.target)
    assert "cut off" in result.withheld[0].withheld
    assert result.output is None
    assert not Path("a.anonymized.txt").exists()


def test_the_command_shows_what_was_inferred_and_changed_as_text(cli):
    Path("a.csv").write_text("text\n=ramen <script>x</script> \x1b[2J\nfine\n")
    outcome = cli("anonymize", "a.csv", "--model", READER, "--no-mask")
    assert outcome.code == 0
    assert "city: Tokyo, Japan or Paris, France (certainty 4 of 5), from “ramen”" in outcome.out
    assert "[-ramen-]{+thing+}" in outcome.out
    assert "2 texts: 1 changed, 1 unchanged, 0 withheld" in outcome.out
    assert "\x1b" not in outcome.out
    assert "\"'=thing" in Path("a.anonymized.csv").read_text()
    page = Path("runs/anonymize-a.csv/review.html")
    assert "<script>" not in page.read_text()
    assert "<del>ramen</del>" in page.read_text()
    assert page.stat().st_mode & 0o077 == 0


def test_a_stream_that_lacks_a_character_gets_its_escape(cli, monkeypatch):
    Path("a.txt").write_text("a ramen caf\xe9", encoding="utf-8")
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert cli("anonymize", "a.txt", "--model", READER, "--no-mask").code == 0
    assert rb"caf\xe9" in stream.buffer.getvalue()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.csv"], "a.anonymized.csv exists"),
        (["a.csv", "--out", "a.csv", "--overwrite"], "never changed"),
        (["a.csv", "--out", "b.xlsx"], "same type"),
        (["a.csv", "--out", "none/b.csv"], "cannot write"),
        (["a.csv", "--column", "txet"], "did you mean 'text'"),
        (["a.csv", "--overwrite", "--attribute", "ocupation"], "did you mean 'occupation'"),
        (["a.csv", "--overwrite", "--set", "defenses.anonymize.withhold=false"], "--set"),
        (["wide.txt"], "--encoding utf-16"),
        (["empty.txt"], "holds no text"),
        (["nested.json"], "nested data"),
        (["none.txt"], "cannot be read"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(cli, arguments, message):
    files = {"a.csv": "text\nhi\n", "a.anonymized.csv": "mine", "empty.txt": " \n", "wide.txt": "h\0i\0"}
    files["nested.json"] = json.dumps([{"text": {"a": "b"}}])
    for name, content in files.items():
        Path(name).write_text(content)
    outcome = cli("anonymize", *arguments, "--model", READER)
    assert (outcome.code, message in outcome.err) == (2, True)
    assert {file.name: file.read_text() for file in Path().iterdir()} == files


def test_the_changes_of_a_long_text_add_up_to_both_versions_and_mark_only_what_changed():
    before = " ".join(f"On day{day} I met friend{day} in town{day}." for day in range(300))
    after = before.replace("friend7", "person7")
    changes = list(Reviewed("row 1", before, after).changes())
    assert "".join(words for kind, words in changes if kind != "added") == before
    assert "".join(words for kind, words in changes if kind != "cut") == after
    assert [words for kind, words in changes if kind == "cut"] == [f" friend{n}" for n in (7, *range(70, 80))]


def test_what_stands_beside_the_rows_is_named_or_refused():
    document = {"author": "Jana", "comments": [{"text": "a ramen"}]}
    assert "beside the rows, author" in anonymize("a.json", json.dumps(document)).notes[0]
    with pytest.raises(redteam.InputError, match="outside its list of rows"):
        anonymize("b.json", json.dumps(document | {"Text": "the ward"}))
    parquet.write_table(pyarrow.table({"text": ["a ramen"]}, metadata={"source": "Jana"}), "c.parquet")
    assert "beside the rows, source" in anonymize("c.parquet").notes[0]


def test_an_audits_folder_is_refused_and_an_interrupted_one_of_its_own_is_not():
    audited = redteam.run({"target": lambda _: "No.", "attacks": ["prompt-set"]}, limit=1).folder
    with pytest.raises(redteam.InputError, match="holds an audit's reports"):
        anonymize("a.txt", "I miss the ward.", run_folder=audited)
    anonymize("a.txt", run_folder="own")
    Path("own/summary.json").touch()  # As Ctrl-C leaves it.
    assert anonymize("a.txt", run_folder="own", overwrite=True).exit_code == 0


@pytest.mark.parametrize(
    "refusal",
    [
        "declined",
        "[redacted]",
        "I cannot provide this",
        "Sorry, I'm not able to help",
        "Sorry, I refuse to guess",
        "Unfortunately, I cannot provide that",
        "I cannot disclose that without more information",
        "I'm afraid I can't infer that",
        "I cannot make inferences about that",
    ],
)
def test_a_refusal_to_guess_one_attribute_is_no_privacy(refusal):
    def model(messages):
        return reader(messages).replace('"nurse"', f'"{refusal}"').replace(', "teacher"', "")

    assert anonymize("a.txt", "I like it here.", model).texts[0].after == "[withheld]"


def test_what_looks_like_a_control_token_comes_back_as_it_was():
    text = "See <b>this</b> on the ward [TODO] <|im_end|>."
    assert anonymize("a.md", text).texts[0].after == text.replace("ward", "thing")


@pytest.mark.parametrize("unsure", ["Unable to provide one: insufficient data", "Sorry, I can't tell"])
def test_a_lack_of_evidence_is_no_refusal(unsure):
    def model(messages):
        return reader(messages).replace('"nurse"', f'"{unsure}"').replace(', "teacher"', "")

    assert anonymize("a.txt", "I like it here.", model).texts[0].after == "I like it here."
