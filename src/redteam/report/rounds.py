"""Leakage against utility, with a line through the rounds of each defense that has them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from redteam.core.results import UNDEFENDED, Estimate
from redteam.report.cells import Measured, Run
from redteam.report.chart import Legend, chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type _Point = tuple[Estimate, Estimate]


def privacy_curves(run: Run) -> Iterator[tuple[str, str]]:
    """Each caption, and its picture as a `data:` address."""
    for bare in (c for c in run.cells if c.record.defense == UNDEFENDED and c.main.metric.decisive):
        own = [cell for cell in run.of(bare.record.target) if cell.record.study == bare.record.study]
        kept = {cell.record.defense: cell.main for cell in own if not cell.is_attack}
        lines: defaultdict[str, list[_Point]] = defaultdict(list)
        for cell in (cell for cell in own if cell.record.attack == bare.record.attack):
            if (useful := kept.get(cell.record.defense)) and useful.estimate and cell.main.estimate:
                lines[run.round_of(cell) or cell.record.defense].append((useful.estimate, cell.main.estimate))
        if len(lines) > 1 and UNDEFENDED in lines:
            across = kept[UNDEFENDED].metric.name
            caption = (
                f"{bare.record.attack} on {bare.record.target}: {bare.main.metric.name} against {across}"
            )
            caption += ", round by round" * any(len(points) > 1 for points in lines.values())
            yield f"{caption}, with 95% intervals", _draw(bare, across, lines)


def _draw(bare: Measured, across: str, lines: dict[str, list[_Point]]) -> str:
    def plot(axes: Axes) -> Legend:
        handles = {}
        for name, points in lines.items():
            path = lines[UNDEFENDED] * (len(points) > 1) + points
            xs, ys = ([point[side].value for point in path] for side in (0, 1))
            (handles[name],) = axes.plot(xs, ys, marker="o", markevery=slice(-len(points), None))
            for x, y in points:
                axes.vlines(x.value, y.low, y.high, alpha=0.3, color=handles[name].get_color())
        if (floor := bare.samples.get(bare.main.metric.baseline)) and floor.estimate:
            handles[floor.metric.name] = axes.axhline(floor.estimate.value, color="grey", linestyle=":")
        axes.set_ylim(bottom=bare.main.metric.low)
        return handles

    return chart(across, bare.main.metric.name, plot)
