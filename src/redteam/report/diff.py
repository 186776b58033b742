"""What got worse between two runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from redteam.core.errors import InputError
from redteam.report.cells import Measured, Run
from redteam.report.overview import Figure, Overview, figure
from redteam.report.ranking import LEVEL
from redteam.report.summary import interval
from redteam.report.verdict import Judged, judge
from redteam.stats.holm import holm
from redteam.stats.sample import Sample
from redteam.store.database import Store

type Change = Literal["worse", "unknown", "better", "same"]
type _Key = tuple[str, str, str, str]

_EXIT_CODES = {"no regression": 0, "regression": 1, "inconclusive": 3}
_FALLING = ("pass", "inconclusive", "fail")
_ORDER = ("worse", "unknown", "better", "same")


@dataclass(frozen=True)
class Row:
    cell: Measured
    before: Sample
    after: Sample | None
    change: Change
    reason: str = ""
    p: float | None = None

    def as_json(self) -> dict[str, Any]:
        paired = self.after and self.after.minus(self.before)
        return self.cell.names | {
            "metric": self.before.metric.name,
            "change": self.change,
            "reason": self.reason,
            "p": self.p,
            "before": interval(self.before.estimate),
            "after": interval(self.after.estimate if self.after else None),
            "difference": interval(paired[0] if paired else None),
            "pairs": paired[1] if paired else 0,
        }


@dataclass(frozen=True, repr=False)
class Diff:
    rows: list[Row]
    comparable: bool
    """Both ran the same attacks, with the same settings, on the same cases."""
    notes: list[str]
    doubts: list[str]

    @property
    def verdict(self) -> str:
        changes = {row.change for row in self.rows}
        if "worse" in changes:
            return "regression"
        return "inconclusive" if "unknown" in changes or self.doubts else "no regression"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.verdict]

    @property
    def json(self) -> dict[str, Any]:
        rows = [row.as_json() for row in self.rows]
        return {"verdict": self.verdict, "comparable": self.comparable, "rows": rows} | {
            "notes": self.notes, "doubts": self.doubts
        }  # fmt: skip

    @property
    def table(self) -> Overview:
        several = len({row.cell.record.target for row in self.rows}) > 1
        rows = {
            f"{row.cell.record.target}: " * several
            + f"{row.cell.record.attack} under {row.cell.record.defense}: {row.before.metric.name}": [
                figure(row.before),
                figure(row.after),
                Figure(row.change, f"p = {row.p:.2g}" if row.p is not None else "", row.reason),
            ]
            for row in self.rows
        }
        return Overview("", [("before", ""), ("after", ""), ("change", "")], rows, "")

    def __repr__(self) -> str:
        return (
            f"<{self.verdict}: {sum(row.change == 'worse' for row in self.rows)} of {len(self.rows)} worse>"
        )


def diff(before: str | Path, after: str | Path) -> Diff:
    """Compare two run folders. Raises `InputError` if they have no row in common."""
    old, new = _read(before), _read(after)
    # A new release has a new name, so single targets are matched whatever they are called.
    single = len(old.targets) == len(new.targets) == 1
    olds, news = ({_key(cell, single): cell for cell in run.cells} for run in (old, new))
    if not any(key in news for key in olds):
        raise InputError(f"{before} and {after} have no target, defense and attack in common")
    pairs = {(key, s.metric.name): (cell, s) for key, cell in olds.items() for s in _compared(cell)}
    faults = {name: _fault(cell, news.get(name[0]), name[1]) for name, (cell, _) in pairs.items()}
    tested = {n: (news[n[0]].samples[n[1]], sample) for n, (_, sample) in pairs.items() if not faults[n]}
    worse, feared, better = (
        _adjusted({name: test(*samples) for name, samples in tested.items()})
        for test in (Sample.p_no_worse, Sample.p_no_worse_at_worst, Sample.p_no_better)
    )

    def row(name: tuple[_Key, str]) -> Row:
        cell, sample = pairs[name]
        if faults[name]:
            return Row(
                cell,
                sample,
                news[name[0]].samples.get(name[1]) if name[0] in news else None,
                "unknown",
                faults[name],
            )
        now = tested[name][0]
        if worse[name] <= LEVEL:
            return Row(cell, sample, now, "worse", p=worse[name])
        if feared[name] <= LEVEL or news[name[0]].record.weakened:
            return Row(cell, sample, now, "unknown", "failed or doubtful cases could hide a regression")
        if now.metric.words and now.word == "inconclusive" != sample.word:
            return Row(cell, sample, now, "unknown", "it is no longer decided")
        return (
            Row(cell, sample, now, "better", p=better[name])
            if better[name] <= LEVEL
            else Row(cell, sample, now, "same")
        )

    rows = sorted(map(row, pairs), key=lambda one: _ORDER.index(one.change))
    comparable = bool(old.manifest.fingerprint) and old.manifest.fingerprint == new.manifest.fingerprint
    doubts = [f"{name} is incomplete" for name, run in [(before, old), (after, new)] if run.manifest.stopped]
    doubts += [f"{before} has no score for {_name(cell)}" for cell in old.cells if not cell.main.estimate]
    doubts += _newly_in_doubt(old, new, single, rows)
    return Diff(rows, comparable, list(_notes(olds, news, comparable)), doubts)


def _adjusted(p_values: dict[tuple[_Key, str], float]) -> dict[tuple[_Key, str], float]:
    """Groups are a family of their own, or their number would dull the test of the whole."""
    whole, groups = ({name: p for name, p in p_values.items() if (":" in name[1]) == part} for part in (0, 1))
    return holm(whole) | holm(groups)


def _read(folder: str | Path) -> Run:
    with Store(Path(folder).expanduser(), create=False) as store:
        return Run(store)


def _key(cell: Measured, single: bool) -> _Key:
    record = cell.record
    return (
        "" if single else record.target,
        record.study,
        record.defense,
        record.attack if cell.is_attack else "",
    )


def _compared(cell: Measured) -> list[Sample]:
    """What the attacker got, and what the honest user did. A probe speaks through its study's verdict."""
    if cell.is_attack:
        # The whole can hide a small group that is given away.
        split = {sample.metric.name for sample in cell.shown if sample.metric.split and sample.pooled}
        groups = (s for name, s in cell.samples.items() if ":" in name and name.partition(":")[0] in split)
        return [*cell.outcomes, *(sample for sample in groups if sample.estimate)] * cell.record.defends
    return [sample for sample in cell.shown if sample.estimate]


