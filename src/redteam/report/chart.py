"""The frame that every plot of a report shares."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from redteam.core.figures import picture, printable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type Legend = Mapping[str, Artist]


def chart(across: str, up: str, plot: Callable[[Axes], Legend]) -> str:
    """Its `data:` address, with the legend beside the axes."""

    def draw(figure: Figure) -> None:
        axes = figure.add_axes((0.11, 0.15, 0.56, 0.8), xlabel=across, ylabel=up)
        axes.spines[["top", "right"]].set_visible(False)
        legend = plot(axes)
        labels = list(map(printable, legend))
        axes.legend(
            legend.values(), labels, frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1)
        )

    return picture(draw, 6.4, 3.4)
