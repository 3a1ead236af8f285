"""The table of odds ratios that a fit prints."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from hgm.models.likelihood import Likelihood
from hgm.models.solver import MOST_NEWTON_CELLS
from hgm.problem.forest import Cycle
from hgm.report.layout import Grid
from hgm.tables.labels import Labels

_TITLE = "Odds ratios (row vs row, column vs column)"
_MOST_PROFILES = 6  # that covers 3x4 and 2x7
_APPROXIMATE = "At small counts they cover less often than stated, which exact ones never do."


def default_method(likelihood: Likelihood, ratios: int) -> str:
    return "exact" if likelihood.is_two_by_two else "profile" if ratios <= _MOST_PROFILES else "wald"


def tabulate_ratios(
    likelihood: Likelihood, labels: Labels, cycles: Sequence[Cycle], level: float, method: str
) -> list[str | Grid]:
    """One line for each cycle, and a sentence that says how the errors and intervals were found."""
    observed = likelihood.observed
    if method == "profile":
        likelihood.require_profile_intervals(len(cycles))
    has_true_errors = math.prod(observed.size) <= MOST_NEWTON_CELLS
    sample = np.log(np.where(observed.support, observed.values, 1))
    z = -NormalDist().inv_cdf((1 - level) / 2)
    lines = []
    for cycle in cycles:
        estimate = likelihood.estimate(cycle)
        error = likelihood.standard_error(cycle) if has_true_errors else likelihood.large_sample_error(cycle)
        limits = ["-", "-"]
        if method == "profile" or (method == "exact" and len(cycle) == 4):
            limits = list(map(_format_log, likelihood.interval(cycle, level, "two-sided", method == "exact")))
        elif method == "wald" and math.isfinite(error):
            limits = [_format_log(estimate + side * z * error) for side in (-1, 1)]
        lines.append([_format_log(estimate), _format_log(observed.log_ratio(sample, cycle)), f"{error:.4g}", *limits])
    if not any(any(observed.room(cycle)) for cycle in cycles):
        sentence = "The data do not bound these odds ratios."
    elif method == "exact":
        sentence = "Each interval is exact: it inverts the two one-sided tests in the 2x2 table of its four cells."
    else:
        kind = "from the profile likelihood" if method == "profile" else "Wald intervals"
        sentence = f"The intervals are {kind}. {_APPROXIMATE}"
    sentence += " The standard errors are large-sample ones, sqrt(sum 1/u)." * (not has_true_errors)
    header = ["conditional", "sample", "SE of log", f"{100 * level:.12g}% low", f"{100 * level:.12g}% high"]
    return [Grid(_TITLE, [_name_ratio(cycle, labels) for cycle in cycles], header, lines), sentence]


def state_first_ratio(likelihood: Likelihood, labels: Labels, cycle: Cycle) -> str:
    value = _format_log(likelihood.estimate(cycle))
    return f"The odds ratio of the first two rows and columns ({_name_ratio(cycle, labels)}) is {value}."


def _name_ratio(cycle: Cycle, labels: Labels) -> str:
    """The rows and columns that it compares. A cycle of more than four cells is written as a quotient of cells."""
    numerator, denominator = ([cell for cell, sign in cycle.items() if sign == side] for side in (1, -1))
    if len(cycle) == 4:
        (a, b), (c, d) = numerator
        return f"{labels.rows[a]} vs {labels.rows[c]}, {labels.cols[b]} vs {labels.cols[d]}"
    return " / ".join(
        "".join(f"({labels.rows[i]}, {labels.cols[j]})" for i, j in sorted(cells)) for cells in (numerator, denominator)
    )


def _format_log(log_value: float) -> str:
    """The number with this logarithm, to six digits."""
    with np.errstate(over="ignore"):
        return f"{np.exp(log_value):.6g}"
