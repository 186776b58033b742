"""Curves of the metrics that are named `metric@budget`, and of utility against epsilon."""

from collections import defaultdict
from itertools import cycle
from typing import TYPE_CHECKING

from redteam.core.results import Estimate
from redteam.report.cells import Run
from redteam.report.chart import Legend, chart
from redteam.report.ranking import ALL, Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type _Points = list[tuple[float, Estimate]]


def curves(run: Run) -> dict[str, str]:
    """Each caption, and its picture as a `data:` address."""
    panels: defaultdict[tuple[str, str, str, str], defaultdict[str, _Points]] = defaultdict(
        lambda: defaultdict(list)
    )
    for cell in run.cells:
        for name, sample in cell.samples.items():
            metric, _, budget = name.partition("@")
            if budget and sample.estimate:
                panel = panels[cell.record.target, cell.record.attack, metric, sample.metric.budget]
                panel[cell.record.defense].append((float(budget), sample.estimate))
    return {
        f"{attack} on {target}: {metric} against {across}, with 95% intervals": _draw(metric, lines, across)
        for (target, attack, metric, across), lines in panels.items()
        if max(map(len, lines.values())) > 1
    }


def _draw(metric: str, lines: dict[str, _Points], across: str) -> str:
    def plot(axes: Axes) -> Legend:
        handles = {}
        for name, points in lines.items():
            budgets, estimates = zip(*points, strict=True)
            (handles[name],) = axes.plot(budgets, [e.value for e in estimates], marker="o")
            band = [e.low for e in estimates], [e.high for e in estimates]
            if len(points) > 1:
                axes.fill_between(budgets, *band, alpha=0.12, color=handles[name].get_color(), linewidth=0)
            else:
                axes.vlines(budgets, *band, alpha=0.3, color=handles[name].get_color())
        axes.locator_params(axis="x", integer=True)
        return handles

    return chart(across, metric, plot)


def trade_offs(run: Run) -> dict[str, str]:
    """Utility against epsilon, with a line for each method."""
    pictures = {}
    for target in run.targets:
        panels: defaultdict[str, defaultdict[str, _Points]] = defaultdict(lambda: defaultdict(list))
        for cell in run.of(target):
            if not cell.is_attack and (spent := cell.samples.get("epsilon")) and spent.estimate:
                for sample in (sample for sample in cell.shown if not sample.metric.fixed):
                    points = panels[sample.metric.name][cell.record.method]
                    points += [(spent.estimate.value, sample.estimate)] if sample.estimate else []
                    points.sort(key=lambda point: point[0])
        for metric, lines in panels.items():
            if sum(map(len, lines.values())) > 1:
                drawn = {method: points for method, points in lines.items() if points}
                caption = f"{target}: {metric} against epsilon, with 95% intervals"
                pictures[caption] = _draw(metric, drawn, "epsilon")
    return pictures


def front(ranking: Ranking) -> str | None:
    """The worst attack against the first utility, with the defenses on the front filled in."""
    points = [
        (place, useful, harm)
        for place in ranking.places
        for cell in place.entrant.utilities[:1]
        if (useful := cell.main.estimate) and (harm := place.entrant.worst.harm_interval)
    ]
    # By name, so that a defense has one mark in every plot.
    points.sort(key=lambda point: point[0].entrant.defense)
    if len(points) < 2 or ranking.study == ALL:
        return None

    def plot(axes: Axes) -> Legend:
        handles = {}
        for (place, x, y), marker in zip(points, cycle("osD^vP<X>"), strict=False):
            spans = [[[one.value - one.low], [one.high - one.value]] for one in (x, y)]
            fill = "full" if place.on_front else "none"
            bars = axes.errorbar(
                x.value, y.value, spans[1], spans[0], marker, ms=8, fillstyle=fill, elinewidth=0.8
            )
            handles[place.entrant.defense] = bars.lines[0]
        axes.update_datalim([(points[0][1].value, 0), (points[0][1].value, 1)])
        axes.autoscale()
        return handles

    across = f"utility: {points[0][0].entrant.utilities[0].main.metric.name}"
    return chart(across, "worst attack (0 chance, 1 full success)", plot)
