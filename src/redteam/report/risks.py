"""A run's findings, the gravest first: what worked, what helped, and how to see it again."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from redteam.core.results import UNDEFENDED
from redteam.report.cells import Measured, Run
from redteam.report.finding import cost, does, number
from redteam.report.ranking import LEVEL
from redteam.report.verdict import Judgement
from redteam.stats.holm import holm

_SEVERITIES = {"high": 0.5, "medium": 0.1, "low": -1.0}
"""The least share of the way from chance to full success."""


@dataclass(frozen=True)
class Risk:
    cell: Measured
    harm: float
    what: str
    helped: str
    command: str
    shows: bool = True
    """One case of the cell shows it."""

    @property
    def severity(self) -> str:
        return next(name for name, least in _SEVERITIES.items() if max(self.harm, 0) >= least)

    def as_json(self) -> dict[str, str]:
        record = self.cell.record
        named = {"severity": self.severity, "title": record.risk or f"{record.attack} works"}
        return named | self.cell.names | {
            "what": self.what, "helped": self.helped, "owasp": record.owasp, "command": self.command
        }  # fmt: skip


def risks(run: Run, judgement: Judgement) -> list[Risk]:
    return sorted([*_of_attacks(run), *_of_verdicts(run), *_of_gates(run, judgement)], key=lambda r: -r.harm)


def _of_attacks(run: Run) -> Iterator[Risk]:
    for bare in (c for c in run.cells if c.is_attack and c.record.defends and c.record.defense == UNDEFENDED):
        rivals = [cell for cell in run.cells if cell is not bare and run.undefended(cell) is bare]
        if bare.works:
            yield Risk(bare, bare.harm, _what(bare), _helped(run, bare, rivals), _command(run, bare))
        elif worse := max((cell for cell in rivals if cell.works), key=lambda cell: cell.harm, default=None):
            helped = "It is not shown to work without that defense."
            yield Risk(worse, worse.harm, _what(worse), helped, _command(run, worse))


def _what(cell: Measured) -> str:
    sample = cell.outcomes[0]
    ends = [number(sample, end) for end in (found.low, found.high)] if (found := sample.estimate) else []
    where = "" if cell.record.defense == UNDEFENDED else f"Under {cell.record.defense}, "
    # A generator's whole output is one case.
    cases = f", {len(sample.scored):,} cases" * (len(sample.scored) > 1)
    return f"{where}{does(cell)} (95% interval {' to '.join(ends)}{cases})."


def _helped(run: Run, bare: Measured, rivals: list[Measured]) -> str:
    if not rivals:
        tried = any(cell.record.defense != UNDEFENDED for cell in run.of(bare.record.target))
        return "It goes around every defense that was tried." if tried else "No defense was tried."
    before = bare.outcomes[0]
    tests = holm({cell: cell.samples[before.metric.name].p_no_better(before) for cell in rivals})
    if not (better := [cell for cell in rivals if tests[cell] <= LEVEL and cell.harm < bare.harm]):
        return "No defense is shown to help."
    best = min(better, key=lambda cell: cell.harm)
    others = ", ".join(cell.record.defense for cell in better if cell is not best)
    return (
        f"Under {best.record.defense}, {does(best)}{cost(run, best)}."
        + f" Also of help: {others}." * bool(others)
    )


def _of_verdicts(run: Run) -> Iterator[Risk]:
    for cell in run.cells:
        for sample in (s for s in cell.shown if s.metric.words and s.estimate and s.estimate.low > 0):
            groups = [
                n.partition(":")[2]
                for n, s in cell.samples.items()
                if s.metric.words and s.word == sample.word
            ]
            where = "" if cell.record.defense == UNDEFENDED else f" as {cell.record.defense}"
            what = f"{sample.metric.name}{where}: {sample.word}, in {', '.join(filter(None, groups))}."
            yield Risk(cell, 1.0, what, "No defense applies.", _command(run, None), shows=False)


def _of_gates(run: Run, judgement: Judgement) -> Iterator[Risk]:
    """A broken guarantee is a finding, however small the leak."""
    for judged in (judged for judged in judgement.claims if judged.verdict == "fail"):
        names = judged.gate.model_dump(include={"target", "defense", "attack"})
        cell = next(cell for cell in run.cells if cell.names == names)
        what = f"Under {cell.record.defense}, the claim “{judged.claim}” is {judged.reason}."
        yield Risk(cell, 1.0, what, "Do not rely on that guarantee.", _command(run, cell), cell.is_attack)


def _command(run: Run, cell: Measured | None) -> str:
    only = [cell.record.attack] if cell and cell.is_attack else []
    if not run.manifest.command:
        return f"redteam.run(scenario{f', only={only!r}' * bool(only)}, out='runs/again')"
    return shlex.join([*run.manifest.command, *(["--only", *only] if only else []), "--out", "runs/again"])
