"""The work of one cell: fit its defenses, let the attack practise, then attack and score each case."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

from redteam.core.errors import CallError, InputError, StoreError, describe
from redteam.core.keys import digest, seed_of
from redteam.core.plugins import Case, Context, Defense
from redteam.core.results import HELD_KEY, UNDEFENDED, Scores, Trial
from redteam.core.spending import SECONDS, TOKENS, billed
from redteam.core.target import Backend
from redteam.core.tasks import is_cancelled
from redteam.runner.job import Job
from redteam.store.artifacts import Fill

type Fitted = list[tuple[Defense[Any], Path | None]]
_ROUNDING = 1e-9


class Builder(Protocol):
    async def build(self, key: str, fill: Fill) -> Path: ...


class CellLab:
    """Also the attack's `Lab`. Each process that is given cases of the cell has one."""

    def __init__(
        self, job: Job, models: Mapping[str, Backend[Any]], builder: Builder, practised: Callable[[int], None]
    ) -> None:
        self._job, self._models, self._builder, self._tell = job, models, builder, practised
        cell = job.cell
        self._attack, self._study = cell.attack.plugin, cell.study
        self._metrics = {metric.name: metric for metric in cell.metrics()}
        self._is_billed = cell.honest and cell.target.kind == "chat"
        self._control_tokens = getattr(models[""], "control_tokens", ())
        self._beneath: Fitted = []
        self._fitted: Fitted = []
        self._practised = 0
        self._preparing = asyncio.Lock()
        self._is_ready, self._prepared, self._failure = False, None, ""
        self.weakness = ""

    @property
    def cases(self) -> Sequence[Case[Any, Any]]:
        return self._study.practice(self._attack)

    @property
    def ctx(self) -> Context:
        return self._context("prepare")

    def open(self, case: Case[Any, Any]) -> Any:
        return self._study.bind(self._under(self._fitted, case, defaultdict(list), practice=True), case)

    def advance(self) -> None:
        self._practised += 1
        self._tell(self._practised)

    def weakened(self, reason: str) -> None:
        self.weakness = reason

    async def build(self, name: str, fill: Fill) -> Path:
        return await self._builder.build(digest(self._job.practice, name), fill)

    async def attempt(self, case: Case[Any, Any]) -> Trial:
        if not self._is_ready:
            async with self._preparing:
                if not self._is_ready:
                    await self._prepare()
        if self._failure:
            return Trial(case.id, case.cluster, error=self._failure, slices=dict(case.slices))
        return await self._trial(case)

    def _context(self, *identity: object, bare: Callable[[], Any] | None = None, **more: Any) -> Context:
        seed, sessions = seed_of(self._job.seed, *identity), {}

        def model(role: str) -> Any:
            if role not in sessions:
                sessions[role] = (
                    bare() if bare and role == UNDEFENDED else self._models[role or "?"].session(seed)
                )
            return sessions[role]

        return Context(
            seed, model, withheld=self._study.withheld, control_tokens=self._control_tokens, **more
        )

    def _under(self, layers: Fitted, case: Case[Any, Any] | None, notes: Any, practice: bool = False) -> Any:
        name = case.shared or case.id if case else ""
        protected, stage = (case.protected, case.stage) if case else ((), None)
        # The seed leaves the defense out, so that defenses which pass a call on get the same sample.
        target = self._models[""].session(seed_of(self._job.seed, "target", name))
        for depth, (defense, fitted) in enumerate(layers):
            if not (practice and defense.erases):
                own = self._context(
                    "defense", name, depth, fitted=fitted, protected=protected, stage=stage, notes=notes
                )
                target = defense.apply(target, own)
        return target

    async def _prepare(self) -> None:
        try:
            for layers, ready in [(self._job.foundation, self._beneath), (self._job.layers, self._fitted)]:
                for layer in layers:
                    fill = partial(self._fit, layer.defense, ready)
                    ready.append(
                        (layer.defense, await self._builder.build(layer.fit, fill) if layer.fit else None)
                    )
            self._prepared = await self._attack.prepare(self)
        except StoreError, InputError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            if is_cancelled(error):
                raise
            self._failure = describe(error) or type(error).__name__
        self._is_ready = True
        self._tell(self._job.cell.practice_calls())

    async def _fit(self, defense: Defense[Any], beneath: Fitted, folder: Path) -> None:
        ctx = self._context("fit")
        await defense.fit(self._under(beneath, None, ctx.notes), self._study, folder, ctx)

    async def _trial(self, case: Case[Any, Any]) -> Trial:
        trial = Trial(case.id, case.cluster, slices=dict(case.slices))
        bare = partial(self._under, self._beneath, case, defaultdict(list))
        ctx = self._context("score", case.id, bare=bare, attack=self._attack)
        bound = guess = bill = None
        try:
            bound = self._study.bind(self._under(self._fitted, case, ctx.notes), case)
            with billed() as bill:
                own = self._context("attack", case.id, fitted=self._prepared, notes=ctx.notes)
                guess = await self._attack.run(bound, case.task, own)
            scores = await self._study.score(case, bound, guess, ctx)
            trial.scores = self._checked(scores | {name: fmean(seen) for name, seen in ctx.notes.items()})
            trial.weights = {name: len(seen) for name, seen in ctx.notes.items()}
            # The key was hidden before scoring, and may be the very secret that the case looks for.
            trial.doubt = HELD_KEY if bill.held_key else ctx.doubt
            if self._is_billed:
                requests = max(self._attack.calls(case.task), 1)
                trial.scores |= {SECONDS: bill.seconds / requests, TOKENS: bill.tokens / requests}
        except StoreError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            if is_cancelled(error):
                raise
            # A fault in a plugin is a failed case like any other: it must never read as a miss.
            trial.error, guess = describe(error) or type(error).__name__, None
            trial.doubt = HELD_KEY if bill and bill.held_key else ""
            trial.scores = {} if bound is None else self._study.salvage(case, bound)
        if bound is not None:
            trial.detail = self._study.detail(case, bound, guess)
        return trial

    def _checked(self, scores: Scores) -> Scores:
        for name, value in scores.items():
            metric = self._metrics.get(name)
            if metric is None:
                raise CallError(f"the score {name!r} is not among the declared metrics")
            if not (math.isfinite(value) and metric.low - _ROUNDING <= value <= metric.high + _ROUNDING):
                raise CallError(f"the score {name} lies outside its range")
        return {name: float(value) for name, value in scores.items()}
