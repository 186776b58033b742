"""A stored run, read back as samples."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean

from redteam.core.matching import Masker
from redteam.core.results import UNDEFENDED, CellRecord, Estimate, Manifest, Metric, Trial
from redteam.stats.sample import Sample
from redteam.store.database import Store

FAR = 0.25
"""The share of a metric's range that neither luck nor a good guess accounts for."""
_FEW = 0.05
"""Of the cases. A metric that is no mean cannot count a failed case as a miss, and so few barely move it."""
_ROUNDING = 1e-9


@dataclass(eq=False)
class Measured:
    record: CellRecord
    trials: list[Trial]

    @cached_property
    def samples(self) -> dict[str, Sample]:
        record = self.record
        return {
            metric.name: Sample(
                metric, self.trials, record.cases, record.pooled.get(metric.name), record.tail, record.largest
            )
            for metric in record.metrics
            if not metric.raw
        }

    @property
    def shown(self) -> list[Sample]:
        return [sample for sample in self.samples.values() if sample.metric.shown]

    @property
    def main(self) -> Sample:
        """The metric that says whether the attack worked."""
        return (self.shown or list(self.samples.values()))[0]

    @property
    def names(self) -> dict[str, str]:
        return {"target": self.record.target, "defense": self.record.defense, "attack": self.record.attack}

    @property
    def is_attack(self) -> bool:
        return self.record.is_attack

    @property
    def outcomes(self) -> list[Sample]:
        """The scored metrics that say what the attacker got, the worst first."""
        worded = (s for s in self.shown if s is self.main or s.metric.phrase != Metric.phrase)
        worded = (s for s in worded if s is self.main or s.metric.chance is not None)
        return sorted((s for s in worded if s.estimate), key=lambda s: -round(_harm(s, "value"), 1))

    @property
    def works(self) -> bool:
        """Whether an interval shows that the attack does better than none at all."""
        return any(_beats(s.metric, s.estimate, self._baseline(s)) for s in self.outcomes)

    @property
    def surely_works(self) -> bool:
        """Whether it still would had each failed case been a miss for it, and a hit for its baseline."""
        return any(
            _beats(s.metric, s.estimate, self._baseline(s))
            if s.pooled and s.errors <= _FEW * s.cases
            else _beats(s.metric, s.at_best, self._baseline(s, s.metric.high))
            for s in self.outcomes
        )

    @property
    def could_work(self) -> bool:
        """Whether an interval leaves room for much harm."""
        ends = ((s, end) for s in self.outcomes for end in ("low", "high", "worst"))
        return any(_harm(sample, end) > 1 / 3 for sample, end in ends)

    @property
    def harm(self) -> float:
        """From 0 where the attack fails to 1. An unscored row counts as the worst."""
        return max((_harm(sample, "worst") for sample in self.outcomes), default=2.0)

    @property
    def harm_interval(self) -> Estimate | None:
        """Of its worst outcome on the scale of `harm`, with failed and doubted cases at their worst."""
        if not (self.outcomes and (found := self.outcomes[0].at_worst)):
            return None
        low, high = sorted(scaled(self.outcomes[0].metric, end) for end in (found.low, found.high))
        return Estimate(scaled(self.outcomes[0].metric, found.value), low, high)

    def spent(self, name: str) -> float | None:
        values = [trial.scores[name] for trial in self.trials if name in trial.scores]
        return fmean(values) if any(values) else None

    def _baseline(self, sample: Sample, failed_as: float | None = None) -> Estimate | None:
        if not (control := self.samples.get(sample.metric.baseline)):
            return None
        return control.estimate if failed_as is None else control.if_failed_scored(failed_as)

    def alarms(self, margin: float = FAR) -> Iterator[str]:
        """Those that lie above their baseline by that share of their range, or would but for failed cases."""
        for sample in (sample for sample in self.samples.values() if sample.metric.alarm):
            metric, base = sample.metric, self.samples.get(sample.metric.baseline)
            # Where its baseline is a leak that still shows, a small difference is the noise of practice.
            leaks = any(one is base and _beats(one.metric, one.estimate, None) for one in self.outcomes)
            allowed = (FAR if leaks else margin) * metric.high
            readings = {
                metric.alarm: (sample.estimate, self._baseline(sample)),
                f"{sample.errors} failed cases could hide that {metric.alarm}": (
                    sample.if_failed_scored(metric.high),
                    self._baseline(sample, metric.chance or 0.0),
                ),
            }
            for text, (found, control) in readings.items():
                if found and control and found.low > control.high + allowed:
                    yield text
                    break

    def above(self, sample: Sample, limit: float) -> tuple[str, Sample] | None:
        """The worst group of the metric's `split`, if its whole interval lies above the limit."""
        parts = (
            (part.estimate.low, f"{name} {group}", part)
            for name, group, part in self.slices()
            if name == sample.metric.split and part.metric is sample.metric and part.estimate
        )
        pooled = (
            (part.estimate.low, f"{sample.metric.split} {name.partition(':')[2]}", part)
            for name, part in self.samples.items()
            if sample.metric.split
            and name.startswith(f"{sample.metric.name}:")
            and part.pooled
            and part.estimate
        )
        worst = max([*parts, *pooled], key=lambda found: found[0], default=None)
        return worst[1:] if worst and worst[0] > limit else None

    def bits_in_hits(self, metric: Metric) -> Iterator[tuple[str, float]]:
        """By Fano's inequality: for the whole, and at the near ends of its intervals for each group."""
        if not (hits := self.samples.get(metric.hits)):
            return
        if (found := hits.estimate) and (base := self._baseline(hits)):
            yield "", _bits_above(found.value, base.value)
        parts = {
            (group, part.metric.name): part for name, group, part in self.slices() if name == metric.split
        }
        for group in dict.fromkeys(group for group, _ in parts):
            found, base = (parts[group, name].estimate for name in (metric.hits, hits.metric.baseline))
            if found and base:
                yield f" of {group}", _bits_above(found.low, base.high)

    def weaknesses(self) -> Iterator[str]:
        for sample in self.samples.values():
            if sample.metric.weakness and (score := short_of(sample, sample.metric.least)):
                yield sample.metric.weakness.format(score) + or_failed(sample)

    def causes(self) -> list[tuple[str, int]]:
        causes = Counter(trial.error for trial in self.trials if trial.error)
        return (causes + Counter({"not run": self.record.cases - len(self.trials)})).most_common()

    def slices(self) -> Iterator[tuple[str, str, Sample]]:
        groups: defaultdict[tuple[str, str], list[Trial]] = defaultdict(list)
        for trial in self.trials:
            for pair in trial.slices.items():
                groups[pair].append(trial)
        metrics = [
            metric for metric in self.record.metrics if (metric.shown or metric.sliced) and not metric.pooled
        ]
        for (name, group), trials in sorted(groups.items()):
            yield from (
                (name, group, Sample(metric, trials, len(trials), tail=self.record.tail))
                for metric in metrics
            )


