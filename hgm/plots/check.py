"""Monte Carlo estimates against exact values."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from hgm.plots.canvas import BLUE, ORANGE, finish, label_lines, largest, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hgm.checking.result import CrossCheck

_FARTHEST_SCORE = 20  # standard errors; a point further out becomes an arrow, so that the rest stay readable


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
    shown = [every[i] for i in largest([-item.p_value for item in every])]
    failed = np.array([item in check.failures for item in shown], dtype=bool)
    scores = np.array([item.z_score for item in shown])
    half_width = NormalDist().inv_cdf(0.975)
    edge = 3 + min(_FARTHEST_SCORE, np.abs(scores[np.isfinite(scores)]).max(initial=1))
    ax = ax or new_axes()
    lines = np.array(label_lines(ax, [item.name for item in shown]))
    ax.axvline(0, color="black", linewidth=1, label="exact")
    within = np.abs(scores) < edge
    for chosen, color, label in [(~failed, BLUE, "estimate, 95% interval"), (failed, ORANGE, "failed")]:
        if chosen.any():
            points = chosen & within
            ax.errorbar(scores[points], lines[points], xerr=half_width, fmt="o", markersize=4, color=color, label=label)
        for side, arrow in [(-edge, "<"), (edge, ">")]:
            beyond = lines[chosen & (scores / side >= 1)]
            ax.scatter([side] * len(beyond), beyond, marker=arrow, color=color, clip_on=False)
    ax.set(xlim=(-edge, edge), xlabel="estimate - exact, in standard errors")
    verdict = f"{len(check.failures)} of {len(every)} failed" if check.failures else f"all {len(every)} agree"
    part = f"; the worst {len(shown)}" * (len(shown) < len(every))
    return finish(ax, f"Monte Carlo against exact: {verdict}{part}")
