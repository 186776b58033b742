"""Each cell's case is the whole output of one training, so its metrics come with their own intervals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

from redteam.core.errors import Problem, suggest
from redteam.core.generator import RecordStudy, Release, Synthesizer, Trainer
from redteam.core.keys import digest
from redteam.core.owasp import DISCLOSURE
from redteam.core.plugins import Attack, Case, Context, Defense, Outcome, Setting
from redteam.core.records import Records
from redteam.core.results import Estimate, Evidence, Metric, Scores, raw
from redteam.core.template import column_key
from redteam.disclosure.games import AttributeAttack, CanaryAttack, CopyAttack, MembershipAttack, RecordAttack
from redteam.studies.synthetic.finding import finding
from redteam.studies.synthetic.game import Game, Pool, extreme
from redteam.studies.synthetic.privacy import Attribute, Canaries, Copying, Membership
from redteam.studies.synthetic.source import RecordData, read_source
from redteam.studies.synthetic.utility import Utility

_ENDS = [end.name for end in fields(Estimate)]


class _Use(RecordAttack[None]):
    async def run(self, target: Any, task: Any, ctx: Context) -> None:
        await target.examine(len)

    def guess(self, synthetic: Records, lineup: Any) -> None: ...


class _Plain(Trainer):
    """The training of the undefended target, which is saved like any other."""


@dataclass
class _Output:
    """The attacks' `Output`."""

    target: Synthesizer
    game: Game
    _release: Release | None = None
    evidence: Evidence = field(default_factory=Evidence)

    async def release(self) -> Release:
        source, workshop = self.game.pool.source, self.target.workshop
        if self._release is None:
            if order := await workshop.compute(self.game.order):
                delta = {"delta": self.target.recipe.delta} if self.target.recipe.epsilon else {}
                self._release = Release(await workshop.make(self.target, order), delta)
            elif self.target.folder:
                self._release = await workshop.read(self.target.folder, source.order)
            elif source.finished is not None:
                self._release = Release(source.finished)
            else:
                raise LookupError("the target has not been trained")
        return self._release

    async def examine[R](self, look: Callable[[Records], R]) -> R:
        return await self.target.workshop.compute(partial(look, (await self.release()).records))


class Synthetic(RecordStudy):
    """What synthetic data gives away about the real rows, and how fair and useful it is."""

    Data = RecordData
    risk = "The synthetic data gives real rows away"
    owasp = DISCLOSURE
    utility = _Use()

    def __init__(self, data: RecordData, setting: Setting) -> None:
        self._claimed, self._delta, path = (
            getattr(setting.target, key) for key in ("epsilon", "delta", "path")
        )
        source = read_source(data, setting.folder, setting.seed, path)
        self._pool = Pool(source, setting.seed, setting.limit)
        self._dealt: list[tuple[Attack[Any], Sequence[Game]]] = []
        self.order, self.notes, self.private = source.order, source.notes, bool(data.path)

    @cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        source = self._pool.source
        sets = [one.fingerprint() for one in (source.training, source.held_out, source.finished) if one]
        return digest(sets, {name: one.model_dump() for name, one in source.public.items()})

    def _column(self, attack: AttributeAttack) -> str | None:
        names = {column_key(name): name for name in self.order.records.columns}
        return names.get(column_key(attack.secret or self.order.records.sensitive))

    def problems(self, attack: Attack[Any]) -> Iterator[Problem]:
        if isinstance(attack, AttributeAttack) and self._column(attack) is None:
            fix = suggest(attack.secret or "", self.order.records.columns)
            yield Problem(f"there is no such column; {fix}", ("secret",))

    def _games(self, attack: Attack[Any]) -> Sequence[Game]:
        """Dealt once, so that every defense faces the same candidates."""
        if not any(known is attack for known, _ in self._dealt):
            self._dealt.append((attack, self._deal(attack)))
        return next(games for known, games in self._dealt if known is attack)

    def _deal(self, attack: Attack[Any]) -> Sequence[Game]:
        match attack:
            case MembershipAttack():
                return [Membership(self._pool, attack)]
            case CopyAttack():
                return [Copying(self._pool)]
            case AttributeAttack():
                return [Attribute(self._pool, self._column(attack) or "")]
            case CanaryAttack():
                sizes = [None, *[attack.rows] * bool(attack.rows)]
                return [Canaries(self._pool, attack, rows, len(sizes), self._delta) for rows in sizes]
        return [Utility(self._pool, self._claimed)]

    def cases(self, attack: Attack[Any]) -> Sequence[Case[Any, Any]]:
        # The limit is in the id and not in the fingerprint, so that a trial run's training is reused.
        limited = f", first {self._pool.limit}" * bool(self._pool.limit)
        return [Case(game.name + limited, game.lineup, game, game.name) for game in self._games(attack)]

    def metrics(self, attack: Attack[Any]) -> Sequence[Metric]:
        metrics = [replace(m, pooled=not m.fixed) for m in self._games(attack)[0].metrics()]
        return [*metrics, *(raw(f"{end} {m.name}") for m in metrics if m.pooled for end in _ENDS)]

    def foundation(self) -> Sequence[Defense[Synthesizer]]:
        return [_Plain()] * (self._pool.source.finished is None)

    def bind(self, target: Synthesizer, case: Case[Any, Game]) -> _Output:
        return _Output(target, case.truth)

    async def score(self, case: Case[Any, Game], bound: _Output, guess: Any, ctx: Context) -> Scores:
        game, release, compute = case.truth, await bound.release(), bound.target.workshop.compute
        found = await compute(partial(game.score, guess, release))
        bound.evidence, ctx.doubt = await compute(partial(game.evidence, release)), game.doubt
        fixed = {metric.name for metric in game.metrics() if metric.fixed}
        return {name: found.pop(name).value for name in fixed & found.keys()} | {
            f"{end} {name}": value for name, one in found.items() for end, value in asdict(one).items()
        }

    def detail(self, case: Case[Any, Game], bound: _Output, guess: Any) -> Evidence:
        return bound.evidence

    def conclude(self, cells: Sequence[Outcome]) -> str:
        for cell in cells:
            for metric in self._games(cell.attack)[0].metrics():
                keys = [f"{end} {metric.name}" for end in _ENDS]
                scored = [trial.scores for trial in cell.trials if keys[0] in trial.scores]
                if scored:
                    cell.pooled[metric.name] = extreme(max, [Estimate(*(s[k] for k in keys)) for s in scored])
        return finding(cells)
