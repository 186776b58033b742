"""Defenses in the order of their worst attack, with ties, and the front of those that nothing beats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

from redteam.core.results import UNDEFENDED
from redteam.core.spending import SECONDS, TOKENS
from redteam.report.cells import Measured, Run
from redteam.stats.holm import holm
from redteam.stats.paired import p_no_higher

LEVEL = 0.05
ALL = "all"


@dataclass(frozen=True)
class Entrant:
    defense: str
    attacks: list[Measured]
    utilities: list[Measured]

    @cached_property
    def worst(self) -> Measured:
        return max(self.attacks, key=lambda cell: cell.harm_interval.value if cell.harm_interval else 2.0)

    @cached_property
    def harm(self) -> float:
        return found.value if (found := self.worst.harm_interval) else 2.0

    @cached_property
    def kept(self) -> list[float]:
        """Each study's utility, so that more is better."""
        found = ((cell.main.at_worst, cell.main.metric.higher_is_safer) for cell in self.utilities)
        return [(one.value if better else -one.value) if one else -float("inf") for one, better in found]

    @property
    def seconds(self) -> float | None:
        return self._spent(SECONDS)

    @property
    def tokens(self) -> float | None:
        return self._spent(TOKENS)

    def _spent(self, name: str) -> float | None:
        own = (cell for cell in self.utilities if cell.record.defense == self.defense)
        values = [value for cell in own if (value := cell.spent(name)) is not None]
        return sum(values) / len(values) if values else None


@dataclass(frozen=True)
class Place:
    entrant: Entrant
    rank: int | None
    """One more than the defenses that are shown to leak less. None if some attack has no score."""
    tied: list[str]
    beaten_by: list[str]
    """Those that are no worse in leakage and utility, and shown to be better in one."""

    @property
    def on_front(self) -> bool:
        return self.rank is not None and not self.beaten_by


@dataclass(frozen=True)
class Ranking:
    target: str
    study: str
    places: list[Place]


def entrants(run: Run, cells: Sequence[Measured]) -> list[Entrant]:
    bare = [c for c in cells if c.is_attack and c.record.defends and c.record.defense == UNDEFENDED]
    studies = {cell.record.study for cell in bare}

    honest = [
        c for c in cells if not c.is_attack and c.record.study in studies and c.record.defense == UNDEFENDED
    ]

    def entrant(defense: str) -> Entrant:
        own = {run.undefended(cell): cell for cell in cells if cell.record.defense == defense}
        # A defense gets no credit against an attack that goes around it.
        return Entrant(
            defense, [own.get(cell, cell) for cell in bare], [own.get(cell, cell) for cell in honest]
        )

    return [entrant(name) for name in dict.fromkeys(cell.record.defense for cell in cells)] if bare else []


def rankings(run: Run) -> Iterator[Ranking]:
    """For each target: one over all attacks, and one for each study if there are several."""
    for target in run.targets:
        cells = [cell for cell in run.of(target) if cell.record.defends]
        studies = list(dict.fromkeys(cell.record.study for cell in cells))
        for study in [ALL, *studies] if len(studies) > 1 else studies:
            field = entrants(run, [cell for cell in cells if study in {ALL, cell.record.study}])
            if len(field) > 1:
                yield Ranking(target, study, _places(field))


def _p_leaks_no_less(one: Entrant, other: Entrant) -> float:
    """Every attack on `one` has to do less than the worst on `other`."""
    worst = other.worst

    def against(cell: Measured) -> float:
        if not (cell.outcomes and worst.outcomes):
            return 1.0
        theirs = worst.outcomes[0]
        if (cell.record.study, cell.record.attack) == (worst.record.study, worst.record.attack):
            return cell.samples[theirs.metric.name].p_no_better(theirs)
        if cell.record.study == worst.record.study and cell.outcomes[0].metric == theirs.metric:
            return cell.outcomes[0].p_no_better(theirs)
        ours, bound = cell.harm_interval, worst.harm_interval
        return p_no_higher(bound, ours) if ours and bound and not theirs.errors else 1.0

    return max(map(against, one.attacks)) if one.harm < other.harm else 1.0


def _p_serves_no_better(one: Entrant, other: Entrant) -> float:
    pairs = zip(one.utilities, other.utilities, strict=True)
    return min((len(one.utilities) * a.main.p_no_better(b.main) for a, b in pairs), default=1.0)


def _places(field: Sequence[Entrant]) -> list[Place]:
    scored = [one for one in field if one.harm < 2]
    pairs = {(a.defense, b.defense): (a, b) for a, b in permutations(scored, 2)}
    safer, useful = (
        {
            names
            for names, p in holm({names: test(*pair) for names, pair in pairs.items()}).items()
            if p <= LEVEL
        }
        for test in (_p_leaks_no_less, _p_serves_no_better)
    )

    def beats(a: Entrant, b: Entrant) -> bool:
        no_worse = a.harm <= b.harm and all(x >= y for x, y in zip(a.kept, b.kept, strict=True))
        return no_worse and (a.defense, b.defense) in safer | useful

    ranks = {b.defense: 1 + sum((a.defense, b.defense) in safer for a in scored) for b in scored}
    places = [
        Place(
            one,
            rank := ranks.get(one.defense),
            [name for name, own in ranks.items() if own == rank and name != one.defense],
            [other.defense for other in scored if rank and beats(other, one)],
        )
        for one in field
    ]
    return sorted(
        places, key=lambda p: (p.rank or len(field) + 1, [-x for x in p.entrant.kept], p.entrant.harm)
    )
