"""The axes, colours and labels that the pictures share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hgm.errors import InputError
from hgm.report.layout import printable
from hgm.tables.labels import Labels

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


def lay_out_table(ax: "Axes", labels: Labels) -> tuple[float, float]:
    """Put cell (i, j) around the point (j, i), with the columns' labels on top. Give a cell's rough size in points."""
    (m, n), box = labels.shape, ax.get_window_extent()
    width, height = (side * 72 / ax.figure.dpi / count for side, count in [(box.width, n), (box.height, m)])
    ax.xaxis.tick_top()
    for axis, names, room in (ax.xaxis, labels.cols, width), (ax.yaxis, labels.rows, height):
        step, size = math.ceil(7 / room), min(10, max(6, 0.6 * room))
        is_tilted = axis is ax.xaxis and 0.6 * size * max(len(short(name)) for name in names) > room * step
        tilt: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"} if is_tilted else {}
        axis.set_ticks(
            range(0, len(names), step), list(map(short, names[::step])), parse_math=False, fontsize=size, **tilt
        )
    ax.set(xlim=(-0.5, n - 0.5), ylim=(m - 0.5, -0.5))
    ax.tick_params(length=0)
    ax.hlines(np.arange(m - 1) + 0.5, -0.5, n - 0.5, color="0.75", linewidth=0.5)
    ax.vlines(np.arange(n - 1) + 0.5, -0.5, m - 0.5, color="0.75", linewidth=0.5)
    return width, height


def plain_ticks(ax: "Axes", decades: float) -> None:
    """Ordinary numbers on a logarithmic axis, however narrow it is."""
    from matplotlib import ticker

    steps = (1,) if decades > 3 else (1, 3) if decades > 2 else (1, 2, 5)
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
