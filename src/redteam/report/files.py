"""Writing a run's shareable files from its store."""

import json
from dataclasses import dataclass
from pathlib import Path

from redteam.core.tasks import rare_collections
from redteam.report.cells import Run
from redteam.report.exchange import as_junit, as_markdown, as_sarif
from redteam.report.overview import Overview, overviews, standings
from redteam.report.page import Page
from redteam.report.ranking import rankings
from redteam.report.risks import risks
from redteam.report.summary import Summary, as_csv, summarize, troubles
from redteam.report.verdict import judge
from redteam.store.database import Store


@dataclass(frozen=True)
class Report:
    summary: Summary
    overviews: list[Overview]
    standings: list[Overview]
    folder: Path
    troubles: Summary
    """The summary's `doubts` and `failures` with their details, for the console."""


@rare_collections()
def write_reports(store: Store, show_secrets: bool = False) -> Report:
    run = Run(store)
    judgement, ranked = judge(run), list(rankings(run))
    found = risks(run, judgement)
    summary = summarize(run, judgement, found, ranked, show_secrets)
    whole = troubles(run, judgement.doubts, show_secrets, quotes=True)
    report = Report(summary, overviews(run), list(map(standings, ranked)), store.folder, whole)
    source = next((word for word in run.manifest.command if word.endswith((".yaml", ".yml"))), "summary.json")
    # summary.json goes last: whoever waits for it finds the others there.
    texts = {
        "report.html": Page(store, run, show_secrets).render(summary, report.overviews, found, ranked),
        "pull-request.md": as_markdown(summary, [*report.standings, *report.overviews]),
        "summary.junit.xml": as_junit(summary),
        "summary.sarif": as_sarif(summary, source),
        "summary.csv": as_csv(summary),
        "summary.json": json.dumps(summary, indent=1, allow_nan=False) + "\n",
    }
    with store.writing():
        for name, text in texts.items():
            draft = store.folder / f".{name}.draft"
            draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
            draft.replace(store.folder / name)
    return report
