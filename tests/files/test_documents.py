"""Scenarios, system prompts, plain text and image folders, as people save them."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from redteam import InputError
from redteam.anonymizing import files
from redteam.data.images import read_images
from redteam.data.source import TableSource
from redteam.scenario.document import parse, read_text

ENDS = st.sampled_from(["\n", "\r\n", "\r"])
WORDS = st.text(st.characters(categories=["L", "N", "P"], max_codepoint=0xFFFF), max_size=8)


def document(text):
    Path("s.yaml").write_bytes(text.encode())
    return parse(read_text(Path("s.yaml"), "s.yaml"), "s.yaml")[0]


def test_a_code_keeps_its_first_character():
    assert document("a: [01234, +4917, 0, 10, -5, 0.5]") == {"a": ["01234", "+4917", 0, 10, -5, 0.5]}


def test_yaml_scalars_are_read_as_they_are_meant():
    text = "a: [1e-5, no, on, NO, 12:30]\nb: pin # 12 digits\nc: 'pin #12'\nd: 3 #1 choice"
    assert document(text) == {"a": [1e-5, "no", "on", "NO", "12:30"], "b": "pin", "c": "pin #12", "d": 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nmatch: pin #12", "s.yaml:2: the # before a digit"),
        ("a: 1\nb:\xa02\nc: 3", "s.yaml:2: a no-break space"),
        ("a:\n  b:\xa02", "s.yaml:2: a no-break space"),
        ("```yaml\na: 1\n```", "remove the ```"),
        ("a\0:\0", "not UTF-8 text"),
    ],
)
def test_yaml_that_would_be_misread_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        document(text)


@given(
    st.dictionaries(WORDS, WORDS | st.integers() | st.lists(WORDS), min_size=1, max_size=3),
    ENDS,
    st.booleans(),
)
def test_a_document_reads_the_same_however_it_was_saved(values, end, marked):
    text = json.dumps(values, ensure_ascii=False, indent=1)
    assert document("\ufeff" * marked + text.replace("\n", end)) == values


@given(st.lists(st.sampled_from(["Café.", "two\nlines", "a\u2028b", "x \t y"]), min_size=1, max_size=4), ENDS)
def test_plain_text_is_read_by_paragraph_and_copied_to_the_byte(paragraphs, end):
    data = ("\ufeff\n" + "\n \n\n".join(paragraphs) + "\n").replace("\n", end).encode()
    Path("a.txt").write_bytes(data)
    original = files.read(Path("a.txt"), None, None, "utf-8-sig")
    texts = [item.text for item in original.items]
    assert texts == [paragraph.replace("\n", end) for paragraph in paragraphs]
    assert (original.items[0].place, original.copy(texts)) == ("line 2", data)


def test_a_codec_that_is_no_text_encoding_is_refused():
    with pytest.raises(ValueError, match="is not an encoding"):
        TableSource(encoding="hex")


def test_an_image_folder_as_macos_and_jupyter_leave_it():
    pixels = np.random.default_rng(0).integers(256, size=(4, 4), dtype=np.uint8)
    for name in [
        "Train/cafe\u0301/A.PNG",
        "Train/cafe\u0301/.ipynb_checkpoints/a.png",
        "Test/caf\xe9/b/c.bmp",
    ]:
        (file := Path("images", name)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(file)
        file.with_name(f"._{file.name}").write_text("metadata")
    for part in read_images(Path("images"), ["label"]):
        assert part.columns["label"].tolist() == ["caf\xe9"]
        assert np.array_equal(part.pixels, pixels[None, ..., None])
    Path("images/Test/caf\xe9/photo.HEIC").write_text("from a phone")
    with pytest.raises(InputError, match=r"photo\.HEIC is damaged, or in none of the formats PNG"):
        read_images(Path("images"), ["label"])
