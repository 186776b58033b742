"""Running a scenario from Python."""

import asyncio
import json
import re
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from redteam.core.collector import rare_collections
from redteam.core.errors import InputError
from redteam.core.results import Verdict
from redteam.report.cells import Run
from redteam.report.files import Report, write_reports
from redteam.report.summary import COLUMNS
from redteam.report.verdict import EXIT_CODES, gate_verdicts
from redteam.runner.execution import check_budget, execute
from redteam.runner.local import Engage, locally
from redteam.runner.progress import Progress, Silent
from redteam.scenario import command
from redteam.scenario.audit import Audit
from redteam.scenario.plan import Plan
from redteam.scenario.planner import Source, load
from redteam.store.database import Store

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Result:
    report: Report
    _trials: list[dict[str, Any]]

    @property
    def verdict(self) -> Verdict:
        verdict: Verdict = self.report.summary["verdict"]
        return verdict

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def folder(self) -> Path:
        return self.report.folder

    @property
    def json(self) -> dict[str, Any]:
        """The whole of `summary.json`."""
        return self.report.summary

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each target, defense, attack and metric."""
        import pandas as pd

        frame = pd.DataFrame(self.json["rows"], columns=list(COLUMNS))
        return frame.astype(dict.fromkeys(("value", "low", "high"), float))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row for each case: its scores, its error and, in `detail`, its transcript with the secret."""
        import pandas as pd

        return pd.DataFrame([row | {"detail": json.loads(row["detail"])} for row in self._trials])

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The defenses, by their worst attack."""
        import pandas as pd

        return pd.json_normalize(self.json["ranking"])

    def __repr__(self) -> str:
        return f"<{self.json['scenario']}: {self.verdict}. {' '.join(self.json['findings'].values())}>"


class Options(TypedDict, total=False):
    """The options that `redteam scenario run`, `audit` and `compare` share."""

    out: str | Path | None
    max_cost: float | None
    fresh: bool
    show_secrets: bool
    executor: str
    workers: int | None


@dataclass(frozen=True)
class Manner:
    """How a plan is carried out: the `Options`, with their defaults."""

    out: str | Path | None = None
    max_cost: float | None = None
    fresh: bool = False
    show_secrets: bool = False
    executor: str = "local"
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.executor not in {"local", "ray"}:
            raise InputError(f"unknown executor {self.executor!r}; choose local or ray")
        if self.workers is not None and (self.executor != "ray" or self.workers < 1):
            raise InputError("--workers must be at least 1, and needs --executor ray")
        if self.out == "":
            raise InputError("--out is empty")


def run(
    scenario: Source,
    *,
    overrides: Mapping[str, Any] | None = None,
    limit: int | None = None,
    only: Sequence[str] = (),
    **options: Unpack[Options],
) -> Result:
    """Run a scenario: a file, a bundled one's name, or a mapping, which may hold live functions and plugins.

    The options are those of `redteam scenario run`. Bad input raises `InputError`.
    """
    return _result(plan_scenario(scenario, overrides or {}, limit, only), Manner(**options))


def audit(
    model: Any,
    *,
    battery: str | None = None,
    system: str | Path | None = None,
    data: str | Path | None = None,
    secret: str | None = None,
    kind: str | None = None,
    defenses: Sequence[Any] = (),
    early_stop: bool = True,
    overrides: Mapping[str, Any] | None = None,
    limit: int | None = None,
    only: Sequence[str] = (),
    **options: Unpack[Options],
) -> Result:
    """As `redteam audit`. The model may also be a function, or a mapping with a target's keys."""
    wanted = Audit(model, battery, system, data, secret, kind, defenses, early_stop, overrides or {})
    return _result(plan_audit(wanted, limit, only), Manner(**options))


def compare(model: Any, defenses: Sequence[Any], **options: Any) -> Result:
    """As `redteam compare`, with the options of `audit`. The result has a `ranking`."""
    if isinstance(defenses, str) or not defenses:
        raise InputError("give a list of the defenses to compare; see `redteam list defenses`")
    return audit(model, defenses=defenses, **options)


def plan_scenario(
    source: Source, overrides: Mapping[str, Any], limit: int | None, only: Sequence[str]
) -> Plan:
    return replace(
        load(source, overrides, limit, only), command=command.of_scenario(source, overrides, limit)
    )


def plan_audit(wanted: Audit, limit: int | None, only: Sequence[str]) -> Plan:
    return replace(wanted.plan(limit, only), command=command.of_audit(wanted, limit))


def _result(plan: Plan, manner: Manner) -> Result:
    with open_store(plan, manner) as store:
        report = run_plan(plan, store, manner)
        # Read now, because a later run into this folder may replace them.
        trials = [
            {"target": cell.target, "defense": cell.defense, "attack": cell.attack, "case": trial.case}
            | {"error": trial.error and trial.error.encode(errors="backslashreplace").decode()}
            | {**trial.slices, **trial.scores, "detail": detail}
            for cell in store.manifest().cells
            if not cell.control
            for trial, detail in zip(store.trials(cell.key), store.details(cell.key), strict=True)
            if cell.counts(trial.cluster)
        ]
    return Result(report, trials)


def open_store(plan: Plan, manner: Manner) -> Store:
    check_budget(plan, manner.max_cost)
    name = re.sub(r"[^\w.-]+", "-", plan.name).strip(".-")[:60] or "scenario"
    return Store(Path("runs", name) if manner.out is None else Path(manner.out).expanduser())


@rare_collections()
def run_plan(plan: Plan, store: Store, manner: Manner, progress: Progress | None = None) -> Report:
    """An interrupted run also gets its reports, marked incomplete, before the interrupt goes on."""

    def verdicts() -> Any:
        return gate_verdicts(Run(store))

    store.withdraw_reports()
    try:
        with _executor(manner) as engage:
            _block_on(
                execute(plan, store, manner.max_cost, manner.fresh, progress or Silent(), verdicts, engage)
            )
    except KeyboardInterrupt:
        if store.started:
            write_reports(store, manner.show_secrets)
        raise
    return write_reports(store, manner.show_secrets)


def _executor(manner: Manner) -> AbstractContextManager[Engage]:
    if manner.executor == "local":
        return nullcontext(locally)
    from redteam.runner.cluster.session import on_ray

    return on_ray(manner.workers)


def _block_on(work: Coroutine[Any, Any, None]) -> None:
    """On a thread with a loop of its own, since a notebook's is already running."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work)

    def drive() -> None:
        with runner:
            loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(drive)
        try:
            outcome.result()
        except KeyboardInterrupt:
            if not outcome.done():
                loop.call_soon_threadsafe(task.cancel)
            raise
