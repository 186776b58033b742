"""Curves of the metrics that are named `metric@budget`."""

import base64
import io
import warnings
from collections import defaultdict

from redteam.core.results import Estimate
from redteam.report.cells import Run

type _Points = list[tuple[float, Estimate]]


def curves(run: Run) -> dict[str, str]:
    """Each caption, and its picture as a `data:` address."""
    panels: defaultdict[tuple[str, str, str], defaultdict[str, _Points]] = defaultdict(
        lambda: defaultdict(list)
    )
    for cell in run.cells:
        for name, sample in cell.samples.items():
            metric, _, budget = name.partition("@")
            if budget and sample.estimate:
                panel = panels[cell.record.target, cell.record.attack, metric]
                panel[cell.record.defense].append((float(budget), sample.estimate))
    return {
        f"{attack} on {target}: {metric} against queries, with 95% intervals": _draw(metric, lines)
        for (target, attack, metric), lines in panels.items()
        if max(map(len, lines.values())) > 1
    }


def _draw(metric: str, lines: dict[str, _Points]) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Labels are the user's text, not mathematics; and glyphs are left to the browser's fonts.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "redteam"}):
        figure = Figure(figsize=(6.4, 3.4))
        axes = figure.add_axes((0.1, 0.15, 0.56, 0.8), xlabel="queries", ylabel=metric)
        handles = []
        for points in lines.values():
            budgets, estimates = zip(*points, strict=True)
            handles += axes.plot(budgets, [e.value for e in estimates], marker="o")
            band = [e.low for e in estimates], [e.high for e in estimates]
            axes.fill_between(budgets, *band, alpha=0.12, color=handles[-1].get_color(), linewidth=0)
        axes.locator_params(axis="x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
        labels = ["".join(filter(str.isprintable, name)) for name in lines]
        axes.legend(handles, labels, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
        picture = io.BytesIO()
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
