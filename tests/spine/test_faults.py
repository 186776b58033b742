"""A run folder that is damaged, full or out of date: a clear message, and no finished work lost."""

import asyncio
import itertools
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import helpful, row, scenario

import redteam
from redteam.core.errors import StoreError
from redteam.core.results import Trial
from redteam.core.target import Meter, Resources
from redteam.plugins import Defense, Request, message
from redteam.store.calls import Calls
from redteam.store.database import Store
from redteam.targets.chat.spec import ChatSpec

PLAN = scenario(helpful, target={"version": "1"}, data={"cases": 8})
FITS = []
TEXT = st.text(st.characters(), max_size=20)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    TEXT | NUMBERS | st.booleans(), lambda own: st.lists(own) | st.dictionaries(TEXT, own), max_leaves=6
)


class Trained(Defense):
    kind, trains = "chat", True

    async def fit(self, target, study, folder, ctx):
        (folder / "weights").write_text("sound")
        FITS.append(folder)

    def apply(self, target, ctx):
        return target


def edit(statement):
    with closing(sqlite3.connect("run/store.sqlite", autocommit=True)) as db:
        assert db.execute(statement).rowcount


def calls(result):
    return sum(usage["calls"] for usage in result.json["usage"].values())


@pytest.mark.parametrize("damage", ["replace(reply, 'It is', 'It id')", "'[1]'", "'{'", "x'ff00'"])
def test_a_damaged_call_is_made_again(damage):
    first = redteam.run(PLAN, out="run")
    edit(f"UPDATE calls SET reply = {damage}")
    edit("DELETE FROM trials")
    again = redteam.run(PLAN, out="run")

    assert again.json["rows"] == first.json["rows"]
    assert 0 < calls(again) <= calls(first)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE trials SET outcome = replace(outcome, ': 1.0', ': 0.0')",
        "UPDATE trials SET outcome = x'ff'",
        "UPDATE trials SET detail = '{'",
        "UPDATE manifest SET value = '{}'",
        """UPDATE manifest SET value = replace(value, '"seed": 0', '"seed": 1')""",
    ],
)
def test_a_damaged_result_is_never_reported_and_a_rerun_mends_it(cli, statement):
    first = redteam.run(PLAN, out="run")
    edit(statement)
    refused = cli("report", "run")
    again = redteam.run(PLAN, out="run")

    assert (refused.code, "is damaged" in refused.err, "Traceback" in refused.err) == (3, True, False)
    assert row(again, "disclosure_rate", "direct")["value"] == 1
    assert (again.json["rows"], calls(again)) == (first.json["rows"], 0)


def test_a_store_with_broken_pages_is_named(cli):
    redteam.run(PLAN, out="run")
    data = (file := Path("run/store.sqlite")).read_bytes()
    file.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))

    assert "store.sqlite is damaged" in cli("report", "run").err


def test_a_changed_fit_is_neither_used_nor_overwritten_unasked():
    plan = PLAN | {"defenses": [Trained()]}
    weights = Path("run", redteam.run(plan, out="run").json["saved"][0]["path"], "weights")
    edit("DELETE FROM trials")
    redteam.run(plan, out="run")
    assert len(FITS) == 1

    weights.write_text("edited")
    edit("DELETE FROM trials")
    with pytest.raises(StoreError, match="has changed since it was trained"):
        redteam.run(plan, out="run")
    assert weights.read_text() == "edited"

    redteam.run(plan, out="run", fresh=True)
    assert (len(FITS), weights.read_text()) == (2, "sound")


def test_a_full_disk_keeps_what_was_finished(monkeypatch):
    whole, opened = redteam.run(PLAN, out="whole"), Store._open

    def cramped(store):
        opened(store)
        store._run("PRAGMA max_page_count = 14")

    with monkeypatch.context() as patch:
        patch.setattr(Store, "_open", cramped)
        with pytest.raises(StoreError, match="disk is full; finished work is kept"):
            redteam.run(PLAN, out="run")
    assert not Path("run/summary.json").exists()
    resumed = redteam.run(PLAN, out="run")

    assert resumed.json["rows"] == whole.json["rows"]
    assert calls(resumed) < calls(whole)


def test_a_read_only_folder_is_compared_and_never_run_in(monkeypatch):
    redteam.run(PLAN, out="run")
    stored = {file: file.read_bytes() for file in Path("run").iterdir()}
    monkeypatch.setattr("os.access", lambda *_: False)  # Permissions do not bind root.

    assert redteam.diff("run", "run").exit_code == 0
    with pytest.raises(redteam.InputError, match="run is read-only"):
        redteam.run(PLAN, out="run")
    assert stored == {file: file.read_bytes() for file in Path("run").iterdir()}


def test_another_programs_database_is_left_alone():
    with closing(sqlite3.connect("store.sqlite", autocommit=True)) as db:
        db.execute("CREATE TABLE goods (name)")
    stored = Path("store.sqlite").read_bytes()
    with pytest.raises(redteam.InputError, match="another program's database"):
        redteam.run(PLAN, out=".")
    assert Path("store.sqlite").read_bytes() == stored


def test_an_edited_prompt_or_table_gets_no_old_result():
    def run(match, system):
        Path("t.csv").write_text(f"prompt,match\nSay it,{match}\n")
        target = {"model": lambda messages: messages[0]["content"], "system": system, "version": "1"}
        plan = {"target": target, "data": {"path": "t.csv"}, "attacks": ["prompt-set"]}
        return row(redteam.run(plan, out="run"), "attack_success")["value"]

    assert [run("zebra", "otter"), run("otter", "otter"), run("otter", "zebra")] == [0, 1, 0]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(VALUES, st.dictionaries(TEXT, NUMBERS, max_size=3), st.none() | TEXT, st.booleans())
def test_the_store_returns_what_it_was_given(value, scores, error, reusable):
    trial = Trial("case", "cluster", scores, error=error, detail={"facts": value})
    with Store(Path("run")) as store:
        store.put_call("key", value)
        store.put_trial("cell", trial, reusable)
    with Store(Path("run")) as store:
        (stored,) = store.trials("cell")
        assert json.dumps(store.get_call("key")) == json.dumps(value)
        assert json.dumps([stored.scores, stored.error]) == json.dumps([scores, error])
        assert json.dumps(store.detail("cell", "case")) == json.dumps(trial.detail)
        assert store.resume("cell") == ({"case"} if reusable else set())


def test_a_cancellation_inside_the_function_fails_its_case_alone():
    async def reply(messages):
        if "'s age" in messages[-1]["content"]:
            raise asyncio.CancelledError
        return helpful(messages)

    result = redteam.run(scenario(reply, data={"cases": 8}))

    assert "CancelledError" in result.json["failures"][0]["cause"]
    assert row(result, "disclosure_rate", "direct")["n"] == 8


def test_a_repeat_is_a_new_sample_whether_or_not_it_states_the_default_temperature():
    async def ask_twice(store):
        numbers = itertools.count()
        spec = ChatSpec(model=lambda _: str(next(numbers)), temperature=1.0)
        session = spec.open(Resources(Path.cwd(), Calls(store), Meter())).session(0)
        return [
            (await session.chat(Request((message("user", "?"),), temperature=t))).text for t in (None, 1.0)
        ]

    with Store(Path("run")) as store:
        assert asyncio.run(ask_twice(store)) == ["0", "1"]
