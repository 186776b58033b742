"""A look at the synthetic data: marginals by group, or a grid of samples."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from redteam.core.figures import picture, printable
from redteam.core.records import Records, numbers
from redteam.data.images import resized
from redteam.disclosure.distance import Distance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS = 5
_MOST_GROUPS = 4
_BINS = 10
_ACROSS = 12
_SIDE = 32


def marginals(synthetic: Records, real: Records, distance: Distance, groups: Sequence[str]) -> str:
    """Of the first columns, for the rarest groups."""
    names = real.attributes[:_MOST_COLUMNS]
    groups = sorted(groups, key=lambda group: (real.groups == group).sum())[:_MOST_GROUPS]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(groups), len(names), squeeze=False)
        for row, group in zip(panels, groups, strict=True):
            row[0].set_ylabel(printable(group)[:16], fontsize=8)
            for axes, name in zip(row, names, strict=True):
                scale = distance.scales[name]
                for records, colour in [(real, "0.8"), (synthetic, "C0")]:
                    cells = records.columns[name][records.groups == group]
                    if len(scale.points) > 1:
                        ends = float(scale.points[0]), float(scale.points[-1])
                        counts = np.histogram(numbers(cells), _BINS, ends)[0]
                    else:
                        counts = np.bincount(scale.bins(cells, 1), minlength=len(scale.common) + 2)
                    axes.stairs(counts / max(len(cells), 1), color=colour, fill=records is real)
                axes.set(xticks=[], yticks=[])
                axes.set_title(printable(name)[:16] * (group == groups[0]), fontsize=8)

    return picture(draw, 6.4, 0.5 + len(groups))


def grid(synthetic: Records, groups: Sequence[str]) -> str:
    def draw(figure: Figure) -> None:
        for axes, group in zip(figure.subplots(len(groups), squeeze=False)[:, 0], groups, strict=True):
            axes.set_axis_off()
            axes.set_title(printable(group)[:40], fontsize=8, loc="left", pad=2)
            if len(own := synthetic[synthetic.groups == group]):
                chosen = np.argsort(own.labels)[np.linspace(0, len(own) - 1, _ACROSS).astype(int)]
                strip = np.hstack(list(resized(np.asarray(own.images)[chosen], _SIDE, _SIDE)))
                axes.imshow(strip, cmap="gray", vmin=0, vmax=255, interpolation="none")

    return picture(draw, 6.4, 0.9 * len(groups))
