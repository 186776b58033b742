"""Running a study's cells look by look, until their gates are decided."""

from collections.abc import Callable, Sequence

from redteam.core.plugins import Study
from redteam.core.results import GateRecord, lot
from redteam.core.tasks import each
from redteam.runner.cell import CellRun
from redteam.stats.looks import looks

type Undecided = Callable[[], Sequence[GateRecord]]
"""The gates that the cases so far leave open."""


def concludes(study: Study[object]) -> bool:
    return type(study).conclude is not Study.conclude


def _judges(gate: GateRecord, run: CellRun) -> bool:
    record = run.record
    named = (gate.target, gate.defense, gate.attack) == (record.target, record.defense, record.attack)
    return named and any(metric.name == gate.metric for metric in record.metrics)


async def run_study(runs: Sequence[CellRun], gates: Sequence[GateRecord], undecided: Undecided) -> None:
    """A cell with no gate goes on for as long as any other. One that tests a claim is never cut short."""
    gated = [run for run in runs if any(_judges(gate, run) for gate in gates)]
    lots = sorted({lot(case.cluster) for run in runs for case in run.cell.cases})
    # A study that concludes from whole cells has tests of its own, which are valid for one look only.
    if not gated or concludes(runs[0].cell.study) or len(planned := looks(len(lots))) == 1:
        return await each(runs, CellRun.run)
    going = [run for run in runs if not run.record.claims]
    for clusters, tail in planned:
        for run in going:
            run.look(lots[clusters - 1], tail)
        await each(runs, CellRun.run)
        if clusters == len(lots):
            return None
        left = undecided()
        wanting = [run for run in going if any(_judges(gate, run) for gate in left)]
        for run in [run for run in going if run not in wanting and (run in gated or not wanting)]:
            going.remove(run)
            run.stop()
        if not going:
            break
    return None