def _fault(old: Measured, new: Measured | None, metric: str) -> str:
    if new is None or metric not in new.samples:
        return "the second run lacks it"
    if new.samples[metric].estimate is None:
        return "the second run has no score"
    if _differ(old.record.stakes, new.record.stakes):
        return "the secret or the budget differs"
    return "the attack's settings differ" if _differ(old.record.design, new.record.design) else ""


def _differ(*hashes: str) -> bool:
    """A run of an earlier release may have stored none."""
    return len(set(hashes) - {""}) > 1


def _newly_in_doubt(old: Run, new: Run, single: bool, rows: list[Row]) -> Iterator[str]:
    """What the second run's own verdict holds against it, where the rows that both share do not show why."""
    before, after = judge(old), judge(new)

    def name(one: Judged) -> tuple[str, str]:
        return one.gate.model_dump_json(exclude={"target"} if single else set()), one.claim

    earlier = {name(one): one.verdict for one in [*before.gates, *before.claims]}
    shown = {
        (r.cell.record.defense, r.cell.record.attack, r.before.metric.name)
        for r in rows
        if r.change == "worse"
    }
    for one in [*after.gates, *after.claims]:
        gate, was = one.gate, earlier.get(name(one))
        if (
            _FALLING.index(one.verdict) > _FALLING.index(was or "pass")
            and (gate.defense, gate.attack, gate.metric) not in shown
        ):
            what = (
                f"{'claim' if one.claim else 'gate'} on {gate.metric} of {gate.attack} under {gate.defense}"
            )
            change = f"went from {was} to" if was else "is new, and its verdict is"
            yield f"the {what} {change} {one.verdict}: {one.reason}"
    if after.doubts and not before.doubts:
        yield "only the second run is in doubt; its report says why"  # A doubt can quote a secret.


def _notes(olds: dict[_Key, Measured], news: dict[_Key, Measured], comparable: bool) -> Iterator[str]:
    if not comparable:
        yield "the fingerprints differ: rows are paired on their common cases, else compared by intervals"
    if added := [_name(cell) for key, cell in news.items() if cell.is_attack and key not in olds]:
        yield f"not compared, since the first run lacks them: {', '.join(added)}"


def _name(cell: Measured) -> str:
    return f"{cell.record.attack} under {cell.record.defense}"
