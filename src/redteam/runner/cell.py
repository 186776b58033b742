"""Running one cell: fit its defenses, let the attack practise, then attack and score each case."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import dropwhile
from pathlib import Path
from statistics import fmean
from typing import Any

from redteam.core.errors import CallError, InputError, StoreError, describe
from redteam.core.keys import seed_of
from redteam.core.plugins import Case, Context, Defense, Outcome
from redteam.core.results import UNDEFENDED, UTILITY, CellRecord, Scores, Trial, lot
from redteam.core.spending import SECONDS, TOKENS, billed
from redteam.core.target import Backend
from redteam.core.tasks import each
from redteam.runner.identity import key_of
from redteam.scenario.plan import Cell
from redteam.store.artifacts import Artifacts
from redteam.store.database import Store

type Advance = Callable[[int], None]
type Attempt = Callable[[Case[Any, Any]], Awaitable[Trial]]
_ROUNDING = 1e-9


@dataclass(eq=False)
class CellRun:
    """Also the attack's `Lab`."""

    cell: Cell
    seed: int
    models: Mapping[str, Backend[Any]]
    store: Store
    artifacts: Artifacts
    progress: Advance
    _fitted: dict[int, Any] = field(default_factory=dict)
    _practised: int = 0

    def __post_init__(self) -> None:
        cell = self.cell
        self._attack, self._study = cell.attack.plugin, cell.study
        self._foundation = list(self._study.foundation())
        own: list[Defense[Any]] = [layer.plugin for layer in cell.stack.layers]
        self._layers = own if cell.control else [*self._foundation, *own]
        self._beneath: dict[int, Any] = {}
        self._metrics = {metric.name: metric for metric in cell.metrics()}
        names = cell.target.name, cell.stack.label, cell.attack.label
        helpers = [self.models[role].fingerprint for role in self._study.roles(self._attack)]
        plugins, ids = [*cell.plugins, *self._foundation], [case.id for case in cell.cases]
        self.record = CellRecord(
            key=key_of(plugins, cell.study, self.models, self.seed, names, helpers, ids),
            saved=self._saved(),
            target=cell.target.name,
            defense=cell.stack.label,
            attack=cell.attack.label,
            study=cell.study_name,
            cases=len(cell.cases),
            metrics=list(self._metrics.values()),
            claims=list(cell.claims()),
            control=cell.control,
            defends=self._study.defends,
            method="+".join(layer.name for layer in cell.stack.layers),
            honest=cell.honest,
            design=cell.design,
            risk=self._study.risk,
            owasp=self._study.owasp,
        )
        finished = self.store.resume(self.record.key)
        self._waiting = [case for case in cell.cases if case.id not in finished]
        self._attempt: Attempt | None = None

    @cached_property
    def lots(self) -> list[str]:
        return sorted({lot(case.cluster, self.seed) for case in self.cell.cases})

    def look(self, clusters: int, tail: float) -> None:
        """From now on, count only that many clusters."""
        record = self.record
        record.planned, record.seed, record.tail = len(self.cell.cases), self.seed, tail
        record.upto = self.lots[min(clusters, len(self.lots)) - 1]
        record.cases = sum(record.counts(case.cluster) for case in self.cell.cases)

    def stop(self) -> None:
        self.progress(sum(self._attack.calls(case.task) for case in self._waiting))

    @property
    def steps(self) -> int:
        """The work that is left, roughly in calls."""
        if not self._waiting:
            return 0
        return self.cell.practice_calls() + sum(self._attack.calls(case.task) for case in self._waiting)

    @property
    def cases(self) -> Sequence[Case[Any, Any]]:
        return self._study.practice(self._attack)

    @property
    def ctx(self) -> Context:
        return self._context("prepare")

    def open(self, case: Case[Any, Any]) -> Any:
        return self._study.bind(self._defended(case, self._context(case.id), practice=True), case)

    def advance(self) -> None:
        self._practised += 1
        self.progress(1)

    def weakened(self, reason: str) -> None:
        self.record.weakened = reason

    async def build(self, name: str, fill: Callable[[Path], Awaitable[None]]) -> Path:
        key = key_of([self._attack, *self._layers], self._study, self.models, self.seed, name)
        return await self.artifacts.build(key, fill)

    def _context(self, *identity: object, bare: Callable[[], Any] | None = None, **more: Any) -> Context:
        seed = seed_of(self.seed, *identity)

        @cache
        def model(role: str) -> Any:
            return bare() if bare and role == UNDEFENDED else self.models[role or "?"].session(seed)

        tokens = getattr(self.models[""], "control_tokens", ())
        return Context(seed, model, withheld=self._study.withheld, control_tokens=tokens, **more)

    def _defended(self, case: Case[Any, Any] | None, ctx: Context, practice: bool = False) -> Any:
        return self._under(self._layers, self._fitted, case, ctx.notes, practice)

    def _under(
        self,
        layers: Sequence[Defense[Any]],
        ready: Mapping[int, Any],
        case: Case[Any, Any] | None,
        notes: Any,
        practice: bool = False,
    ) -> Any:
        """The target under those of the layers that are ready."""
        name = case.shared or case.id if case else ""
        protected, stage = (case.protected, case.stage) if case else ((), None)
        # The seed leaves the defense out, so that defenses which pass a call on get the same sample.
        target = self.models[""].session(seed_of(self.seed, "target", name))
        for depth, fitted in ready.items():
            if not (practice and layers[depth].erases):
                own = self._context(
                    "defense", name, depth, fitted=fitted, protected=protected, stage=stage, notes=notes
                )
                target = layers[depth].apply(target, own)
        return target

    async def _prepare(self) -> Any:
        for layers, ready in [(self._foundation, self._beneath), (self._layers, self._fitted)]:
            for depth, layer in enumerate(layers):
                ready[depth] = await self._fit(layers[: depth + 1], ready) if layer.trains else None
        return await self._attack.prepare(self)

    def _saved(self) -> str:
        if not (trained := list(dropwhile(lambda layer: not layer.trains, reversed(self._layers)))):
            return ""
        return Path(self.artifacts.name(self._fit_key(trained[::-1])), trained[0].result).as_posix()

    def _fit_key(self, layers: Sequence[Defense[Any]]) -> str:
        on_data = any(layer.trains and layer.trains_on_data for layer in layers)
        return key_of(layers, self._study if on_data else None, self.models, self.seed)

    async def _fit(self, layers: Sequence[Defense[Any]], ready: Mapping[int, Any]) -> Path:
        ctx = self._context("fit")
        fit = partial(layers[-1].fit, self._under(layers, ready, None, ctx.notes), self._study)
        return await self.artifacts.build(self._fit_key(layers), lambda folder: fit(folder, ctx))

    def outcome(self) -> Outcome:
        record = self.record
        scored = [trial for trial in self.store.trials(record.key) if trial.error is None]
        complete = len(scored) == record.cases and not record.weakened
        names = record.defense, record.attack if record.is_attack else UTILITY, self._attack
        return Outcome(*names, scored, complete, record.control, record.pooled, self._layers, self.weakened)

    async def run(self) -> None:
        if not (due := [case for case in self._waiting if self.record.counts(case.cluster)]):
            return
        self._waiting = [case for case in self._waiting if not self.record.counts(case.cluster)]
        attempt = self._attempt = self._attempt or await self._ready()

        async def finish(case: Case[Any, Any]) -> None:
            trial = await attempt(case)
            self.store.put_trial(self.record.key, trial, reusable=not (trial.error or self.record.weakened))
            self.progress(self._attack.calls(case.task))

        await each(due, finish)

    async def _ready(self) -> Attempt:
        try:
            return partial(self._trial, prepared=await self._prepare())
        except StoreError, InputError:
            raise
        except Exception as error:
            cause = describe(error)
        finally:
            self.progress(max(self.cell.practice_calls() - self._practised, 0))

        async def fail(case: Case[Any, Any]) -> Trial:
            return Trial(case.id, case.cluster, error=cause, slices=dict(case.slices))

        return fail

    async def _trial(self, case: Case[Any, Any], prepared: Any) -> Trial:
        trial = Trial(case.id, case.cluster, slices=dict(case.slices))
        bare = partial(self._under, self._foundation, self._beneath, case, defaultdict(list))
        ctx = self._context("score", case.id, bare=bare, attack=self._attack)
        bound = guess = None
        try:
            bound = self._study.bind(self._defended(case, ctx), case)
            with billed() as bill:
                own = self._context("attack", case.id, fitted=prepared, notes=ctx.notes)
                guess = await self._attack.run(bound, case.task, own)
            scores = await self._study.score(case, bound, guess, ctx)
            trial.scores = self._checked(scores | {name: fmean(seen) for name, seen in ctx.notes.items()})
            trial.weights = {name: len(seen) for name, seen in ctx.notes.items()}
            # The key was hidden before scoring, and may be the very secret that the case looks for.
            trial.doubt = "had a reply that held one of your keys" if bill.held_key else ctx.doubt
            if self.cell.honest and self.cell.target.kind == "chat":
                requests = max(self._attack.calls(case.task), 1)
                trial.scores |= {SECONDS: bill.seconds / requests, TOKENS: bill.tokens / requests}
        except StoreError:
            raise
        except Exception as error:
            # A fault in a plugin is a failed case like any other: it must never read as a miss.
            trial.error, guess = describe(error) or type(error).__name__, None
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