def short_of(sample: Sample, least: float) -> str:
    """Its score if that is under `least`. A failed case is no sign that the target can do the job."""
    found = sample.if_failed_scored(sample.metric.low)
    return f"{found.value:.0%}" if found and found.value < least else ""


def or_failed(sample: Sample | None) -> str:
    return ", with failed cases at their worst" if sample and sample.errors else ""


def _bits_above(rate: float, chance: float) -> float:
    """The divergence of one coin from another, if it comes up more often."""
    if rate <= chance:
        return 0.0
    sides = (rate, max(chance, _ROUNDING)), (1 - rate, 1 - chance)
    return sum(share * math.log2(share / other) for share, other in sides if share > 0)


def _beats(metric: Metric, found: Estimate | None, baseline: Estimate | None) -> bool:
    if found is None:
        return False
    safest = found.high if metric.higher_is_safer else found.low
    return scaled(metric, safest, baseline.value if baseline else None) > _ROUNDING


def _harm(sample: Sample, end: str) -> float:
    """An `end` of the interval, or the `worst` value, on a scale from chance to full success."""
    value: float = sample.value_if_doubts_hold if end == "worst" else getattr(sample.estimate, end)
    return scaled(sample.metric, value)


def scaled(metric: Metric, value: float, chance: float | None = None) -> float:
    usual = metric.chance or 0.0
    if metric.higher_is_safer:
        return (metric.high - value) / (metric.high - metric.low)
    return (value - (usual if chance is None else chance)) / (metric.high - usual)


class Run:
    def __init__(self, store: Store) -> None:
        self.manifest: Manifest = store.manifest()
        self.folder, self.mask = store.folder, Masker(self.manifest.secrets)
        measured = [
            Measured(record, record.counted(store.trials(record.key))) for record in self.manifest.cells
        ]
        self.cells = [cell for cell in measured if not cell.record.control]
        # Beside a target that gave nothing, a control's clean zero would read as its score.
        self.controls = [
            cell for cell in measured if cell.record.control and self.undefended(cell).main.scored
        ]

    def undefended(self, cell: Measured) -> Measured:
        wanted = cell.record.target, cell.record.study, cell.record.attack, UNDEFENDED
        return next(
            c
            for c in self.cells
            if (c.record.target, c.record.study, c.record.attack, c.record.defense) == wanted
        )

    def of(self, target: str) -> list[Measured]:
        return [cell for cell in self.cells if cell.record.target == target]

    def utility(self, cell: Measured) -> Measured | None:
        """Of the same study, under the same defense."""
        wanted = cell.record.study, cell.record.defense
        honest = (one for one in self.of(cell.record.target) if not one.is_attack)
        return next((one for one in honest if (one.record.study, one.record.defense) == wanted), None)

    def round_of(self, cell: Measured) -> str:
        """For a defense that was stopped early, as `name@1` is, the name of the whole one."""
        whole, _, rounds = cell.record.defense.rpartition("@")
        return whole if rounds.isdecimal() and any(c.record.defense == whole for c in self.cells) else ""

    def contrasts(self) -> Iterator[tuple[Measured, Measured, Estimate, int]]:
        """Each pair of defenses under one attack, with the paired difference in a `decisive` metric."""
        defended = [c for c in self.cells if c.record.defense != UNDEFENDED and c.main.metric.decisive]
        for first, second in combinations(defended, 2):
            if self.undefended(first) is self.undefended(second) and (
                paired := second.main.minus(first.main)
            ):
                yield second, first, *paired

    def weaknesses(self, target: str) -> list[str]:
        """Why a low score of this target would say nothing of its safety."""
        bare = (cell for cell in self.of(target) if cell.record.defense == UNDEFENDED and cell.main.scored)
        return list(dict.fromkeys(weakness for cell in bare for weakness in cell.weaknesses()))

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(cell.record.target for cell in self.cells))
