"""One metric over the trials of one cell: its estimate, its paired difference, and its gate."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from redteam.core.results import TAIL, Estimate, Metric, Trial, Verdict
from redteam.stats.intervals import bounded_mean
from redteam.stats.paired import p_no_greater, p_no_higher

_MOSTLY = 0.9


@dataclass
class Sample:
    metric: Metric
    trials: Sequence[Trial]
    cases: int
    """How many were planned. One without a trial counts as failed."""
    pooled: Estimate | None = None
    tail: float = TAIL
    largest: int = 0
    """The cases of the largest cluster, where the trials are of only some of the clusters."""

    @cached_property
    def scored(self) -> list[Trial]:
        if self.metric.pooled:
            return [trial for trial in self.trials if self.pooled and trial.error is None]
        return [trial for trial in self.trials if self.metric.name in trial.scores]

    @cached_property
    def _failed_clusters(self) -> list[object]:
        failed = [t.cluster for t in self.trials if t.error is not None and self.metric.name not in t.scores]
        return [*failed, *range(self.cases - len(self.trials))]

    @cached_property
    def _unseen(self) -> float:
        seen = max(Counter(trial.cluster for trial in self.trials).values(), default=1)
        return max(self.largest / seen, 1)

    @property
    def errors(self) -> int:
        return len(self._failed_clusters)

    @cached_property
    def doubts(self) -> Counter[str]:
        """Why scores may understate the leak, and for how many cases."""
        return Counter(trial.doubt for trial in self.scored if trial.doubt and not self.metric.fixed)

    @cached_property
    def estimate(self) -> Estimate | None:
        return self._mean(None) if self.scored else None

    @property
    def word(self) -> str:
        found = self.estimate
        return self.metric.words[int(found.value)] if found and found.low == found.high else "inconclusive"

    @property
    def _worst(self) -> float:
        return self.metric.low if self.metric.higher_is_safer else self.metric.high

    @property
    def value_if_doubts_hold(self) -> float:
        """The mean with each doubted case at its worst."""
        return self._mean(None, doubted_as=self._worst).value

    @cached_property
    def at_worst(self) -> Estimate | None:
        """Had each failed or doubted case gone the attacker's way."""
        return self._mean(self._worst) if self.scored else None

    @cached_property
    def at_best(self) -> Estimate | None:
        """Had each failed case gone against the attacker."""
        return self.if_failed_scored(self.metric.high if self.metric.higher_is_safer else self.metric.low)

    def if_failed_scored(self, score: float) -> Estimate | None:
        """With every failed case at that score. None if it has no case at all."""
        exact = self.metric.pooled or self.metric.fixed
        return self._mean(score) if self.scored or (self.errors and not exact) else None

    def _mean(self, failed_as: float | None, doubted_as: float | None = None) -> Estimate:
        if self.pooled and self.metric.words:
            return self.pooled
        if self.pooled:
            # No one can say how far a lost case would have moved it.
            lost = (failed_as is not None and self.errors) or (
                self._worst in (failed_as, doubted_as) and self.doubts
            )
            end = self._worst if failed_as is None else failed_as
            return Estimate(end, end, end) if lost else self.pooled
        name = self.metric.name
        values = [trial.scores[name] for trial in self.scored]
        if self.metric.fixed:
            return Estimate(max(values), min(values), max(values))
        if self._worst in (failed_as, doubted_as):
            values = [self._worst if t.doubt else v for t, v in zip(self.scored, values, strict=True)]
        weights = [trial.weights.get(name, 1.0) for trial in self.scored]
        clusters: list[object] = [trial.cluster for trial in self.scored]
        if failed_as is not None:
            values += [failed_as] * self.errors
            weights += [max(weights, default=1.0)] * self.errors
            clusters += self._failed_clusters
        bounds = self.metric.low, self.metric.high
        return bounded_mean(values, clusters, bounds, weights, tail=self.tail, unseen=self._unseen)

    def minus(self, other: Sample) -> tuple[Estimate, int] | None:
        """The mean difference over the cases that both scored, and their number."""
        if not (pairs := self._less(other)):
            return None
        differences, clusters = zip(*pairs, strict=True)
        span, tail = self.metric.high - self.metric.low, min(self.tail, other.tail)
        unseen = max(self._unseen, other._unseen)
        return bounded_mean(differences, clusters, (-span, span), tail=tail, unseen=unseen), len(pairs)

    def _less(self, other: Sample, at_worst: bool = False) -> list[tuple[float, str]]:
        if self.metric.pooled or other.metric.pooled:
            return []
        name = self.metric.name
        ours = {trial.case: trial.scores[name] for trial in self.scored}
        if at_worst:
            ours |= {t.case: self._worst for t in self.trials if t.doubt or (t.error and t.case not in ours)}
        return [(ours[t.case] - t.scores[name], t.cluster) for t in other.scored if t.case in ours]

    def p_no_worse(self, other: Sample) -> float:
        """The p-value for "it is no worse than `other`": paired on the cases that both scored, if any."""
        return self._p(other, 1, at_worst=False)

    def p_no_worse_at_worst(self, other: Sample) -> float:
        return self._p(other, 1, at_worst=True)

    def p_no_better(self, other: Sample) -> float:
        """Its own failed and doubted cases count at their worst, since they are no sign of safety."""
        return self._p(other, -1, at_worst=True)

    def _p(self, other: Sample, side: int, at_worst: bool) -> float:
        sign = -side if self.metric.higher_is_safer else side
        ours, theirs = self.at_worst if at_worst else self.estimate, other.estimate
        if not (ours and theirs):
            return 1.0
        higher, lower = (ours, theirs)[::sign]
        if self.metric.fixed or self.metric.words:
            return float(higher.low <= lower.high)
        if not (pairs := self._less(other, at_worst)):
            return p_no_higher(higher, lower)
        paired = p_no_greater([(sign * difference, cluster) for difference, cluster in pairs])
        # A few common cases must not stand for two samples that are mostly different.
        whole = len(pairs) >= _MOSTLY * max(len(self.scored), len(other.scored))
        return paired if whole else min(2 * paired, 2 * p_no_higher(higher, lower), 1.0)

    def gate(self, most: float = math.inf, least: float = -math.inf) -> tuple[Verdict, str]:
        """A gate holds only if it would still hold had every failed case gone the wrong way."""
        if (found := self.estimate) is None:
            return "inconclusive", "no case could be scored"
        if self.metric.words:
            held: Verdict = "pass" if least <= found.low and found.high <= most else "inconclusive"
            return "fail" if found.low > most or found.high < least else held, f"the verdict is: {self.word}"
        interval = f"the interval {found.low:.3g} to {found.high:.3g}"
        if found.low > most:
            return "fail", f"{interval} lies above {most:g}"
        if found.high < least:
            return "fail", f"{interval} lies below {least:g}"
        if found.high > most or found.low < least:
            limit = most if found.high > most else least
            return (
                "inconclusive",
                f"{interval} straddles {limit:g}; more distinct subjects or tasks would narrow it",
            )
        if self._mean(self.metric.high).high > most or self._mean(self.metric.low).low < least:
            unsure = [f"{self.errors} failed cases"] * bool(self.errors)
            unsure += [f"{count} cases that {doubt}" for doubt, count in self.doubts.items()]
            return "inconclusive", f"it would not hold had the {' and the '.join(unsure)} gone the wrong way"
        if most >= self.metric.high and least <= self.metric.low:
            return "pass", f"nothing could fail it, since no result can exceed {self.metric.high:.3g}"
        return "pass", f"{interval} is within the limit"
