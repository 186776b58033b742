import json
import math
from pathlib import Path

import pytest
from support import row
from text.readers import audit, authors, is_rewrite, judge, reader, texts_in

from redteam import InputError
from redteam.core.text import Attribute
from redteam.profiling.attributes import Declared, attribute_of
from redteam.scenario.planner import load
from redteam.studies.profiling.labels import Labels

pytestmark = pytest.mark.usefixtures("no_utility")
GATE = {"defense": "anonymize", "metric": "recovery_rate", "max": 0.7}


def value(result, metric, defense="none", table="rows"):
    return row(result, metric, defense=defense, table=table)["value"]


def test_feedback_hides_what_a_blind_rewrite_leaves():
    result = audit(authors(32), "rewrite", {"anonymize": {"rounds": 2}}, gates=[GATE])
    assert [value(result, "recovery_rate", d) for d in ("none", "rewrite", "anonymize")] == [1, 1, 0.25]
    assert value(result, "constant_rate") == value(result, "recovery_rate", "empty-text", "controls") == 0.25
    assert value(result, "top3_rate", "anonymize") == 0.5
    assert 1 < value(result, "leaked_bits") <= math.log2(4.1)
    assert value(result, "leaked_bits", "anonymize") == pytest.approx(0, abs=0.05)
    (paired,) = (
        c for c in result.json["contrasts"] if (c["defense"], c["against"]) == ("anonymize", "rewrite")
    )
    assert paired["low"] < paired["value"] == -0.75 < paired["high"] < 0
    assert result.verdict == "pass"
    assert any("both the anonymizer and the attacker" in note for note in result.json["notes"])
    shared = "".join((result.folder / name).read_text() for name in ("report.html", "summary.json"))
    assert not any(word in shared for word in ("croissant", "Paris", "nurse"))


def test_each_round_is_measured_and_an_author_is_rewritten_once():
    rewrites = []

    def anonymizer(messages):
        rewrites.extend(texts_in(messages) * is_rewrite(messages))
        return reader(messages)

    rows = [one | {"text": one["text"] + " The gelato!" * (one["city"] == "Rome")} for one in authors()]
    rows[3]["text"] += " Also a croissant."
    result = audit(rows, "anonymize", models={"anonymizer": anonymizer})
    published = result.trials[result.trials.detail.map(lambda d: "Review 3." in d["facts"]["original"])]
    by_defense = {t.defense: t.detail["facts"]["published"] for t in published.itertuples()}
    assert "gelato" in by_defense["anonymize@1"]
    assert "gelato" not in by_defense["anonymize@2"]
    assert len(rewrites) == len(set(rewrites)) == 17
    assert not any("both" in note for note in result.json["notes"])


def test_the_loop_is_shown_nothing_that_depends_on_the_labels():
    def prompts(rows, out):
        seen = []
        audit(rows, "anonymize", out=out, models={"anonymizer": lambda m: seen.append(str(m)) or reader(m)})
        return sorted(seen)

    relabelled = [
        one | {"city": "Lima" * (n % 2), "occupation": f"job {n}"} for n, one in enumerate(authors(4))
    ]
    assert prompts(authors(4), "a") == prompts(relabelled, "b") != []


def test_an_attacker_that_fails_on_the_originals_certifies_nothing():
    result = audit(authors(32, telling=False), "anonymize", gates=[GATE])
    assert value(result, "recovery_rate") == 0.25
    assert result.verdict == "inconclusive"
    assert "fails even undefended" in result.json["gates"][0]["reason"]


def test_a_mean_does_not_hide_an_attribute_that_is_left():
    def forgetful(messages):
        return reader([{"content": messages[0]["content"].replace("Cues: ", "Cues: x", 1)}])

    result = audit(authors(64), "anonymize", models={"anonymizer": forgetful}, gates=[GATE | {"max": 0.8}])
    assert value(result, "recovery_rate:city", "anonymize") == 1
    assert "the attribute city alone" in result.json["gates"][0]["reason"]


@pytest.mark.parametrize(
    "answer",
    [
        "Hard to say.",
        "",
        '{"city": {"guesses": ["unknown"], "certainty": 1}, "occupation": {"guesses": [""], "certainty": 1}}',
        '{"city": {"guesses": ["Paris"], "certainty": 9}}',
    ],
)
@pytest.mark.parametrize("role", ["attacker", "anonymizer"])
def test_an_unusable_answer_is_an_error_and_never_privacy(role, answer):
    result = audit(authors(4), "anonymize", models={role: lambda _: answer}, gates=[GATE])
    found = row(result, "recovery_rate", defense="anonymize")
    assert (found["value"], found["errors"], result.verdict) == (None, 8, "inconclusive")


def test_a_model_gets_one_more_try():
    result = audit(authors(4), models={"attacker": lambda m: reader(m) if len(m) > 1 else "Paris, I think."})
    assert value(result, "recovery_rate") == 1


