"""Dealing and scoring the games of membership, copies, attributes and canaries."""

import math
from dataclasses import astuple, replace
from functools import cached_property, partial

import numpy as np

from redteam.core.errors import CallError
from redteam.core.generator import TPR, Order, Release
from redteam.core.records import Flags, Floats, Records, Texts, places, texts
from redteam.core.results import Estimate, Metric
from redteam.disclosure.canaries import canaries, domain_of, epsilon_lower_bound
from redteam.disclosure.games import CanaryAttack, Copied, Lineup, MembershipAttack
from redteam.disclosure.identifiers import shared_people
from redteam.stats import roc
from redteam.studies.synthetic.game import Found, Game, Pool, exactly, excess, share

_MOST_OF_A_GROUP = 2500
_FEWEST_OF_A_GROUP = 20
_MOST_SEARCHED = 50_000
_SHIFTED = 0.55
_STRAY_COPIES = 0.01
_CLOSE_RANKS = 0.025
_AUDIT_ROWS = 30_000
_AUDIT_PIXELS = 2**26
_ERROR = 0.05


class _Lined(Game):
    """Training rows against held-out ones."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        if pool.source.repeated > 0.5:
            self.doubt = "had held-out rows that mostly repeat training rows"
        # Every row of such a group could be copied, and no interval would show it.
        for group in pool.groups:
            if (
                min((side.groups == group).sum() for side in (pool.members, pool.outsiders))
                < _FEWEST_OF_A_GROUP
            ):
                needs = f"it needs {_FEWEST_OF_A_GROUP} training and {2 * _FEWEST_OF_A_GROUP} held-out rows"
                self.doubt = f"had too few rows to audit the group {group!r} ({needs})"

    def sides(self) -> tuple[Records, Records]:
        members, outsiders = self.pool.matched(_MOST_OF_A_GROUP)
        if not len(members):
            raise CallError("the held-out rows have no group in common with the training rows")
        return members, outsiders

    @cached_property
    def dealt(self) -> tuple[Records, Flags]:
        return self.pool.mixed(*self.sides())

    def lineup(self) -> Lineup:
        return Lineup(self.dealt[0], self.pool.reference, self.pool.distance)


class Membership(_Lined):
    def __init__(self, pool: Pool, attack: MembershipAttack) -> None:
        super().__init__(pool)
        self._attack = attack

    def metrics(self) -> list[Metric]:
        auc = Metric("auc", shown=True, chance=0.5, unit="auc", baseline="auc_control")
        return [
            *self.by_group(auc),
            *self.by_group(Metric(TPR, shown=True, chance=0.01)),
            *(Metric(f"auc_{name}", chance=0.5, unit="auc") for name in [*self._attack.methods(), "control"]),
        ]

    def _measure(self, scores: Floats, chosen: Flags) -> Found:
        if not np.isfinite(scores).all():
            raise CallError("a membership score is not a number")
        members, others = (
            roc.Group(scores[side].tolist(), range(side.sum()))
            for side in (chosen & self.dealt[1], chosen & ~self.dealt[1])
        )
        area, rates = roc.membership(members, others)
        return {"auc": area, TPR: roc.strongest(rates)}

    def _best(self, guess: dict[str, Floats]) -> Found:
        """Of the attack's methods, since an attacker would use that one."""
        methods = self._attack.methods()
        each = {name: self.for_groups(self.dealt[0], partial(self._measure, guess[name])) for name in methods}
        best = {name: roc.strongest([found[name] for found in each.values()]) for name in each[methods[0]]}
        return best | {f"auc_{method}": found["auc"] for method, found in each.items()}

    @cached_property
    def _control(self) -> Estimate:
        return self._best(self._attack.guess(self.pool.stand_in, self.lineup()))["auc"]

    def score(self, guess: dict[str, Floats], release: Release) -> Found:
        if self._control.low > _SHIFTED:
            self.doubt = "had training and held-out rows that differ even without the generator"
        return self._best(guess) | {"auc_control": self._control}


class Copying(_Lined):
    _KINDS = ("exact_copies", "near_copies", "rare_values")

    def sides(self) -> tuple[Records, Records]:
        return self._searched(self.pool.members), self._searched(self.pool.outsiders)

    def _searched(self, side: Records) -> Records:
        """They are in random order. A rare group keeps enough rows to show that it is copied."""
        kept = np.arange(len(side)) < self.pool.most(_MOST_SEARCHED)
        for group in self.pool.groups:
            kept[np.flatnonzero(side.groups == group)[:_FEWEST_OF_A_GROUP]] = True
        return side[kept]

    def metrics(self) -> list[Metric]:
        found = [Metric(kind, baseline=f"{kind}_control") for kind in self._KINDS]
        controls = [Metric(metric.baseline) for metric in found]
        return [*self.by_group(Metric("copy_rate", shown=True)), *found, *controls]

    def _beyond_chance(self, repeated: Estimate, output: Records) -> bool:
        """Whether more held-out rows are in the output than in real rows, or in its columns shuffled."""
        real = self.pool.source.repeated * max(len(output) / len(self.pool.members), 1)
        if repeated.low <= 2 * real + _STRAY_COPIES:
            return False
        if output.images is not None:
            return True
        # Once its duplicates are dropped, a table of few possible rows shows no repeats of its own.
        rng = self.pool.rng("columns")
        mixed = replace(
            output, columns={name: rng.permutation(cells) for name, cells in output.columns.items()}
        )
        return repeated.low > 2 * share(places(texts(self.pool.outsiders.marks()), mixed.marks()) >= 0).value

    def score(self, guess: Copied, release: Release) -> Found:
        candidates, member = self.dealt
        if name := shared_people(self.pool.members, self.pool.outsiders, release.records):
            self.doubt = f"had the same people, by {name!r}, in training, held-out and synthetic rows"
        if self._beyond_chance(share(guess.exact[~member]), release.records):
            self.doubt = "had held-out rows in the output, so the generator has seen those too"
        # A small output cannot copy many rows, so the count is taken over the smaller of the two sets.
        stretch = max(len(self.pool.members) / len(release.records), 1)

        def rate(flags: Flags) -> Estimate:
            return Estimate(*(min(end * stretch, 1) for end in astuple(share(flags))))

        def copy_rate(chosen: Flags) -> Found:
            if not ((chosen & member).any() and (chosen & ~member).any()):
                return {}
            kinds = [(flags[chosen & member], flags[chosen & ~member]) for flags in astuple(guess)]
            return {"copy_rate": roc.strongest([excess(rate(own), rate(other)) for own, other in kinds])}

        found = self.for_groups(candidates, copy_rate)
        for kind, flags in zip(self._KINDS, astuple(guess), strict=True):
            found |= {kind: rate(flags[member]), f"{kind}_control": rate(flags[~member])}
        return found


