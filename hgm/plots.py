"""Pictures of results. They need matplotlib, from the `plot` extra."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from hgm.distribution import TableDistribution
from hgm.errors import InputError
from hgm.models.fitting import FIRST_TWO, Fit, Pair
from hgm.report.layout import printable
from hgm.tables.counts import read_cells, read_counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hgm.checking.result import CrossCheck

_MOST_LINES = 30  # more labels than this cannot be read down the side of one picture
_CURVE_POINTS = 41
_FARTHEST_SCORE = 20  # standard errors; a point further out becomes an arrow, so that the rest stay readable
_BLUE, _ORANGE, _GREY = "#0072B2", "#D55E00", "#888888"  # told apart with any colour vision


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
    shown = _largest(np.abs(np.sqrt(observed) - np.sqrt(expected)))
    ax = ax or new_axes()
    lines = _label_lines(ax, [distribution.labels.cells[cell] for cell in shown])
    ax.hlines(lines, expected[shown], observed[shown], color=_GREY, zorder=1)
    ax.plot(
        expected[shown], lines, "o", color=_BLUE, markerfacecolor="white", markersize=8, label="expected", clip_on=False
    )
    ax.plot(observed[shown], lines, "o", color=_ORANGE, markersize=5, label="observed", clip_on=False, zorder=3)
    ax.set_xscale("function", functions=(lambda x: np.sqrt(np.maximum(x, 0)), np.square))
    ax.set_xlim(0, 1.08 * max(1, observed[shown].max(), expected[shown].max()))
    ax.set_xticks(sorted({float(f"{x:.1g}") for x in np.linspace(0, 0.9, 7) ** 2 * ax.get_xlim()[1]}))
    ax.set_xlabel("count (square-root scale)")
    part = f": the {len(shown)} of {observed.size} cells that differ most" * (len(shown) < observed.size)
    return _finish(ax, f"Observed and expected counts{part}")


def plot_likelihood(
    fit: Fit,
    rows: Pair = FIRST_TWO,
    cols: Pair = FIRST_TWO,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    *,
    method: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The profile likelihood of an odds ratio, with its estimate and its interval.

    Parameters
    ----------
    fit : Fit
    rows, cols, confidence_level, alternative, method
        As for `Fit.confidence_interval`.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> import hgm
    >>> plot_likelihood(hgm.fit([[7, 3], [2, 8]]), ax=new_axes(for_file=True)).get_xscale()
    'log'
    """
    estimate = fit.odds_ratio(rows, cols)
    low, high = fit.confidence_interval(rows, cols, confidence_level, alternative, method=method)
    marks = [math.log(value) for value in (low, estimate, high) if 0 < value < math.inf]
    if not marks:
        raise InputError("the data say nothing of this odds ratio, so it has no likelihood to draw")
    # Where a side is open, reach as far as the closed side does, or over a factor of 100 if there is no telling.
    reach = max(marks) - min(marks) or math.log(100)
    start, stop = (
        min(marks) - reach * (1.5 if low == 0 else 0.3),
        max(marks) + reach * (1.5 if high == math.inf else 0.3),
    )
    ratios = np.exp(np.union1d(np.linspace(start, stop, _CURVE_POINTS), marks))
    likelihood = np.exp(fit.profile_log_likelihood(ratios, rows, cols) - fit.log_likelihood)
    ax = ax or new_axes()
    ax.plot(ratios, likelihood, color=_BLUE)
    inside = (ratios >= low * (1 - 1e-12)) & (ratios <= high * (1 + 1e-12))  # exp(log(x)) may miss x by a rounding
    digits = 3 + max(0, math.ceil(-math.log10(reach)))
    kind = f"{100 * confidence_level:.12g}% {method or fit.interval_method} interval"
    interval = f"{kind}: {low:.{digits}g} to {high:.{digits}g}"
    ax.fill_between(ratios[inside], likelihood[inside], color=_BLUE, alpha=0.2, linewidth=0, label=interval)
    at = [estimate] * 2 if 0 < estimate < math.inf else []
    ax.plot(at, [0, 1][: len(at)], color=_ORANGE, label=f"estimate: {estimate:.{digits}g}")
    if start < 0 < stop:
        ax.axvline(1, color=_GREY, linestyle=":", label="independence")
    ax.set(xscale="log", xlim=(ratios[0], ratios[-1]), ylim=(0, 1.05), ylabel="likelihood / its maximum")
    _plain_ticks(ax, (stop - start) / math.log(10))
    ax.set_xlabel("odds ratio (log scale)")
    axes = (rows, fit.labels.row_axis), (cols, fit.labels.col_axis)
    a, c, b, d = (_short(axis.names[axis.position(line)]) for pair, axis in axes for line in pair)
    return _finish(ax, f"Odds of column {b} against {d},\nin row {a} against {c}")


