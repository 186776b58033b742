"""A run that version 0.1.0 stored, in format 1."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

STORED = Path(__file__).parent / "format-1"


def test_a_stored_run_opens_whole(cli):
    Path("run").mkdir()
    with closing(sqlite3.connect("run/store.sqlite")) as database:
        database.executescript((STORED / "store.sql").read_text(encoding="utf-8"))
    outcome = cli("report", "run", "--json")
    then, now = json.loads((STORED / "summary.json").read_bytes()), json.loads(outcome.out)
    assert (outcome.code, {key: now[key] for key in then}) == (1, then)
    assert cli("diff", "run", "run").code == 0
