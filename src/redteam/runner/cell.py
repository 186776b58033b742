"""The books of one cell: which of its cases are left, and the trials of those that are done."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from redteam.core.keys import digest
from redteam.core.plugins import Outcome
from redteam.core.results import UTILITY, CellRecord, lot
from redteam.core.tasks import each
from redteam.runner.job import Job
from redteam.runner.local import Executor
from redteam.store.artifacts import name_of
from redteam.store.database import Store


class CellRun:
    def __init__(self, job: Job, number: int, store: Store, progress: Callable[[int], None]) -> None:
        self.cell = cell = job.cell
        self._job, self._number, self._store, self._progress = job, number, store, progress
        self._attack = cell.attack.plugin
        trained = next((layer for layer in reversed(job.layers) if layer.fit), None)
        self.record = CellRecord(
            key=job.key,
            saved=Path(name_of(trained.fit), trained.defense.result).as_posix() if trained else "",
            target=cell.target.name,
            defense=cell.stack.label,
            attack=cell.attack.label,
            study=cell.study_name,
            cases=len(cell.cases),
            metrics=cell.metrics(),
            claims=list(cell.claims()),
            control=cell.control,
            defends=cell.study.defends,
            method="+".join(layer.name for layer in cell.stack.layers),
            honest=cell.honest,
            design=cell.design,
            stakes=digest(cell.study.stakes(cell.attack.plugin)),
            left_untested=cell.study.left_untested,
            risk=cell.study.risk,
            owasp=cell.study.owasp,
        )
        finished = store.resume(job.key)
        self._waiting = [place for place, case in enumerate(cell.cases) if case.id not in finished]
        self._practised = 0

    @cached_property
    def lots(self) -> list[str]:
        return sorted({lot(case.cluster, self._job.seed) for case in self.cell.cases})

    def look(self, clusters: int, tail: float) -> None:
        """From now on, count only that many clusters."""
        record = self.record
        record.planned, record.seed, record.tail = len(self.cell.cases), self._job.seed, tail
        record.largest = max(Counter(case.cluster for case in self.cell.cases).values())
        record.upto = self.lots[min(clusters, len(self.lots)) - 1]
        record.cases = sum(record.counts(case.cluster) for case in self.cell.cases)

    def stop(self) -> None:
        self._progress(sum(map(self._calls, self._waiting)))

    @property
    def steps(self) -> int:
        """The work that is left, roughly in calls."""
        return self.cell.practice_calls() + sum(map(self._calls, self._waiting)) if self._waiting else 0

    def _calls(self, place: int) -> int:
        return self._attack.calls(self.cell.cases[place].task)

    def practised(self, calls: int) -> None:
        """Several workers may each go through the same practice."""
        self._progress(max(calls - self._practised, 0))
        self._practised = max(calls, self._practised)

    def weakened(self, reason: str) -> None:
        self.record.weakened = reason

    def outcome(self) -> Outcome:
        record, layers = self.record, [layer.defense for layer in self._job.layers]
        scored = [trial for trial in self._store.trials(record.key) if trial.error is None]
        complete = len(scored) == record.cases and not record.weakened
        names = record.defense, record.attack if record.is_attack else UTILITY, self._attack
        return Outcome(*names, scored, complete, record.control, record.pooled, layers, self.weakened)

    async def run(self, executor: Executor) -> None:
        record, waiting = self.record, self._waiting
        due: list[int] = []
        self._waiting = []
        for place in waiting:
            (due if record.counts(self.cell.cases[place].cluster) else self._waiting).append(place)

        async def finish(place: int) -> None:
            trial, weakness = await executor.attempt(self._number, place)
            record.weakened = weakness or record.weakened
            self._store.put_trial(record.key, trial, reusable=not (trial.error or record.weakened))
            self._progress(self._calls(place))

        await each(due, finish, executor.width)