def plot_check(check: "CrossCheck", *, ax: "Axes | None" = None) -> "Axes":
    """Each Monte Carlo estimate, with its 95% interval, against the exact value. Of many, the 30 worst are shown.

    Parameters
    ----------
    check : CrossCheck
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> import hgm
    >>> check = hgm.crosscheck([42, 38], [10] * 8, estimate=9.3e6, stderr=2e4)
    >>> plot_check(check, ax=new_axes(for_file=True)).get_title()
    'Monte Carlo against exact: 1 of 1 failed'
    """
    every = check.comparisons
    shown = [every[i] for i in _largest([-item.p_value for item in every])]
    failed = np.array([item in check.failures for item in shown], dtype=bool)
    scores = np.array([item.z_score for item in shown])
    half_width = NormalDist().inv_cdf(0.975)
    edge = 3 + min(_FARTHEST_SCORE, np.abs(scores[np.isfinite(scores)]).max(initial=1))
    ax = ax or new_axes()
    lines = np.array(_label_lines(ax, [item.name for item in shown]))
    ax.axvline(0, color="black", linewidth=1, label="exact")
    within = np.abs(scores) < edge
    for chosen, color, label in [(~failed, _BLUE, "estimate, 95% interval"), (failed, _ORANGE, "failed")]:
        if chosen.any():
            points = chosen & within
            ax.errorbar(scores[points], lines[points], xerr=half_width, fmt="o", markersize=4, color=color, label=label)
        for side, arrow in [(-edge, "<"), (edge, ">")]:
            beyond = lines[chosen & (scores / side >= 1)]
            ax.scatter([side] * len(beyond), beyond, marker=arrow, color=color, clip_on=False)
    ax.set(xlim=(-edge, edge), xlabel="estimate - exact, in standard errors")
    verdict = f"{len(check.failures)} of {len(every)} failed" if check.failures else f"all {len(every)} agree"
    part = f"; the worst {len(shown)}" * (len(shown) < len(every))
    return _finish(ax, f"Monte Carlo against exact: {verdict}{part}")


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


def _largest(sizes: Any) -> list[int]:
    """The positions of the largest values, in their own order."""
    return sorted(np.argsort(-np.asarray(sizes), kind="stable")[:_MOST_LINES].tolist())


def _label_lines(ax: "Axes", names: Sequence[str]) -> range:
    ax.set_yticks(range(len(names)), list(map(_short, names)), parse_math=False, fontsize=10 if len(names) < 18 else 7)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    return range(len(names))


def _plain_ticks(ax: "Axes", decades: float) -> None:
    """Ordinary numbers on a logarithmic axis, however narrow it is."""
    from matplotlib import ticker

    steps = (1,) if decades > 3 else (1, 2, 5)
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps) if decades > 1 else ticker.MaxNLocator(6))
    ax.xaxis.set_major_formatter("{x:.10g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _short(label: str) -> str:
    return printable(label if len(label) <= 40 else label[:37] + "...")


def _finish(ax: "Axes", title: str) -> "Axes":
    ax.set_title(title, parse_math=False, fontsize=11)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False)
    return ax
