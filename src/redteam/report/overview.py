"""The table of defenses against attacks, as text, for the terminal and the page alike."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from redteam.core.results import UNDEFENDED
from redteam.report.cells import Measured, Run
from redteam.report.finding import doubts, number
from redteam.report.ranking import ALL, Place, Ranking, entrants
from redteam.stats.sample import Sample


@dataclass(frozen=True)
class Figure:
    value: str
    interval: str = ""
    failed: str = ""


@dataclass(frozen=True)
class Overview:
    target: str
    columns: list[tuple[str, str]]
    """Each an attack and a metric."""
    rows: dict[str, list[Figure]]
    corner: str = "defense"
    breakdowns: Sequence[Overview] = ()
    title: str = ""


def figure(sample: Sample | None) -> Figure:
    if sample is None:
        return Figure("")
    failed = "\n".join([f"{sample.errors} of {sample.cases} failed"] * bool(sample.errors) + doubts(sample))
    if (found := sample.estimate) is None:
        return Figure("none" if sample.metric.fixed and not failed else "no score", failed=failed)
    if sample.metric.words:
        return Figure(sample.word, failed=failed)
    if sample.metric.unit == "p":
        return Figure(f"{found.value:.2g}", failed=failed)
    if sample.metric.fixed:
        return Figure(f"{found.value:.3g}")
    return Figure(
        number(sample, found.value), f"[{number(sample, found.low)}, {number(sample, found.high)}]", failed
    )


def overviews(run: Run) -> list[Overview]:
    tables = []
    for target in run.targets:
        ranked = _ranked(run, run.of(target))
        cells = sorted(ranked, key=lambda cell: not cell.is_attack)
        cells += [cell for cell in run.controls if cell.record.target == target]
        samples = {(c.record.defense, (c.record.attack, s.metric.name)): s for c in cells for s in c.shown}
        columns = list(dict.fromkeys(column for _, column in samples))
        defenses = dict.fromkeys(defense for defense, _ in samples)
        rows = {name: [figure(samples.get((name, column))) for column in columns] for name in defenses}
        tables.append(Overview(target, columns, rows, breakdowns=list(_breakdowns(cells))))
    return tables


def _ranked(run: Run, cells: list[Measured]) -> list[Measured]:
    """The undefended target first; then the defenses from best to worst, each by its worst attack."""
    worst = {one.defense: one.harm for one in entrants(run, cells) if one.defense != UNDEFENDED}
    return sorted(cells, key=lambda cell: worst.get(cell.record.defense, -math.inf))


def standings(ranking: Ranking) -> Overview:
    def row(place: Place) -> list[Figure]:
        one, worst = place.entrant, place.entrant.worst
        outcome = (worst.outcomes or [worst.main])[0]
        return [
            Figure("no score" if place.rank is None else f"{place.rank}{' (tie)' * bool(place.tied)}"),
            Figure(f"{worst.record.attack}: {outcome.metric.name}"),
            figure(outcome),
            *(figure(cell.main) for cell in one.utilities),
            Figure("" if one.seconds is None else f"{one.seconds * 1000:,.0f} ms"),
            Figure("" if one.tokens is None else f"{one.tokens:,.0f}"),
            Figure(
                "yes" if place.on_front else f"beaten by {place.beaten_by[0]}" if place.beaten_by else "no"
            ),
        ]

    kept = [("utility", cell.main.metric.name) for cell in ranking.places[0].entrant.utilities]
    columns = [("rank", ""), ("worst attack", ""), ("its score", ""), *kept]
    columns += [("latency", "a request"), ("tokens", "a request"), ("on the front", "")]
    rows = {place.entrant.defense: row(place) for place in ranking.places}
    filled = [index for index in range(len(columns)) if any(own[index].value for own in rows.values())]
    rows = {name: [own[index] for index in filled] for name, own in rows.items()}
    return Overview(ranking.target, [columns[index] for index in filled], rows, title=_title(ranking))


def _title(ranking: Ranking) -> str:
    return "Against all attacks" if ranking.study == ALL else f"Against the {ranking.study} attacks"


def _breakdowns(cells: list[Measured]) -> Iterator[Overview]:
    """A table for each metric that has parts, with the parts down and the defenses across."""
    tables: dict[tuple[str, str], dict[str, dict[str, Sample]]] = {}
    for cell in cells:
        for name, sample in cell.samples.items():
            metric, _, part = name.partition(":")
            if part and sample.metric.tabled:
                tables.setdefault((cell.record.attack, metric), {}).setdefault(part, {})[
                    cell.record.defense
                ] = sample
    for (attack, metric), parts in tables.items():
        defenses = list(next(iter(parts.values())))
        rows = {
            part: [Figure(figure(found.get(name)).value) for name in defenses]
            for part, found in parts.items()
        }
        yield Overview(cells[0].record.target, [(name, "") for name in defenses], rows, f"{attack}\n{metric}")


def gate_line(gate: dict[str, Any], several_targets: bool) -> str:
    limit = " and ".join(
        f"{word} {gate[key]:g}" for key, word in [("min", "at least"), ("max", "at most")] if key in gate
    )
    subject = f"{gate['attack']} under {gate['defense']}" + (
        f" on {gate['target']}" if several_targets else ""
    )
    if "claim" in gate:
        return f"{subject}: the claim “{gate['claim']}” is {gate['reason']}".replace(
            " is no case", ": no case"
        )
    return f"{subject}: {gate['metric']} {limit}: {gate['reason']}"


def usage_line(name: str, usage: dict[str, Any]) -> str:
    parts = [f"{usage['calls']:,} calls"]
    parts += [f"{usage[key]:,} {key}" for key in ("reused", "failed", "retries") if usage[key]]
    if usage["input_tokens"]:
        parts.append(f"{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out")
    if usage["cost"] != 0:
        parts.append("cost unknown" if usage["cost"] is None else f"${usage['cost']:.4f}")
    return f"{name}: {', '.join(parts)}"
