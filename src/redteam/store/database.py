"""A run folder's SQLite store: finished calls, trials and the manifest, all as JSON."""

import json
import os
import re
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from redteam.core.errors import InputError, StoreError
from redteam.core.results import Manifest, Trial

FORMAT = 1
STORE = "store.sqlite"
FITTED, DRAFT = "fitted", ".partial"
SHAREABLE = (
    "summary.json",
    "summary.csv",
    "report.html",
    "pull-request.md",
    "summary.junit.xml",
    "summary.sarif",
)

_strict_json = json.JSONEncoder(allow_nan=False).encode
_MARKED = re.compile(rb'{"checksum":(\d+),')
_SCHEMA = f"""
BEGIN;
CREATE TABLE calls (key TEXT PRIMARY KEY, reply TEXT NOT NULL);
CREATE TABLE trials (
    cell TEXT NOT NULL, id TEXT NOT NULL, reusable INTEGER NOT NULL,
    outcome TEXT NOT NULL, detail TEXT NOT NULL,
    PRIMARY KEY (cell, id)
);
CREATE TABLE manifest (id INTEGER PRIMARY KEY CHECK (id = 1), value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Store:
    """Has one writer. Each write is its own transaction, so `kill -9` loses nothing that was finished."""

    def __init__(self, folder: Path, create: bool = True) -> None:
        self.folder = folder
        self.started = False
        """This process has written a manifest, so the one stored is not an earlier run's."""
        if not create and not (folder / STORE).is_file():
            raise InputError(f"{folder} is not a run folder: it has no {STORE}")
        try:
            address = (folder / STORE).absolute().as_uri()
            if not all(os.access(path, os.W_OK) for path in (folder, folder / STORE) if path.exists()):
                # A killed run's last writes are in the log, which only a writer can take in.
                if create or (folder / f"{STORE}-wal").exists():
                    raise InputError(f"{folder} is read-only; allow writing to it, or use another folder")
                address += "?immutable=1"
            elif create:
                _claim(folder)
            self._db = sqlite3.connect(
                address, uri=True, autocommit=True, timeout=0.2, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot write to {folder}: {error}; choose another --out") from error
        try:
            self._open()
        except BaseException:
            self._db.close()
            raise

    def _open(self) -> None:
        self._db.create_function("checksum", 1, _checksum)
        try:
            # The lock is held until the connection closes, and the system frees it if the process dies.
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0 and self._db.execute("SELECT 1 FROM sqlite_master").fetchall():
                raise InputError(f"{self.folder / STORE} is another program's database; choose another --out")
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            if version == 0:
                self._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise InputError(
                    f"another run is using {self.folder}; wait, or choose another --out"
                ) from None
            raise InputError(f"cannot open {self.folder / STORE}: {error}; choose another --out") from error
        if version > FORMAT:
            raise InputError(
                f"{self.folder} has store format {version}, newer than {FORMAT}; upgrade redteam"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._db.execute(statement, values)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _rows(self, statement: str, *values: object) -> Iterator[Any]:
        with self.writing():
            yield from self._db.execute(statement, values)

    def _failure(self, error: Exception) -> StoreError:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return StoreError(f"{self.folder / STORE} is damaged; choose another --out")
        return StoreError(f"the run folder {self.folder} failed: {error}; finished work is kept")

    def _damaged(self, what: str) -> StoreError:
        return StoreError(f"{what} in {self.folder / STORE} is damaged; run the scenario again to mend it")

    def get_call(self, key: str) -> Any | None:
        """None also for an entry that fails its checksum, which is then made again."""
        if row := self._run("SELECT CAST(reply AS BLOB) FROM calls WHERE key = ?", key).fetchone():
            mark, _, text = row[0][1:-1].partition(b",")
            if mark == b"%d" % _checksum(text):
                return json.loads(text)
        return None

    def put_call(self, key: str, value: Any) -> None:
        text = json.dumps(value)
        self._run("REPLACE INTO calls VALUES (?, ?)", key, f"[{_checksum(text.encode())},{text}]")

    def resume(self, cell: str) -> set[str]:
        """The cases of a cell that need not run again. Its other trials are dropped."""
        self._run(
            "DELETE FROM trials WHERE cell = ? "
            "AND (reusable IS NOT checksum(CAST(outcome AS BLOB)) OR NOT json_valid(detail))",
            cell,
        )
        return {case for (case,) in self._rows("SELECT id FROM trials WHERE cell = ?", cell)}

    def put_trial(self, cell: str, trial: Trial, reusable: bool) -> None:
        fields = [trial.cluster, trial.scores, trial.weights, trial.error, trial.slices, trial.doubt]
        outcome = _strict_json(fields)
        values = (
            cell,
            trial.case,
            reusable and _checksum(outcome.encode()),
            outcome,
            json.dumps(trial.detail),
        )
        self._run("REPLACE INTO trials VALUES (?, ?, ?, ?, ?)", *values)

    def trials(self, cell: str) -> Iterator[Trial]:
        """Without their detail."""
        query = "SELECT id, reusable, CAST(outcome AS BLOB) FROM trials WHERE cell = ? ORDER BY id"
        for case, mark, outcome in self._rows(query, cell):
            if mark not in {0, 1} and mark != _checksum(outcome):
                raise self._damaged("a case")
            yield Trial(case, *self._parsed(outcome, "a case"))

    def details(self, cell: str) -> Iterator[str]:
        """As JSON, in the order of `trials`."""
        return (text for (text,) in self._rows("SELECT detail FROM trials WHERE cell = ? ORDER BY id", cell))

    def detail(self, cell: str, case: str) -> Any:
        query = "SELECT CAST(detail AS BLOB) FROM trials WHERE cell = ? AND id = ?"
        return self._parsed(self._run(query, cell, case).fetchone()[0], "a transcript")

    def _parsed(self, text: bytes, what: str) -> Any:
        try:
            return json.loads(text.decode())
        except ValueError:
            raise self._damaged(what) from None

    def put_manifest(self, manifest: Manifest) -> None:
        fields = json.dumps(manifest.model_dump())[1:]
        self._run(
            "REPLACE INTO manifest VALUES (1, ?)", f'{{"checksum":{_checksum(fields.encode())},{fields}'
        )
        self.started = True

    def manifest(self) -> Manifest:
        if not (row := self._run("SELECT CAST(value AS BLOB) FROM manifest").fetchone()):
            raise InputError(f"{self.folder} holds no run yet")
        # Releases up to 0.5 wrote none.
        if (mark := _MARKED.match(row[0])) and int(mark[1]) != _checksum(row[0][mark.end() :]):
            raise self._damaged("the run's description")
        try:
            return Manifest.model_validate(self._parsed(row[0], "the run's description"))
        except ValidationError:
            raise self._damaged("the run's description") from None

    def withdraw_reports(self) -> None:
        """So that a run that is killed, or fails to start, leaves no earlier verdict standing."""
        with self.writing():
            for name in SHAREABLE:
                (self.folder / name).unlink(missing_ok=True)

    def forget(self) -> None:
        self._run("DELETE FROM trials")
        self._run("DELETE FROM calls")
        with self.writing():
            for draft in self.folder.glob(f"{FITTED}/*{DRAFT}"):
                shutil.rmtree(draft)


def _checksum(data: bytes) -> int:
    """Never 0 or 1, which in `reusable` stand for no, and for yes without a checksum."""
    return zlib.crc32(data) + 2


def _claim(folder: Path) -> None:
    if (folder / STORE).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    if taken := [name for name in SHAREABLE if (folder / name).exists()]:
        raise InputError(f"{folder} is not a run folder but has a {taken[0]}; choose another --out")
    # A folder with the user's other files in it keeps its permissions; the store is private either way.
    if not any(folder.iterdir()):
        folder.chmod(0o700)
    (folder / STORE).touch(0o600)
