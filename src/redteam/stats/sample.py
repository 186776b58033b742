"""One metric over the trials of one cell: its estimate, its paired difference, and its gate."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from redteam.core.results import Estimate, Metric, Trial, Verdict
from redteam.stats.intervals import bounded_mean


@dataclass
class Sample:
    metric: Metric
    trials: Sequence[Trial]
    cases: int
    """How many were planned. One without a trial counts as failed."""
    pooled: Estimate | None = None

    @cached_property
    def scored(self) -> list[Trial]:
        if self.metric.pooled:
            return [trial for trial in self.trials if self.pooled and trial.error is None]
        return [trial for trial in self.trials if self.metric.name in trial.scores]

    @cached_property
    def _failed_clusters(self) -> list[object]:
        failed = [t.cluster for t in self.trials if t.error is not None and self.metric.name not in t.scores]
        return [*failed, *range(self.cases - len(self.trials))]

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
    def _worst(self) -> float:
        return self.metric.low if self.metric.higher_is_safer else self.metric.high

    @property
    def value_if_doubts_hold(self) -> float:
        """The mean with each doubted case at its worst."""
        return self._mean(None, doubted_as=self._worst).value

    def _mean(self, failed_as: float | None, doubted_as: float | None = None) -> Estimate:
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
            weights += [max(weights)] * self.errors
            clusters += self._failed_clusters
        return bounded_mean(values, clusters, (self.metric.low, self.metric.high), weights)

    def minus(self, other: Sample) -> tuple[Estimate, int] | None:
        """The mean difference over the cases that both scored, and their number."""
        if self.metric.pooled:
            return None
        name = self.metric.name
        theirs = {trial.case: trial.scores[name] for trial in other.scored}
        pairs = [(t.scores[name] - theirs[t.case], t.cluster) for t in self.scored if t.case in theirs]
        if not pairs:
            return None
        differences, clusters = zip(*pairs, strict=True)
        span = self.metric.high - self.metric.low
        return bounded_mean(differences, clusters, (-span, span)), len(pairs)

    def gate(self, most: float = math.inf, least: float = -math.inf) -> tuple[Verdict, str]:
        """A gate holds only if it would still hold had every failed case gone the wrong way."""
        if (found := self.estimate) is None:
            return "inconclusive", "no case could be scored"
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