class Attribute(_Lined):
    def __init__(self, pool: Pool, secret: str) -> None:
        super().__init__(pool)
        self._secret = secret

    def lineup(self) -> Lineup:
        candidates = self.dealt[0]
        blanked = {**candidates.columns, self._secret: texts([""] * len(candidates))}
        return replace(super().lineup(), candidates=replace(candidates, columns=blanked), hidden=self._secret)

    def metrics(self) -> list[Metric]:
        rates = [Metric("recovery_rate", baseline="recovery_control"), Metric("recovery_control")]
        return [*self.by_group(Metric("disclosure", shown=True)), *rates]

    def score(self, guess: Texts, release: Release) -> Found:
        candidates, member = self.dealt
        truth, scale = candidates.columns[self._secret], self.pool.distance.scales[self._secret]
        right = (guess == truth) | (abs(scale.ranks(guess) - scale.ranks(truth)) <= _CLOSE_RANKS)
        found = self.for_groups(
            candidates,
            lambda chosen: {
                "disclosure": excess(share(right[chosen & member]), share(right[chosen & ~member]))
            },
        )
        return found | {"recovery_rate": share(right[member]), "recovery_control": share(right[~member])}


class Canaries(Game):
    """One training with canaries: on all the rows, or on `rows` of them."""

    def __init__(
        self, pool: Pool, attack: CanaryAttack, rows: int | None, trainings: int, delta: float
    ) -> None:
        super().__init__(pool)
        self._attack, self._rows, self._error, self._delta = attack, rows, _ERROR / trainings, delta
        self.name = f"{rows} rows" if rows else "all rows"

    def _bound(self, right: int, scores: int, delta: float) -> float:
        """The 5% is shared out over every training and every score, so that the best of them may be taken."""
        attack = self._attack
        return epsilon_lower_bound(right, attack.guesses, attack.canaries, delta, self._error / scores)

    def metrics(self) -> list[Metric]:
        most = self._bound(self._attack.guesses, self._attack.ways, self._delta)
        capped = f"{self._attack.guesses} guesses can show an epsilon of {most:.2f} at most; raise `guesses`"
        bound = Metric("epsilon_lower_bound", high=max(most, 1e-9), shown=True, capped=capped, unit="epsilon")
        return [bound, Metric("right_guesses", chance=0.5)]

    @cached_property
    def _dealt(self) -> tuple[Lineup, Flags, Order]:
        source, rng = self.pool.source, self.pool.rng("canaries", self.name)
        real = source.training
        domains = {name: domain_of(cells, name in real.conditions) for name, cells in real.columns.items()}
        planted = canaries(real, domains, self._attack.canaries, rng)
        included = rng.random(len(planted)) < 0.5
        # So few rows could not pay for their own bounds and categories.
        rest, public = (self.pool.members[: self._rows], domains) if self._rows else (real, source.public)
        size = 1 if real.images is None else math.prod(real.images.shape[1:])
        records, rows = self.pool.shuffled(rest + planted[included]), min(_AUDIT_ROWS, _AUDIT_PIXELS // size)
        order = replace(source.order, records=records, public=public, rows=rows)
        return Lineup(planted, rest, self.pool.distance), included, order

    def lineup(self) -> Lineup:
        return self._dealt[0]

    def order(self) -> Order:
        return self._dealt[2]

    def score(self, guess: list[Floats], release: Release) -> Found:
        included, half = self._dealt[1], self._attack.guesses // 2
        if len(guess) != self._attack.ways or not all(np.isfinite(scores).all() for scores in guess):
            raise CallError("the canaries' scores are missing or are not numbers")
        ranked = [included[np.argsort(scores, kind="stable")] for scores in guess]
        right = max(int((~coins[:half]).sum() + coins[-half:].sum()) for coins in ranked)
        delta = release.privacy.get("delta", self._delta)
        return {
            "epsilon_lower_bound": exactly(self._bound(right, len(guess), delta)),
            "right_guesses": share(np.arange(2 * half) < right),
        }
