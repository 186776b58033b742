"""What an executor is, and the one that works in this process."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from redteam.core.results import Trial
from redteam.core.target import Resources
from redteam.core.tasks import IN_FLIGHT
from redteam.runner.job import Job
from redteam.runner.lab import Builder, CellLab
from redteam.runner.models import Models
from redteam.scenario.plan import Plan
from redteam.store.artifacts import Artifacts
from redteam.store.calls import Calls

type Practised = Callable[[int, int], None]
"""Told a job's number, and how many of its practice calls are done."""


class Executor(Protocol):
    width: int
    """How many cases of one cell it takes at a time."""

    async def attempt(self, job: int, case: int) -> tuple[Trial, str]:
        """The trial, and why the attack ran below its strength, if it did."""

    async def release(self, target: int) -> None:
        """Let go of a target's weights."""


@dataclass(frozen=True)
class Stage:
    """What a run gives its executor."""

    plan: Plan
    jobs: Sequence[Job]
    models: Models
    resources: Resources
    calls: Calls
    artifacts: Artifacts
    practised: Practised


type Engage = Callable[[Stage], AbstractAsyncContextManager[Executor]]


class Local:
    width = IN_FLIGHT

    def __init__(self, jobs: Sequence[Job], models: Models, builder: Builder, practised: Practised) -> None:
        self._jobs, self._models = jobs, models
        self._labs = [
            CellLab(job, models.of(job.target), builder, partial(practised, number))
            for number, job in enumerate(jobs)
        ]

    async def attempt(self, job: int, case: int) -> tuple[Trial, str]:
        return await self._labs[job].attempt(self._jobs[job].cell.cases[case]), self._labs[job].weakness

    async def release(self, target: int) -> None:
        await self._models.seats[target].close()


@asynccontextmanager
async def locally(stage: Stage) -> AsyncIterator[Executor]:
    yield Local(stage.jobs, stage.models, stage.artifacts, stage.practised)
