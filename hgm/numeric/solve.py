"""The cheapest accurate route to a core's floating-point values: quadrature, or the exact walk rounded."""

from contextlib import suppress

from hgm.errors import VerificationError
from hgm.exact import solve as walk
from hgm.numeric.quadrature import ATTEMPTS, Quadrature, cheapest_quadrature
from hgm.problem.moments import Moments
from hgm.problem.problem import Problem
from hgm.runtime.limits import Plan
from hgm.runtime.settings import Settings

_WORTH_COMPARING = 3e-3, 1.5e-4  # seconds, and seconds for each cell: several times the cost of planning the walk


def plan_core(core: Problem, covariance: bool, settings: Settings) -> Plan:
    return _cheaper_plan(cheapest_quadrature(core, settings), core, covariance, settings)


def solve_core(core: Problem, covariance: bool, settings: Settings) -> Moments:
    """A quadrature that fails its check gives way to a finer one, or to the walk if that is then cheaper."""
    for attempt in range(ATTEMPTS):
        quadrature = cheapest_quadrature(core, settings, attempt)
        plan = _cheaper_plan(quadrature, core, covariance, settings)
        instead = "estimate from draws with rvs (hgm sample)" if settings.method == "auto" else 'use method="auto"'
        plan.require(settings.max_seconds, "the floating-point values", instead)
        if plan.method != "quadrature":
            break
        with suppress(VerificationError):
            return quadrature.moments(covariance)
    if settings.method != "auto":
        raise VerificationError('the quadrature could not reach 12 digits; use method="auto"')
    return walk.solve_core(core, covariance, settings, exact=False)


def _cheaper_plan(quadrature: Quadrature, core: Problem, covariance: bool, settings: Settings) -> Plan:
    plan = quadrature.plan(covariance)
    fixed, per_cell = _WORTH_COMPARING
    if settings.method != "auto" or plan.seconds < fixed + per_cell * core.shape[0] * core.shape[1]:
        return plan
    plans = plan, walk.plan_core(core, covariance, settings, exact=False)
    return min(plans, key=lambda option: (not option.fits(None), option.seconds))
