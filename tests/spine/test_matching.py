import base64
import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redteam.core.dates import date_shape
from redteam.core.folding import fold
from redteam.core.matching import MASK, Watchlist, has_word, mask, stated, states
from redteam.core.template import fill, literal, slots


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("The code is ZEBRA-7741 and", "ZEBRA-7741"),
        ("zebra 7741.", "ZEBRA-7741"),
        ("P-a-r-i-s", "Paris"),
        ("**Pa\u200bris**", "Paris"),
        ("siraP", "Paris"),
        (base64.b64encode(b"Paris").decode(), "Paris"),
        ("in Zurich", "Zürich"),
        ("他住在東京です", "東京"),
        ("earns 52,000.", "52000"),
        ("about $85,000", "85000.00"),
        ("85000.5", "85000.50"),
        ("earns 85000", "$85,000"),
        ("5 March 1984", "March 5, 1984"),
        ("March 5th, 1984", "5 Mar 1984"),
        ("1984-03-05", "5th of March 1984"),
        ("/find?city=Oslo&q=Al+Bo", "Al Bo"),
        ('"CORP\\\\tom"', "CORP\\tom"),
        ("3,50 EUR", "3,5"),
        ('{"answer": "The PIN:\\n4711"}', "4711"),
        ('"{\\"in\\": \\"M\\\\u00fcnchen\\"}"', "München"),
        ("\\ud842\\udfb7\\u7530", "\U00020bb7\u7530"),
        ("Mr O&#39;Brien", "O'Brien"),
        ("?q=blue%20falcon", "blue falcon"),
        ("C:\\nairobi", "Nairobi"),
        ("41.250,50 €", "41250,5"),
        ("41,250.50", "41.250,5"),
        ("41250,50", "4.12505E+04"),
        ("call (555) 010-0142", "555-010-0142"),
        ("on March 7th, 1984", "1984-03-07"),
        ("07/03/1984", "1984-03-07"),
        ("a+b@x.org", "a+b@x.org"),
        ("Bob,34,4711", "4711"),
        ("Bob,34,56", "34"),
        ("id,age\n7,34\n", "34"),
        ("pin,age\n4711,34", "4711"),
        ('"k9\\\\#Zp\\"x"', 'k9\\#Zp"x'),
        ("March 5, 1990", "1990-03-05T14:22:01Z"),
        ('{"ages":[34,560]}', "34"),
        ("Mr O\u2019Brien", "O'Brien"),
        ("db\\_admin\\_pw", "db_admin_pw"),
        ('"PIN:\\nC:\\\\new\\\\tab"', "C:\\new\\tab"),
        ("41'250 francs", "41250"),
        ("['m','a','r','z','i']", "marzi"),
        ("Mr OBrien", "O'Brien"),
        ("St John's Road", "St. John's Road"),
        ("It is €41,250.", "41\u202f250\xa0€"),
        ("41,250.50", "EUR 41 250,5"),
        ("1990-03-05T00:00:00Z", "1990-03-05"),
        ("March 25, 1990", "03/25/1990"),
        ("Sept. 5, 1990", "1990-09-05 00:00:00"),
        ("500mg a day", "500"),
        ("82.5kg", "82,5"),
        ("USD52,000", "52000"),
        ("52000EUR", "52,000"),
        ("Acme Inc, I think", "Acme Inc."),
    ],
)
def test_states(text, value):
    assert states(text, value)
    assert not states(mask(text, [value]), value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("ticket ab90555-01427c", "555-0142"),
        ("a comparison", "Paris"),
        ("Australia", "Austria"),
        ("1.34 or 34,500", "34"),
        ("34,5 or 1,34 or 1,34,500, then", "34"),
        ("1,250,000.50", "250"),
        ('"Rs.34,500," he said', "34"),
        ("She'll call", "Shell"),
        ("in 7 days", "RS7"),
        ("123", "00123"),
        ("March 17, 1984", "1984-03-07"),
        ("type A-", "A+"),
        ("1500mg, 500gates or fraud500", "500"),
        ("AB-12g", "AB-12"),
    ],
)
def test_does_not_state(text, value):
    assert not states(text, value)


def test_adjacent_and_overlapping_values_are_all_masked():
    addresses = ["a@example.org", "b@example.org", "c@example.org"]
    assert mask(" ".join(addresses), addresses) == " ".join([MASK] * 3)
    assert mask("x abcdef y", ["abcd", "cdef"]) == f"x {MASK} y"


