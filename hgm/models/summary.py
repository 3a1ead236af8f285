"""The table of odds ratios that a fit prints."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from hgm.models.likelihood import Likelihood
from hgm.models.profile import log_ratio_around
from hgm.problem.forest import Cycle
from hgm.report.layout import Grid
from hgm.runtime.limits import Plan

_MOST_PROFILES = 6  # by default; that covers 3x4 and 2x7
_PATIENCE_SECONDS, _PATIENCE_BYTES = 2.0, 5e8  # for figures that nobody has asked for


def tabulate_ratios(
    likelihood: Likelihood, title: str, cycles: Sequence[tuple[str, Cycle]], level: float, profile: bool | None
) -> list[str | Grid]:
    """One line for each cycle, and a sentence that says how the errors and intervals were found."""
    observed = likelihood.observed
    exact = likelihood.has_exact_interval
    if profile is None:
        profile = len(cycles) <= _MOST_PROFILES and (
            exact or _is_cheap(likelihood.plan_intervals(len(cycles)), likelihood)
        )
    elif profile and not exact:
        plan = likelihood.plan_intervals(len(cycles))
        plan.require(likelihood.context.max_seconds, "the profile intervals", "ask for one at a time")
    true_errors = exact or profile or _is_cheap(likelihood.plan_standard_errors(), likelihood)
    sample = np.log(np.where(observed.support, observed.values, 1))
    z = -NormalDist().inv_cdf((1 - level) / 2)
    lines = []
    for _, cycle in cycles:
        estimate = likelihood.estimate(cycle)
        error = likelihood.standard_error(cycle) if true_errors else likelihood.large_sample_error(cycle)
        if exact or profile:
            limits = [_format_log(limit) for limit in likelihood.interval(cycle, level, "two-sided")]
        else:
            limits = [_format_log(estimate + side * z * error) if math.isfinite(error) else "-" for side in (-1, 1)]
        ratios = map(_format_log, (estimate, log_ratio_around(observed, sample, cycle)))
        lines.append([*ratios, f"{error:.4g}", *limits])
    header = ["conditional", "sample", "SE of log", f"{100 * level:.12g}% low", f"{100 * level:.12g}% high"]
    if not any(any(observed.room(cycle)) for _, cycle in cycles):
        method = "The data do not bound these odds ratios."
    elif exact:
        method = "The interval is exact: it inverts the two one-sided tests."
    elif profile:
        method = "The intervals are from the profile likelihood."
    else:
        errors = "" if true_errors else ", from large-sample standard errors, sqrt(sum 1/u)"
        method = f"The intervals are Wald intervals{errors}. confidence_interval gives profile-likelihood ones."
    return [Grid(title, [name for name, _ in cycles], header, lines), method]


def _format_log(log_value: float) -> str:
    """The number with this logarithm, to six digits."""
    with np.errstate(over="ignore"):
        return f"{np.exp(log_value):.6g}"


def _is_cheap(plan: Plan, likelihood: Likelihood) -> bool:
    return plan.bytes <= _PATIENCE_BYTES and plan.fits(_PATIENCE_SECONDS) and plan.fits(likelihood.context.max_seconds)
