"""From a problem to its moments: reduce it, and solve each core exactly or in floating point."""

from functools import partial
from importlib import import_module
from typing import Any

from hgm.exact import solve as exact_solve
from hgm.exact.planning.choice import METHODS as EXACT_METHODS
from hgm.problem.moments import Moments
from hgm.problem.problem import Problem
from hgm.problem.reduction import Reduction, Request, reduce_problem
from hgm.runtime.limits import Plan
from hgm.runtime.settings import Settings

METHODS = ("auto", *EXACT_METHODS, "quadrature")


def evaluate(
    problem: Problem, settings: Settings, *, exact: bool, variance: bool = False, covariance: bool = False
) -> Moments:
    """Raise NoTableError if no table fits the zeros of p, and TooLargeError past the limits."""
    reduction, variance = reduce_problem(problem), variance or covariance
    if covariance or len(reduction.cores()) > 1:  # otherwise the core's own check is the whole check
        plan = _plan(problem, reduction, settings, exact, variance, covariance)
        instead = "use exact=False (--float)" if exact else "estimate from draws with rvs (hgm sample)"
        plan.require(settings.max_seconds, "the covariances" if variance else "the means", instead)
    solve = _solver("solve_core", settings, exact)
    return reduction.moments(Request(exact, covariance, lambda core: solve(core, variance, settings), variance))


def plan_evaluation(problem: Problem, settings: Settings, *, exact: bool, covariance: bool = False) -> Plan:
    return _plan(problem, reduce_problem(problem), settings, exact, covariance, covariance)


def _plan(
    problem: Problem, reduction: Reduction, settings: Settings, exact: bool, variance: bool, covariance: bool
) -> Plan:
    entries = (problem.shape[0] * problem.shape[1]) ** (1 + covariance)  # assembling keeps three such arrays
    seconds, size = 1e-4 + entries * (2e-6 if exact else 3e-8), entries * (500.0 if exact else 40.0)
    plans = [_solver("plan_core", settings, exact)(core, variance, settings) for core in reduction.cores()]
    if not plans:
        return Plan("closed form", seconds, size)
    main = max(plans, key=lambda plan: plan.seconds)
    detail = main.detail + (f"; the largest of {len(plans)} blocks" if len(plans) > 1 else "")
    return Plan(main.method, seconds + sum(p.seconds for p in plans), size + max(p.bytes for p in plans), detail)


def _solver(name: str, settings: Settings, exact: bool) -> Any:
    if exact or settings.method in EXACT_METHODS:
        return partial(getattr(exact_solve, name), exact=exact)
    return getattr(import_module("hgm.numeric.solve"), name)
