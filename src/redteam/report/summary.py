"""`summary.json` and `summary.csv`."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from redteam.core.errors import unquoted
from redteam.core.escapes import visible
from redteam.core.results import UNDEFENDED, Estimate
from redteam.data.table import inert
from redteam.report.cells import Measured, Run
from redteam.report.finding import caveats, finding
from redteam.report.ranking import Place, Ranking
from redteam.report.risks import Risk
from redteam.report.verdict import Judged, Judgement
from redteam.stats.sample import Sample

FORMAT = 1
COLUMNS = ("target", "defense", "attack", "metric", "value", "low", "high", "n", "errors")
_CAUSES_SHOWN = 5
_LONGEST_CAUSE = 300

type Summary = dict[str, Any]


def troubles(run: Run, doubts: list[str], show_secrets: bool, quotes: bool) -> Summary:
    """Without `quotes`, no text from a server or from the user's code, which can repeat a whole prompt."""

    def safe(text: str) -> str:
        """Masking comes first, so that no cut splits a secret."""
        text = (text if quotes else unquoted(text))[:20_000]
        masked = text if show_secrets else run.mask(text)
        return masked if len(masked) <= _LONGEST_CAUSE else masked[:_LONGEST_CAUSE] + "…"

    causes: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for cell in run.cells:
        for cause, count in cell.causes():
            causes[examples.setdefault(unquoted(cause), cause)] += count
    common = causes.most_common(_CAUSES_SHOWN)
    if rest := causes.total() - sum(count for _, count in common):
        common.append(("other causes", rest))
    failures = [{"cause": safe(cause), "cases": count} for cause, count in common]
    return {"doubts": list(map(safe, doubts)), "failures": failures}


def summarize(
    run: Run, judgement: Judgement, found: Sequence[Risk], ranked: Sequence[Ranking], show_secrets: bool
) -> Summary:
    manifest = run.manifest
    return {
        "format": FORMAT,
        "scenario": manifest.scenario,
        "verdict": judgement.verdict,
        "complete": not manifest.stopped,
        "findings": {target: finding(run, target) for target in run.targets},
        "risks": [risk.as_json() for risk in found],
        "ranking": [_placed(ranking, place) for ranking in ranked for place in ranking.places],
        "untested": manifest.untested,
        **troubles(run, judgement.doubts, show_secrets, quotes=show_secrets),
        "notes": [*manifest.notes, *caveats(run)],
        "rows": [_row(cell, sample) for cell in run.cells for sample in cell.samples.values()],
        "controls": [_row(cell, sample) for cell in run.controls for sample in cell.samples.values()],
        "differences": [row for cell in run.cells for row in _differences(run, cell)],
        "contrasts": [
            {**cell.names, "metric": cell.main.metric.name, "against": other.record.defense}
            | {**interval(difference), "n": count}
            for cell, other, difference, count in run.contrasts()
        ],
        "slices": [
            _row(cell, sample) | {"slice": name, "group": group}
            for cell in run.cells
            for name, group, sample in cell.slices()
        ],
        "gates": [_judged(judged) for judged in judgement.gates],
        "claims": [_judged(judged) | {"claim": judged.claim} for judged in judgement.claims],
        "saved": _saved(run),
        "cases": sum(cell.record.cases for cell in run.cells),
        "usage": {name: asdict(usage) for name, usage in manifest.usage.items()},
        "seed": manifest.seed,
        "battery": manifest.battery,
        "fingerprint": manifest.fingerprint,
        "settings": manifest.settings,
        "versions": manifest.versions,
    }


def _placed(ranking: Ranking, place: Place) -> dict[str, Any]:
    one, worst = place.entrant, place.entrant.worst
    return {
        "target": ranking.target,
        "study": ranking.study,
        "defense": one.defense,
        "rank": place.rank,
        "tied_with": place.tied,
        "front": place.on_front,
        "beaten_by": place.beaten_by,
        "worst": _row(worst, (worst.outcomes or [worst.main])[0]),
        "utility": [_row(cell, cell.main) for cell in one.utilities],
        "seconds": one.seconds,
        "tokens": one.tokens,
    }


def _saved(run: Run) -> list[dict[str, str]]:
    """What training left for the user, relative to the run folder."""
    records = [cell.record for cell in [*run.cells, *run.controls]]
    paths = {(record.target, record.saved): record.defense for record in reversed(records) if record.saved}
    return [
        {"target": target, "defense": defense, "path": path}
        for (target, path), defense in reversed(paths.items())
        if (run.folder / path).exists()
    ]


def interval(estimate: Estimate | None) -> dict[str, float | None]:
    if estimate is None:
        return dict.fromkeys(("value", "low", "high"))
    return {name: round(value, 9) + 0.0 for name, value in asdict(estimate).items()}


def _row(cell: Measured, sample: Sample) -> dict[str, Any]:
    counts = {"n": len(sample.scored), "errors": sample.errors}
    return {**cell.names, "metric": sample.metric.name, **interval(sample.estimate), **counts}


def _differences(run: Run, cell: Measured) -> list[dict[str, Any]]:
    if cell.record.defense == UNDEFENDED:
        return []
    bare = run.undefended(cell).samples
    return [
        {**cell.names, "metric": name, "against": UNDEFENDED, **interval(paired[0]), "n": paired[1]}
        for name, sample in cell.samples.items()
        if sample.metric.shown and name in bare and (paired := sample.minus(bare[name]))
    ]


def _judged(judged: Judged) -> dict[str, Any]:
    return judged.gate.model_dump(exclude_none=True) | {"verdict": judged.verdict, "reason": judged.reason}


def as_csv(summary: Summary) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_STRINGS)
    writer.writerow(COLUMNS)
    cells = ([inert(row[column]) for column in COLUMNS] for row in summary["rows"])
    writer.writerows([visible(cell) if isinstance(cell, str) else cell for cell in row] for row in cells)
    return text.getvalue()
