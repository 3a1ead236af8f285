"""Choose the cheapest accurate route to a core's floating-point values."""

from hgm.numeric.quadrature import Quadrature
from hgm.problem.moments import Moments
from hgm.problem.problem import Problem
from hgm.runtime.limits import Plan
from hgm.runtime.settings import Settings


def plan_core(core: Problem, covariance: bool, settings: Settings) -> Plan:
    if core.shape[0] > core.shape[1]:
        return plan_core(core.transposed(), covariance, settings)
    return Plan("quadrature", 1e-3 + 5e-7 * Quadrature(core, covariance, settings).lattice.count(), 2e7)


def solve_core(core: Problem, covariance: bool, settings: Settings) -> Moments:
    if core.shape[0] > core.shape[1]:
        return solve_core(core.transposed(), covariance, settings).transposed()
    plan_core(core, covariance, settings).require(settings.max_seconds, "the quadrature", "use fewer rows")
    return Quadrature(core, covariance, settings).moments()
