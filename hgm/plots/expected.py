"""A table against its means."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hgm.distribution import TableDistribution
from hgm.plots.canvas import BLUE, GREY, ORANGE, finish, label_lines, largest, new_axes
from hgm.tables.counts import read_cells, read_counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_expected(
    table: Any, distribution: TableDistribution | None = None, *, totals: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Each observed count beside its mean. Of a large table, the 30 cells that differ most are shown.

    Parameters
    ----------
    table : array_like, DataFrame or Table
    distribution : TableDistribution, optional
        By default, independence given the table's margins.
    totals : str, optional
        As for `hgm.fit`.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> import hgm
    >>> plot_expected(hgm.load_table("drugs"), ax=new_axes(for_file=True)).get_title()
    'Observed and expected counts'
    """
    if distribution is None:
        table = read_counts(table, totals)
        distribution = TableDistribution(table.row_sums, table.col_sums)
    observed = np.array(read_cells(table, distribution.labels, totals), dtype=float)
    observed, expected = observed.ravel(), distribution.mean().astype(float).ravel()
    # Square roots give counts of every size about the same spread.
    shown = largest(np.abs(np.sqrt(observed) - np.sqrt(expected)))
    ax = ax or new_axes()
    lines = label_lines(ax, [distribution.labels.cells[cell] for cell in shown])
    ax.hlines(lines, expected[shown], observed[shown], color=GREY, zorder=1)
    ax.plot(
        expected[shown], lines, "o", color=BLUE, markerfacecolor="white", markersize=8, label="expected", clip_on=False
    )
    ax.plot(observed[shown], lines, "o", color=ORANGE, markersize=5, label="observed", clip_on=False, zorder=3)
    ax.set_xscale("function", functions=(lambda x: np.sqrt(np.maximum(x, 0)), np.square))
    ax.set_xlim(0, 1.08 * max(1, observed[shown].max(), expected[shown].max()))
    ax.set_xticks(sorted({float(f"{x:.1g}") for x in np.linspace(0, 0.9, 7) ** 2 * ax.get_xlim()[1]}))
    ax.set_xlabel("count (square-root scale)")
    part = f": the {len(shown)} of {observed.size} cells that differ most" * (len(shown) < observed.size)
    return finish(ax, f"Observed and expected counts{part}")
