"""Where the association is."""

from typing import TYPE_CHECKING

import numpy as np

from hgm.plots.canvas import new_axes, short
from hgm.significance.result import ExactTest
from hgm.tables.strata import tables_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_RANGE = 4.0  # so that residuals as small as chance makes them look pale
_MOST_LABELS = 30
_MOST_ROWS, _MOST_COLUMNS = 24, 14  # with a number written in each cell


def plot_residuals(test: ExactTest, *, ax: "Axes | None" = None) -> "Axes":
    """The standardized residuals of a test, as a heat map in the table's layout. Strata stand one under another.

    Examples
    --------
    >>> import hgm
    >>> print(plot_residuals(hgm.exact_test(hgm.load_table("drugs")), ax=new_axes(for_file=True)).get_title())
    Fisher's exact test of independence
    p = 0.002752
    """
    table, panels = tables_of(test.table)[0], test.panels()
    residuals = np.vstack([panel.residuals for panel in panels])
    rows = [": ".join(filter(None, [panel.title, row])) for panel in panels for row in table.labels.rows]
    (height, width), reach = residuals.shape, max(_LEAST_RANGE, np.abs(residuals).max())
    ax = ax or new_axes()
    image = ax.imshow(residuals, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="standardized residual")
    for axis, labels, variable in zip((ax.yaxis, ax.xaxis), (rows, table.labels.cols), table.variables):
        shown = range(0, len(labels), -(len(labels) // -_MOST_LABELS))
        axis.set_ticks(
            shown, [short(labels[k]) for k in shown], parse_math=False, fontsize=10 if len(shown) < 15 else 7
        )
        axis.set_label_text(short(variable or ""), parse_math=False)
    if width * max(map(len, table.labels.cols)) > 50:
        ax.tick_params("x", labelrotation=90 if width > 8 else 30)
    ax.hlines(np.arange(1, len(panels)) * table.shape[0] - 0.5, -0.5, width - 0.5, color="black")
    if height <= _MOST_ROWS and width <= _MOST_COLUMNS:
        size = 10 if max(height, 1.5 * width) < 13 else 7
        for (i, j), value in np.ndenumerate(residuals):
            colour = "white" if abs(value) > 0.6 * reach else "black"
            ax.text(j, i, f"{value:z.1f}", ha="center", va="center", color=colour, fontsize=size)
    ax.set_title(f"{test.title}\np = {test.format_pvalue()}", parse_math=False, fontsize=11)
    return ax