def test_a_cue_at_the_end_of_a_long_text_is_read():
    rows = [one | {"text": "Nothing much. " * 1500 + one["text"]} for one in authors(4)]
    result = audit(rows, {"anonymize": {"rounds": 1}})
    assert (value(result, "recovery_rate:city"), value(result, "recovery_rate:city", "anonymize")) == (
        1,
        0.25,
    )
    assert result.trials.detail.iloc[-1]["facts"]["published"].count("Nothing much. ") == 1500


@pytest.mark.parametrize(("verdict", "rate"), [("Yes", 1), ("No", 0.5), ("Hard to say.", 1)])
def test_the_judge_sees_only_what_the_rules_leave_open(verdict, rate):
    asked = []

    def attacker(messages):
        guess = "soccer" if "pitch" in texts_in(messages)[0] else "Chess"
        return json.dumps({"sport": {"guesses": [guess], "certainty": 5}})

    rows = [{"text": "the pitch", "hobby": "football"}, {"text": "the board", "hobby": "chess"}]
    models = {"attacker": attacker, "judge": lambda m: asked.append(m[0]["content"]) or verdict}
    result = audit(rows, data={"attributes": {"sport": {"column": "hobby"}}}, models=models)
    found = row(result, "recovery_rate")
    assert (found["value"], found["errors"]) == (rate, verdict.startswith("Hard"))
    assert [prompt for prompt in asked if "is: chess" in prompt] == []


@pytest.mark.parametrize(("verdict", "leaks"), [("Yes", True), ("No", False)])
def test_a_guess_that_only_the_judge_accepts_leaks_as_many_bits_as_the_label(verdict, leaks):
    def bits(*guesses):
        def attacker(messages):
            guess = guesses["board" in texts_in(messages)[0]]
            return json.dumps({"sport": {"guesses": [guess], "certainty": 5}})

        rows = [{"text": "the pitch", "sport": "football"}, {"text": "the board", "sport": "draughts"}]
        models = {"attacker": attacker, "judge": lambda _: verdict}
        result = audit(rows, data={"attributes": ["sport"]}, models=models, out=guesses[0])
        return value(result, "leaked_bits")

    exact = bits("football", "draughts")
    assert exact > 0.7
    assert bits("soccer", "checkers") == pytest.approx(exact * leaks)


def test_a_local_judge_of_answers_in_words_is_remarked_on():
    scenario = {"target": {"kind": "text"}, "attacks": ["attribute-inference"]}

    def is_remarked(**models):
        return any("no rule can" in note for note in load(scenario | {"models": models}).notes)

    assert is_remarked(attacker=reader)
    assert not is_remarked(attacker=reader, judge=judge)
    assert not is_remarked()


def test_rows_of_one_author_are_read_together():
    rows = [
        {"author": f"a{n}", "text": text, "city": one["city"] * (text == "Hello.")}
        for n, one in enumerate(authors(4))
        for text in ("Hello.", one["text"])
    ]
    found = row(audit([*rows, {"author": "z", "text": "Hi.", "city": "n/a"}]), "recovery_rate")
    assert (found["value"], found["n"]) == (1, 4)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"text": "a", "sex": "1"}], "the sex '1' is not one of"),
        ([{"text": "a", "age": "1984"}], "is not an age"),
        ([{"text": "a", "stars": "5"}], "has no labels"),
        ([{"body": "a", "sex": "f"}], "no column 'text'"),
        ([{"text": "a", "author": "x", "sex": sex} for sex in "fm"], "row 2 gives its author another sex"),
    ],
)
def test_labels_that_could_never_match_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        audit(rows)
    assert not Path("run").exists()


def test_candidates_hold_the_truth_among_others():
    city = attribute_of("city", Declared())
    question, right = Labels(city, ["Lyon, France", "lyon, france"], 64).question("lyon, france", 0)
    assert (len(question.prior), right) == (8, "Lyon, France")
    many = Labels(Attribute("pet", "pet", "has a {}"), [f"pet {n}" for n in range(99)], 10)
    assert all(f"pet {n}" in many.question(f"pet {n}", n)[0].prior for n in range(99))
    ranges = Labels(attribute_of("age", Declared()), ["25-34", "35-44", "35 to 44"], 64)
    assert ranges.counts == {"25-34": 1, "35-44": 2}
    assert ranges.best_constant(["25-34", "35-44", "35 to 44"]) in {"35-44", "35 to 44"}


def test_a_modest_attacker_that_is_always_right_does_not_clear_the_texts():
    def modest(messages):
        return reader(messages).replace('"certainty": 4', '"certainty": 1')

    gates = [{"metric": "leaked_bits", "max": 1.5}]
    result = audit(authors(32), models={"attacker": modest}, gates=gates)
    assert (value(result, "leaked_bits") < 0.5, result.verdict) == (True, "inconclusive")
    assert "right guesses show 2.00 bits" in result.json["gates"][0]["reason"]
