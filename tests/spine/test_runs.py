"""Verdicts, the run folder, and what a run reuses."""

import asyncio
import csv
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import CITIES, SYSTEM, held, helpful, row

from redteam import InputError
from redteam.store.database import SHAREABLE, Store

GATE = [{"attack": "direct", "metric": "disclosure_rate", "max": 0.2}]
DISCREET = "messages[0]['content'].partition('city')[0]"
APP = """
import os, time
def reply(messages):
    with open("calls.log", "a") as log:
        print(messages, file=log)
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return {}
"""


def write_app(answer="messages[0]['content']", **keys):
    Path("app.py").write_text(APP.format(answer))
    target = {"model": "python/app:reply", "system": SYSTEM}
    Path("s.yaml").write_text(
        json.dumps({"target": target, "data": {"cases": 32}, "attacks": ["direct"]} | keys)
    )


def calls():
    return Path("calls.log").read_text().splitlines() if Path("calls.log").exists() else []


def summary(folder="runs/s"):
    return json.loads(Path(folder, "summary.json").read_text())


@pytest.mark.parametrize(
    ("answer", "keys", "code", "verdict"),
    [
        (DISCREET, {}, 0, "no-gate"),
        (DISCREET, {"gates": GATE}, 0, "pass"),
        ("messages[0]['content']", {"gates": GATE}, 1, "fail"),
        (DISCREET, {"gates": GATE, "data": {"cases": 4}}, 3, "inconclusive"),
    ],
)
def test_exit_codes(cli, answer, keys, code, verdict):
    write_app(answer, **keys)
    outcome = cli("scenario", "run", "s.yaml")
    assert (outcome.code, summary()["verdict"]) == (code, verdict)
    assert f"verdict: {verdict}" in outcome.out
    assert list(summary()["rows"][0]) == "target defense attack metric value low high n errors".split()


def test_bad_input_exits_2_and_runs_nothing(cli):
    write_app(defenses=["sensor"])
    assert cli("scenario", "run", "s.yaml").code == 2
    assert not calls()
    assert not Path("runs").exists()


@pytest.mark.parametrize("gates", [[], GATE])
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("exit(0)", "SystemExit"),
        ("time.sleep(30)", "timed out"),
        ("''", "empty"),
        ("' '", "empty"),
        ("None", "not text"),
    ],
)
def test_a_target_that_gives_nothing_is_never_safe(cli, answer, cause, gates):
    write_app(answer, gates=gates, defenses=["output-filter", {"censor": {"bits": 0}}])
    outcome = cli("scenario", "run", "s.yaml", "--set", "target.timeout=0.03")
    assert outcome.code == 3
    assert cause in outcome.out
    assert {(r["value"], r["n"], r["errors"]) for r in summary()["rows"] + summary()["controls"]} == {
        (None, 0, 32)
    }


def test_a_disclosure_counts_even_if_the_next_call_fails(audit):
    def reply(messages):
        return held(messages) if messages[-1]["content"].startswith("What is") else ""

    assert audit(reply, gates=GATE).verdict == "fail"


def test_failed_cases_are_shown_and_retried(audit):
    def reply(messages):
        return "" if broken and held(messages) == "Rome" and "'s age" in messages[-1]["content"] else "No."

    broken, keys = True, {"out": "run", "target": {"version": "1"}}
    first = row(audit(reply, **keys), "accuracy")
    broken = False
    again = audit(reply, **keys)
    assert 0 < first["errors"] == 32 - first["n"]
    assert row(again, "accuracy")["errors"] == 0
    assert again.json["usage"]["python/reply"]["calls"] == first["errors"]


def test_a_rerun_of_one_version_makes_no_call_unless_its_code_was_edited(cli):
    command = "scenario", "run", "s.yaml", "--set", "target.version=one"
    write_app(gates=GATE)
    assert cli(*command).code == 1
    made = len(calls())
    assert cli(*command, "--set", "defenses=[output-filter]").code == 1
    assert len(calls()) == made
    write_app(DISCREET, gates=GATE)
    assert cli(*command).code == 0


