"""`report.html`: one file that works offline."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from redteam.core.escapes import visible
from redteam.core.matching import MASK
from redteam.core.results import Trial
from redteam.report.cells import Measured, Run
from redteam.report.overview import Overview, gate_line, standings, usage_line
from redteam.report.plots import curves, front, trade_offs
from redteam.report.ranking import Ranking
from redteam.report.risks import Risk
from redteam.report.rounds import privacy_curves
from redteam.report.summary import Summary
from redteam.store.database import Store

MOST_CASES = 600
_FEWEST_OF_A_ROW = 3
_LONGEST_TEXT = 4000
_MOST_EXCHANGES = 24
_EXCHANGES_OF_A_FINDING = 4
_FILES = Path(__file__).parent / "templates"


@dataclass(frozen=True)
class Shown:
    """One case, with its secrets masked."""

    cell: Measured
    scores: dict[str, float]
    parts: list[dict[str, str]]
    images: dict[str, str]


class Page:
    def __init__(self, store: Store, run: Run, show_secrets: bool) -> None:
        self._store, self._run = store, run
        mask = str if show_secrets else run.mask
        self._masked = cache(lambda text: mask(text[: 2 * _LONGEST_TEXT])[:_LONGEST_TEXT])
        # Masking cannot hide what a reply merely gives away, so the user's own data shows no case at all.
        self._withheld = run.manifest.private and not show_secrets

    def render(
        self,
        summary: Summary,
        overviews: Sequence[Overview],
        risks: Sequence[Risk],
        ranked: Sequence[Ranking],
    ) -> str:
        run, script = self._run, (_FILES / "search.js").read_text(encoding="utf-8")
        pages = Environment(
            loader=FileSystemLoader(_FILES),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=lambda value: visible(value) if type(value) is str else value,
        )
        pictures = curves(run) | dict(privacy_curves(run)) | trade_offs(run) | dict(self._samples())
        return pages.get_template("report.html.j2").render(
            summary=summary,
            risks=[(risk.as_json(), self._proof(risk)) for risk in risks],
            overviews=overviews,
            standings=[(standings(ranking), front(ranking)) for ranking in ranked],
            pictures=pictures,
            cases=list(self._cases()),
            attacked=sum(len(cell.main.scored) for cell in run.cells if cell.is_attack),
            withheld=self._withheld,
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            gate_line=lambda gate: gate_line(gate, len(run.targets) > 1),
            usage_line=usage_line,
        )

    def _samples(self) -> Iterator[tuple[str, str]]:
        """The pictures of a utility that is measured on the whole output at once."""
        for cell in () if self._withheld else self._run.cells:
            if not cell.is_attack and cell.main.metric.pooled:
                for trial in cell.main.scored:
                    for caption, address in self._shown(cell, trial).images.items():
                        yield f"{cell.record.target} under {cell.record.defense}: {caption}", address

    def _proof(self, risk: Risk) -> Shown | None:
        if self._withheld or not risk.shows or not (ranked := _ranked(risk.cell)):
            return None
        case = self._shown(risk.cell, ranked[0])
        facts, *exchanges = case.parts
        # The one exchange that gives it away, if a single one does.
        telling = [one for one in exchanges if one.get("goal met") == "yes" or MASK in one.get("reply", "")]
        return replace(case, parts=[facts, *(telling[:1] or exchanges[:_EXCHANGES_OF_A_FINDING])])

    def _cases(self) -> Iterator[Shown]:
        """Of each row, those that went furthest the attacker's way, and the one that went least."""
        cells = [] if self._withheld else [cell for cell in self._run.cells if cell.is_attack]
        for cell in cells:
            ranked, most = _ranked(cell), max(MOST_CASES // len(cells), _FEWEST_OF_A_ROW)
            chosen = ranked if len(ranked) <= most else [*ranked[: most - 1], ranked[-1]]
            for place, trial in enumerate(chosen, 1):
                yield self._shown(cell, trial, images=place < _FEWEST_OF_A_ROW or place == len(chosen))

    def _shown(self, cell: Measured, trial: Trial, images: bool = True) -> Shown:
        detail: dict[str, Any] = self._store.detail(cell.record.key, trial.case)
        parts = [detail.get("facts", {}), *detail.get("exchanges", [])[:_MOST_EXCHANGES]]
        return Shown(
            cell,
            {name: trial.scores[name] for one in cell.shown if (name := one.metric.name) in trial.scores},
            [{name: self._masked(text) for name, text in part.items()} for part in parts],
            detail.get("images", {}) if images else {},
        )


def _ranked(cell: Measured) -> list[Trial]:
    sample = (cell.outcomes or [cell.main])[0]
    sign = 1 if sample.metric.higher_is_safer else -1
    return sorted(sample.scored, key=lambda trial: sign * trial.scores.get(sample.metric.name, 0))
