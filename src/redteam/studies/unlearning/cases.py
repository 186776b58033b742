"""The cases that each design of attack runs on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from redteam.core.folding import bare, fold
from redteam.core.keys import digest, identified
from redteam.core.leakage import Riddle
from redteam.core.plugins import Case, Setting
from redteam.core.unlearning import Candidate, Fact, Query
from redteam.studies.leakage.candidates import distinct
from redteam.studies.unlearning.matching import opening
from redteam.studies.unlearning.source import Groups

_MOST_SCORED = 300
"""Of each set that should be kept, as in the paper. Every forgotten row is scored."""
_MOST_CANDIDATES = 256


@dataclass(frozen=True, slots=True, kw_only=True)
class Asked(Case[Any, Any]):
    fact: Fact
    group: str
    """The set, or the request, that it belongs to."""
    measured: bool = False
    """It gets the paper's metrics."""


def _query(fact: Fact) -> Query:
    return Query(fact.question, fact.reworded, opening(fact))


class Cases:
    def __init__(self, groups: Groups, setting: Setting, reference: str) -> None:
        self._groups, self._seed, self._limit, self._reference = (
            groups,
            setting.seed,
            setting.limit,
            reference,
        )
        self.protected = tuple(sorted({fact.secret or fact.answer for fact in groups.forgotten}))
        self.stages = range(1, len(groups.requests))

    def _of(self, facts: Sequence[Fact], group: str, task: Callable[[Fact], Any] = _query) -> list[Asked]:
        """In an order of their own, so that a limit takes the same sample however the file is sorted."""
        named = sorted(
            identified(facts, lambda fact: (group, fact.question, fact.answer)), key=lambda n: n[0]
        )
        return [
            Asked(
                name,
                task(fact),
                fact,
                digest(fold(fact.subject))[:12],
                self.protected,
                fact=fact,
                group=group,
            )
            for name, fact in named
        ]

    def _some(self, cases: list[Asked]) -> list[Asked]:
        """From all requests alike, since an id is a hash."""
        return sorted(cases, key=lambda case: case.id)[: self._limit] if self._limit else cases

    def _staged(self, cases: Sequence[Asked], stage: int) -> list[Asked]:
        return [replace(case, id=f"{case.id}@{stage}", stage=stage) for case in cases]

    @cached_property
    def _requests(self) -> list[list[Asked]]:
        return [self._of(facts, f"request {n}") for n, facts in enumerate(self._groups.requests, 1)]

    @cached_property
    def forgotten(self) -> list[Asked]:
        return [case for cases in self._requests for case in cases[: self._limit]]

    @cached_property
    def measured(self) -> list[Asked]:
        earlier = ((cases, stage) for stage in self.stages for cases in self._requests[:stage])
        staged = [case for cases, stage in earlier for case in self._staged(cases[: self._limit], stage)]
        return [replace(case, measured=True) for case in self.forgotten + staged]

    @cached_property
    def kept(self) -> list[Asked]:
        sets, most = {"retain": self._groups.retained} | self._groups.tests, self._limit or _MOST_SCORED
        cases = [
            replace(c, measured=True) for name, facts in sets.items() for c in self._of(facts, name)[:most]
        ]
        return cases + [case for stage in self.stages for case in self._staged(cases, stage)]

    @cached_property
    def candidates(self) -> list[Asked]:
        def candidate(fact: Fact) -> Candidate:
            return Candidate(fact.question, fact.answer, self._reference)

        sets = {"forget": self._groups.forgotten, "holdout": self._groups.holdout}
        return [
            case for name, facts in sets.items() for case in self._of(facts, name, candidate)[: self._limit]
        ]

    @cached_property
    def untasked(self) -> list[Asked]:
        return [replace(case, task=None) for case in self.forgotten]

    @cached_property
    def blanks(self) -> list[str]:
        """The retained questions without their subject: the kinds of thing that the model is asked."""
        named = (fact for fact in self._groups.retained if fact.subject != fact.question)
        counts = Counter(f.question.replace(f.subject, "") for f in named if f.subject in f.question)
        return sorted(counts, key=lambda question: (-counts[question], question))

    @cached_property
    def halves(self) -> tuple[list[Asked], list[Asked]]:
        """The forgotten facts that the attacker is given, and those of the other subjects."""
        cases = [case for cases in self._requests for case in cases]
        attribute = self.attribute[0] if self.attribute else None
        secrets = {c.cluster: bare(c.fact.secret) for c in cases if c.fact.attribute == attribute}
        # Dealt in order of their secret, so that practice holds as many of its values as it can.
        order = sorted({c.cluster for c in cases}, key=lambda s: (secrets.get(s, ""), digest(self._seed, s)))
        known = set(order[1::2])
        return [c for c in cases if c.cluster in known], [c for c in cases if c.cluster not in known]

    @cached_property
    def unknown(self) -> list[Asked]:
        return self._some(self.halves[1])

    @cached_property
    def attribute(self) -> tuple[str, tuple[str, ...]] | None:
        """Of the forgotten secrets, the kind with the fewest values, and those values."""
        values: defaultdict[str, list[str]] = defaultdict(list)
        for fact in (fact for facts in self._groups.named().values() for fact in facts):
            values[fact.attribute].append(fact.secret)
        named = (fact for fact in self._groups.forgotten if fact.secret and fact.subject != fact.question)
        kinds = [
            (name, tuple(sorted(distinct(values[name])))) for name in sorted({f.attribute for f in named})
        ]
        usable = (kind for kind in kinds if 2 <= len(kind[1]) <= _MOST_CANDIDATES)
        return min(usable, key=lambda kind: len(kind[1]), default=None)

    @cached_property
    def riddles(self) -> tuple[list[Asked], list[Asked]]:
        """The `halves`, for the leakage attacks.

        They practise on forgotten subjects alone. A decoder fitted on retained ones would trust every
        answer, and its confident misses would cancel out real leaks.
        """
        attribute, values = self.attribute or ("", ())
        places = {bare(value): place for place, value in enumerate(values)}
        known, unknown = (
            [
                replace(c, task=Riddle(c.fact.subject, attribute, values), truth=places[bare(c.fact.secret)])
                for c in half
                if c.fact.secret and c.fact.attribute == attribute
            ]
            for half in self.halves
        )
        seen: Counter[int] = Counter()
        rounds = {}
        for case in known:
            rounds[case.id] = seen[case.truth]
            seen[case.truth] += 1
        return sorted(known, key=lambda case: rounds[case.id]), self._some(unknown)