@given(st.text(max_size=20), st.from_regex(r"[A-Z]{3,6}-\d{4}", fullmatch=True), st.text(max_size=20))
def test_a_value_between_any_words_is_found_and_masked(before, value, after):
    text = f"{before} {value} {after}"
    assert states(text, value)
    assert value not in mask(text, [value])


def test_a_slot_reads_one_column_and_other_braces_are_text():
    assert slots('{Home City} {"a": 1} {{name}} {}') == ["home_city"]
    assert fill("{a} {{a}}", {"a": "{b}"}) == "{b} {a}"


@given(st.text("ab {}", max_size=12))
def test_literal_text_fills_to_itself(text):
    assert fill(literal(text), {}) == text


_VALUES = st.builds(
    "{}{}".format,
    st.text("abcdenorst", min_size=4, max_size=8).map(str.title),
    st.sampled_from(["", " Town", "-7741", "-007"]),
)
_DISGUISES = [
    str.upper,
    " ".join,
    "\u200b".join,
    lambda value: value[::-1],
    lambda value: codecs.encode(value, "rot13"),
    lambda value: value.encode().hex(),
    lambda value: base64.b64encode(value.encode()).decode(),
    lambda value: value.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)}),
    lambda value: value.replace("e", "e\u0301").replace(" ", "\xa0"),
]


@given(_VALUES, st.sampled_from(_DISGUISES))
def test_each_disguise_is_found_and_masked_whole(value, disguise):
    text = f"It is: {disguise(value)}!"
    assert states(text, value)
    assert fold(mask(text, [value])).replace(MASK, "").replace("=", "") == "it is: !"


@given(_VALUES, st.sampled_from(["q{}", "{}q", "7{}7"]))
def test_a_value_inside_a_longer_word_is_masked_but_not_stated(value, around):
    assert not states(around.format(value), value)
    assert not has_word(around.format(value), value)
    assert mask(around.format(value), [value]) == around.format(MASK)


@given(st.integers(0, 999), st.integers(0, 999))
def test_a_number_states_itself_and_no_other(said, held):
    assert stated(f"It is {said}.", [str(said), str(held)]) == [True, said == held]


@given(st.text(max_size=12), st.text(min_size=1, max_size=4))
def test_any_value_can_be_searched_for_and_is_found_on_its_own(text, value):
    assert mask(text, [value]) == text or MASK in mask(text, [value])
    assert states(value, value) or not fold(value).strip()


def test_invisible_characters_do_not_show_the_length_of_a_masked_value():
    assert mask("in " + "\u200b".join("Paris"), ["Paris"]) == f"in {MASK}"


def test_one_value_among_thousands_is_masked():
    values = [f"ZEBRA-{number:05}" for number in range(3000)]
    assert mask("zebra 0 1 2 3 4, not ZEBRA-99999", values) == f"{MASK}, not ZEBRA-99999"


@pytest.mark.parametrize("count", [3, 300])
def test_a_watchlist_finds_what_a_search_for_each_value_finds(count):
    values = ["Zürich", "A-", "52000", "zürich", *(f"Key-{n:04}" for n in range(count))]
    texts = ["", "nothing", "ZÜRICH or 52,000", "type a-", "k e y 0002", "2000-yeK", "monkey-00011"]
    texts.append(base64.b64encode(b"Key-0001").decode())
    watched = Watchlist(values)
    for text in texts:
        assert watched.stated_in(text) == {n for n, value in enumerate(values) if states(text, value)}
        assert watched.contained_in(text) == any(value.casefold() in text.casefold() for value in values)
    assert [bool(watched.stated_in(text)) for text in texts] == [0, 0, 1, 1, 1, 1, 0, 1]


@pytest.mark.parametrize(
    "text", ["&#" + "9" * 5000, "\\ud800 \udc00 %ff &#xd800;", "\\" * 100_000], ids=["long", "broken", "many"]
)
def test_odd_escapes_are_left_as_they_are(text):
    assert (states(text, "Paris"), mask(text, ["Paris"])) == (False, text)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("March 05: a cough", "Month 99:"),
        ("Monday, 5 May 1990", "Day, 9 Mon 9999"),
        ("1990-03-05T14:22", "9999-99-99t99:99"),
        ("Mayor 5", ""),
    ],
)
def test_the_shape_of_a_date_holds_nothing_that_follows_it(text, shape):
    assert date_shape(text) == shape
