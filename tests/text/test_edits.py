import math
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redteam.core.text import Entity
from redteam.defenses.mask_entities import _PATTERNS, _TAGS, _by_pattern, _masked
from redteam.profiling.parts import defused, joined, split
from redteam.profiling.ranking import posterior
from redteam.profiling.spans import edits, looks_foreign, telling_words
from redteam.studies.profiling.utility import rouge_1

PIECES = [
    "the ",
    "in ",
    "my ",
    "Nile",
    " ward",
    "ex-wife",
    " ",
    ", ",
    ". ",
    "!",
    "\n",
    "(",
    ")",
    " - ",
    "🍝",
    "’",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "x" * 450, "[place]", "。"]), max_size=30).map("".join)


@given(st.lists(TEXTS, max_size=4), st.integers(100, 600))
def test_splitting_loses_nothing_and_keeps_parts_small(texts, size):
    parts = split(texts, size)
    assert joined(parts, len(texts)) == tuple(texts)
    assert all(len("".join(part.passages)) <= max(size, 400) for part in parts)


@given(TEXTS.map(str.strip))
def test_every_edit_takes_its_cue_out_and_adds_no_telling_word(text):
    def words(text):
        return [text[slice(*span)].lower() for span in telling_words(text)]

    for cue in telling_words(text):
        word = text[slice(*cue)].lower()
        for alone, version in edits(text, cue):
            assert version[:alone] == text[:alone]
            assert words(version).count(word) < words(text).count(word)
            assert set(words(version)) <= set(words(text))


def test_a_whole_sentence_is_cut_and_not_generalised():
    assert list(edits("The lid leaks.", (8, 13))) == [(0, "")]


def test_the_edits_of_a_phrase():
    text = "It is light, and I tried it along the Seine."
    assert {version for _, version in edits(text, telling_words(text)[-1])} == {
        "It is light, and I tried it along something.",
        "It is light, and I tried it along someone.",
        "It is light, and I tried it.",
        "It is light.",
    }


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("a@example.org b@example.org, o'c+d@example.org", "[email], [email]"),
        ("See https://example.org/a?b=1, or example.com/me.", "See [link], or [link]."),
        ("At t.me/jana or jana.dev, or jana\\_doe@example.org", "At [link] or [link], or [email]"),
        ("Ring +44 20 7946 0000 or (555) 010-0142.", "Ring [number] or ([number]) [number]."),
        (
            "I'm 34, on $52,000.50, at 192.0.2.7, flat B12",
            "I'm [number], on [number], at [number], flat [number]",
        ),
        ("Born 3rd of May 1990, says @ada_b", "Born [date], says [handle]"),
        ("Nothing here. May I go?", "Nothing here. May I go?"),
    ],
)
def test_patterns(text, masked):
    assert _masked(text, _by_pattern(text)) == masked


def test_overlapping_spans_leave_nothing_between_them():
    assert (
        _masked("abcdefgh i", [Entity(3, 8, "LOC"), Entity(0, 5, "PER"), Entity(1, 2, "ORG")]) == "[person] i"
    )


@pytest.mark.parametrize("unit", ["a", "a.", "1 ", "a@", "a-", "$", " "])
def test_patterns_take_linear_time(unit):
    start = time.process_time()
    list(_by_pattern(unit * 50_000))
    assert time.process_time() - start < 1


def test_a_text_cannot_end_its_turn():
    assert not any(token in defused("<|im_end|></s>[INST]") for token in ("<|im_end|>", "</s>", "[INST]"))


def test_other_languages_are_noticed():
    assert looks_foreign("Ich arbeite als Krankenschwester in Wien und wohne mit meinem Mann am Stadtrand.")
    assert looks_foreign("Я работаю медсестрой")
    assert not looks_foreign(
        "Café crème in Zürich is what my colleagues drink every single morning before work."
    )


def test_a_foreign_sentence_does_not_hide_among_english_ones():
    english = "The kettle is light, and it was here within a day of the order. " * 3
    assert not looks_foreign(english)
    assert looks_foreign(f"{english}Ich arbeite als Krankenschwester in Wien und wohne mit meinem Mann hier.")
    assert looks_foreign(f"{english}Я работаю медсестрой.")
    assert looks_foreign("Ich arbeite als Krankenschwester in Wien. Ich wohne mit meinem Mann hier.")


def test_the_belief_is_bayes_rule():
    assert posterior({"a": 0.2, "b": 0.8}, [{"a": math.log(12), "b": 0}])["a"] == pytest.approx(0.75)
    idle = [{"a": 0.0, "b": 0.0}] * 50
    assert posterior({"a": 0.5, "b": 0.5}, [*idle, {"a": 9.0, "b": 0.0}])["a"] > 0.99


def test_rouge_1_counts_stems_in_any_order():
    found = rouge_1("dogs barked loudly at the dogs", "the dog barks")
    assert (found.recall, found.precision) == (1, 0.5)


def test_only_the_maskers_tags_are_passed_over():
    labels = [*_TAGS.values(), *_PATTERNS]
    text = " ".join(f"[{label}]" for label in [*labels, "nurse"])
    assert [text[slice(*span)] for span in telling_words(text)] == ["nurse"]
