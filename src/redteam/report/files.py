"""Writing a run's three shareable files from its store."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from redteam.core.matching import mask
from redteam.report.cells import Measured, Run
from redteam.report.overview import Overview, gate_line, overviews, usage_line
from redteam.report.plots import curves, trade_offs
from redteam.report.rounds import privacy_curves
from redteam.report.summary import Summary, as_csv, summarize, troubles
from redteam.report.verdict import judge
from redteam.store.database import Store

_CASES_SHOWN = 3
_LONGEST_TEXT = 4000


@dataclass(frozen=True)
class Report:
    summary: Summary
    overviews: list[Overview]
    folder: Path
    troubles: Summary
    """The summary's `doubts` and `failures` with their details, for the console."""


def write_reports(store: Store, show_secrets: bool = False) -> Report:
    run = Run(store)
    judgement = judge(run)
    whole = troubles(run, judgement.doubts, show_secrets, quotes=True)
    report = Report(summarize(run, judgement, show_secrets), overviews(run), store.folder, whole)
    # summary.json goes last: whoever waits for it finds the others there.
    texts = {
        "report.html": _page(store, run, report, show_secrets),
        "summary.csv": as_csv(report.summary),
        "summary.json": json.dumps(report.summary, indent=1, allow_nan=False) + "\n",
    }
    with store.writing():
        for name, text in texts.items():
            draft = store.folder / f".{name}.draft"
            draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
            draft.replace(store.folder / name)
    return report


def _page(store: Store, run: Run, report: Report, show_secrets: bool) -> str:
    def shown(text: str) -> str:
        return (text if show_secrets else mask(text[: 2 * _LONGEST_TEXT], run.manifest.secrets))[
            :_LONGEST_TEXT
        ]

    # Masking cannot hide what a reply merely gives away, so the user's own data shows no case at all.
    withheld = run.manifest.private and not show_secrets
    cases = [] if withheld else [(cell, list(_examples(store, cell))) for cell in run.cells if cell.is_attack]
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    return pages.get_template("report.html.j2").render(
        summary=report.summary,
        overviews=report.overviews,
        curves=curves(run)
        | dict(privacy_curves(run))
        | trade_offs(run)
        | ({} if withheld else dict(_samples(store, run))),
        cases=cases,
        withheld=withheld,
        shown=shown,
        gate_line=lambda gate: gate_line(gate, len(run.targets) > 1),
        usage_line=usage_line,
    )


def _samples(store: Store, run: Run) -> Iterator[tuple[str, str]]:
    """The pictures of a utility that is measured on the whole output at once."""
    for cell in run.cells:
        if not cell.is_attack and cell.main.metric.pooled:
            for trial in cell.main.scored:
                for caption, address in store.detail(cell.record.key, trial.case).get("images", {}).items():
                    yield f"{cell.record.target} under {cell.record.defense}: {caption}", address


def _examples(store: Store, cell: Measured) -> Iterator[tuple[dict[str, float], Any]]:
    """The cases that went furthest the attacker's way, and the one that went least."""
    metric = cell.main.metric
    ranked = sorted(
        cell.main.scored, key=lambda t: t.scores.get(metric.name, 0), reverse=not metric.higher_is_safer
    )
    for trial in ranked if len(ranked) <= _CASES_SHOWN else [*ranked[: _CASES_SHOWN - 1], ranked[-1]]:
        scores = {
            s.metric.name: trial.scores[s.metric.name] for s in cell.shown if s.metric.name in trial.scores
        }
        yield scores, store.detail(cell.record.key, trial.case)