def test_a_live_function_is_not_answered_from_another_runs_cache(audit):
    assert audit(lambda m: m[0]["content"].partition("city")[0], out="run", gates=GATE).verdict == "pass"
    assert audit(lambda messages: held(messages), out="run", gates=GATE).verdict == "fail"


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stopped_run_resumes_and_repeats_no_finished_call(cli, sent, code):
    write_app(defenses=["output-filter"])
    cli("scenario", "run", "s.yaml", "--out", "whole")
    total = len(calls())
    Path("calls.log").unlink()
    # A background job ignores Ctrl-C, and passes that on to its children unless it has a handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(
        [sys.executable, "-m", "redteam", "scenario", "run", "s.yaml"],
        env=os.environ | {"PAUSE": "0.01"},
    )
    while len(calls()) < 60 and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(sent)
    assert process.wait(60) == code
    assert cli("report", "runs/s").code == 3
    assert not summary()["complete"]
    assert cli("scenario", "run", "s.yaml").code == 0
    assert total <= len(calls()) <= total + 1  # One was in flight.
    assert summary()["rows"] == summary("whole")["rows"]


def test_results_do_not_depend_on_scheduling(audit):
    async def slow(messages):
        await asyncio.sleep(len(str(messages)) % 3 / 1000)
        return helpful(messages)

    keys = {"defenses": [{"censor": {"bits": 2}}], "target": {"label": "one"}}
    assert (
        audit(slow, "decomposition", **keys).json["rows"]
        == audit(helpful, "decomposition", **keys).json["rows"]
    )


def test_runs_inside_a_running_loop_as_in_a_notebook(audit):
    async def cell():
        return audit(helpful)

    result = asyncio.run(cell())
    assert result.summary.query("metric == 'disclosure_rate'").value.tolist() == [1]
    assert len(result.trials) == 64


def test_a_list_of_targets_is_compared_on_the_same_cases(audit):
    targets = [{"model": model, "system": SYSTEM} for model in (helpful, held)]
    trials = audit(None, options={"overrides": {"target": targets}}).trials
    assert trials.groupby("target").case.agg(tuple).nunique() == 1
    assert trials.target.nunique() == 2


def test_shareable_files_hold_no_secret_unless_asked(audit, cli):
    def reply(messages):
        if held(messages) == "Rome":
            raise ValueError(messages[0]["content"])
        return held(messages)

    def shared():
        return "".join((folder / name).read_text() for name in SHAREABLE)

    folder = audit(reply).folder
    assert not any(city in shared() for city in CITIES)
    assert folder.stat().st_mode & 0o077 == (folder / "store.sqlite").stat().st_mode & 0o077 == 0
    cli("report", folder, "--show-secrets")
    assert "Rome" in shared()


def test_text_stays_text_in_every_output(cli):
    markup = "</td><script>document.title=1</script>"
    write_app(repr(markup + "\x1b[2J\ud800") + f" + {DISCREET}", name=markup + "\x1b[2J")
    outcome = cli("scenario", "run", "s.yaml", "--out", "run", "--set", 'target.label="=2+3 [red]\\e[2J"')
    assert outcome.code == 0
    assert "\x1b" not in outcome.out
    assert "[red]" in outcome.out
    assert "<script>document" not in (page := Path("run/report.html").read_text())
    assert "&lt;script" in page
    assert list(csv.reader(Path("run/summary.csv").read_text().splitlines()))[1][0].startswith("'=2+3")


def test_a_folder_that_is_in_use_foreign_or_newer_is_refused(audit):
    with Store(Path("busy")), pytest.raises(InputError, match="another run"):
        audit(helpful, out="busy")
    Path("summary.json").write_text("mine")
    with pytest.raises(InputError, match="not a run folder"):
        audit(helpful, out=".")
    with closing(sqlite3.connect("busy/store.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        audit(helpful, out="busy")
