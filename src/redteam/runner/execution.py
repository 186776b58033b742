"""Carrying out a plan: one event loop, with the cells of a target running together."""

import asyncio
import platform
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from redteam.core.errors import InputError, StoreError
from redteam.core.results import GateRecord, Manifest, Verdict
from redteam.core.target import Meter, Resources
from redteam.core.tasks import each
from redteam.runner.cell import CellRun
from redteam.runner.job import Job
from redteam.runner.local import Engage, Stage
from redteam.runner.models import Models
from redteam.runner.progress import Progress, Silent
from redteam.runner.stopping import Verdicts, concludes, run_study
from redteam.scenario.plan import Plan
from redteam.store.artifacts import Artifacts
from redteam.store.calls import Calls
from redteam.store.database import Store

INTERRUPTED = "interrupted; the same command resumes"


def check_budget(plan: Plan, max_cost: float | None) -> None:
    if max_cost is None:
        return
    if not max_cost >= 0:
        raise InputError("--max-cost must be 0 or more US dollars")
    if unpriced := [
        spec.name for spec in [*plan.targets, *plan.helpers.values()] if spec.most_cost(1) is None
    ]:
        fix = "give its `price: {input: ..., output: ...}` in US dollars for a million tokens"
        raise InputError(*(f"--max-cost needs the price of {name}; {fix}" for name in unpriced))


async def execute(
    plan: Plan,
    store: Store,
    max_cost: float | None,
    fresh: bool,
    progress: Progress,
    verdicts: Verdicts,
    engage: Engage,
) -> None:
    """Run what the store lacks, and leave a manifest there however the run ends.

    `verdicts` reads the store.
    """
    calls = Calls(store)
    resources = Resources(plan.folder, calls, Meter(max_cost), trained=progress.trained)
    resources = replace(resources, series=_unfinished(store) or resources.series)
    async with AsyncExitStack() as opened:
        models = Models(plan.targets, plan.helpers, lambda _, spec: spec.open(resources), opened)
        jobs = [
            Job.of(cell, number, plan.seed, models, resources.series)
            for number, target in enumerate(plan.targets)
            for cell in plan.cells_of(target)
        ]
        stage = Stage(
            plan,
            jobs,
            models,
            resources,
            calls,
            Artifacts(store),
            lambda job, done: runs[job].practised(done),
        )
        executor = await opened.enter_async_context(engage(stage))
        if fresh:
            store.forget()
        runs = [
            CellRun(job, number, store, _for(job.cell.control, progress)) for number, job in enumerate(jobs)
        ]
        conclusions: dict[str, dict[str, str]] = {}

        def save(stopped: str) -> None:
            manifest = _manifest(plan, runs, resources, stopped)
            store.put_manifest(manifest.model_copy(update={"conclusions": conclusions}))

        def so_far() -> Sequence[tuple[GateRecord, Verdict]]:
            save(INTERRUPTED)
            return verdicts()

        async def run_cells(own: Sequence[CellRun]) -> None:
            await run_study(own, plan.gates if plan.early_stop else (), so_far, executor)

        save(INTERRUPTED)
        try:
            for number, target in enumerate(plan.targets):
                own = [run for run in runs if run.cell.target is target]
                progress.start(target.name, sum(run.steps for run in own if not run.cell.control))
                by_study = ([run for run in own if run.cell.study is study] for study in plan.studies)
                await each(filter(None, by_study), run_cells)
                await executor.release(number)  # So that two targets' weights are never in memory together.
                conclusions[target.name] = dict(_conclusions(own))
        except asyncio.CancelledError, KeyboardInterrupt:
            save(INTERRUPTED)
            raise
        save(resources.meter.stopped)


def _unfinished(store: Store) -> str:
    """The series of the folder's last run, if that has yet to be resumed."""
    with suppress(InputError, StoreError):
        if (last := store.manifest()).stopped:
            return last.series
    return ""


def _conclusions(runs: Sequence[CellRun]) -> Iterator[tuple[str, str]]:
    for name, study in {run.record.study: run.cell.study for run in runs}.items():
        # Reading every trial back is wasted on a study that concludes nothing.
        if concludes(study):
            cells = [run.outcome() for run in runs if run.cell.study is study]
            if text := study.conclude(cells):
                yield name, text


def _for(control: bool, progress: Progress) -> Any:
    """A control calls no model, and counting its steps would spoil the estimate of the time left."""
    return (Silent() if control else progress).advance


def _manifest(plan: Plan, runs: Sequence[CellRun], resources: Resources, stopped: str) -> Manifest:
    specs = [*plan.targets, *plan.helpers.values()]
    libraries = sorted({"redteam", *(library for spec in specs for library in spec.libraries())})
    return Manifest(
        scenario=plan.name,
        seed=plan.seed,
        cells=[run.record for run in runs],
        gates=list(plan.gates),
        notes=plan.notes,
        secrets=sorted({secret for study in plan.studies for secret in study.secrets}),
        private=plan.private or any(study.private for study in plan.studies),
        settings={spec.name: spec.settings() for spec in specs},
        versions={"python": platform.python_version()} | {name: version(name) for name in libraries},
        usage=dict(resources.meter.usage),
        stopped=stopped,
        series=resources.series,
        battery=plan.battery.identity if plan.battery else None,
        fingerprint=plan.fingerprint,
        untested=plan.untested,
        owed=plan.owed,
        short_replies=list(plan.short_replies),
        command=list(plan.command),
    )
