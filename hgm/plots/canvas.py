"""The axes, colours and labels that the pictures share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hgm.errors import InputError
from hgm.report.layout import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_LINES = 30  # more labels than this cannot be read down the side of one picture
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#888888"  # told apart with any colour vision


def new_axes(*, for_file: bool = False) -> "Axes":
    """Axes on a new figure. One for a file is kept out of pyplot, so that it needs no display."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("plots need matplotlib: pip install 'hgm-tables[plot]'") from None
    size = (7, 4.5)
    if for_file:
        return Figure(size, layout="constrained").add_subplot()
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def largest(sizes: Any) -> list[int]:
    """The positions of the largest values, in their own order."""
    return sorted(np.argsort(-np.asarray(sizes), kind="stable")[:_MOST_LINES].tolist())


def label_lines(ax: "Axes", names: Sequence[str]) -> range:
    ax.set_yticks(range(len(names)), list(map(short, names)), parse_math=False, fontsize=10 if len(names) < 18 else 7)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    return range(len(names))


def plain_ticks(ax: "Axes", decades: float) -> None:
    """Ordinary numbers on a logarithmic axis, however narrow it is."""
    from matplotlib import ticker

    steps = (1,) if decades > 3 else (1, 2, 5)
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps) if decades > 1 else ticker.MaxNLocator(6))
    ax.xaxis.set_major_formatter("{x:.10g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def short(label: str) -> str:
    return printable(label if len(label) <= 40 else label[:37] + "...")


def finish(ax: "Axes", title: str) -> "Axes":
    ax.set_title(title, parse_math=False, fontsize=11)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False)
    return ax
