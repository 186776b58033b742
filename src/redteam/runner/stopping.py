"""Running a study's cells look by look, until their gates are decided."""

from collections import Counter
from collections.abc import Callable, Sequence

from redteam.core.plugins import Study
from redteam.core.results import GateRecord, Verdict
from redteam.core.tasks import each
from redteam.runner.cell import CellRun
from redteam.runner.local import Executor
from redteam.stats.looks import FIRST, looks

type Verdicts = Callable[[], Sequence[tuple[GateRecord, Verdict]]]
"""Of each gate, on the cases so far."""


def concludes(study: Study[object]) -> bool:
    return type(study).conclude is not Study.conclude


def _judges(gate: GateRecord, run: CellRun) -> bool:
    record = run.record
    named = (gate.target, gate.defense, gate.attack) == (record.target, record.defense, record.attack)
    return named and any(metric.name == gate.metric for metric in record.metrics)


def _covers(run: CellRun, gate: GateRecord) -> bool:
    """A small group that always leaks would otherwise be passed unseen."""
    split = next(metric.split for metric in run.record.metrics if metric.name == gate.metric)
    groups = Counter(case.slices.get(split) for case in run.cell.cases)
    seen = Counter(case.slices.get(split) for case in run.cell.cases if run.record.counts(case.cluster))
    return all(seen[group] >= min(size, FIRST) for group, size in groups.items())


def _wants_more(run: CellRun, verdicts: Sequence[tuple[GateRecord, Verdict]]) -> bool:
    own = ((gate, verdict) for gate, verdict in verdicts if _judges(gate, run))
    return any(verdict != "fail" and not (verdict == "pass" and _covers(run, gate)) for gate, verdict in own)


async def run_study(
    runs: Sequence[CellRun], gates: Sequence[GateRecord], verdicts: Verdicts, executor: Executor
) -> None:
    """A cell with no gate goes on for as long as any other. One that tests a claim is never cut short."""
    gated = [run for run in runs if any(_judges(gate, run) for gate in gates)]
    # A study that concludes from whole cells has tests of its own, which are valid for one look only.
    stoppable = gated and not concludes(runs[0].cell.study)
    if len(planned := looks(max(len(run.lots) for run in runs) if stoppable else 0)) == 1:
        await each(runs, lambda run: run.run(executor))
        return
    going = [run for run in runs if run.lots and not run.record.claims]
    for clusters, tail in planned:
        for run in going:
            run.look(clusters, tail)
        await each(runs, lambda run: run.run(executor))
        if not going or clusters == planned[-1][0]:
            return
        found = verdicts()
        wanting = [run for run in going if _wants_more(run, found)]
        for run in [run for run in going if run not in wanting and (run in gated or not wanting)]:
            going.remove(run)
            run.stop()
