"""From a problem to its moments: reduce it, and solve each core exactly or in floating point."""

import math
from functools import partial
from importlib import import_module
from typing import Any

from hgm.engines.walk import solve as exact_solve
from hgm.engines.walk.choice import METHODS as EXACT_METHODS
from hgm.engines.walk.costs import moment_bytes, spreading_cost
from hgm.problem.moments import Moments
from hgm.problem.problem import Problem
from hgm.problem.reduction import Blocks, Core, Reduction, Request, reduce_problem
from hgm.runtime.arithmetic import default_arithmetic
from hgm.runtime.context import Context
from hgm.runtime.limits import Plan

METHODS = ("auto", *EXACT_METHODS, "quadrature")


@default_arithmetic()
def evaluate(
    problem: Problem, context: Context, *, exact: bool, variance: bool = False, covariance: bool = False
) -> Moments:
    """Raise NoTableError if no table fits the zeros of p, and TooLargeError past the limits."""
    variance = variance or covariance
    what = "the covariances" if variance else "the means"
    instead = "use exact=False (--float)" if exact else exact_solve.USE_DRAWS
    _plan_arrays(problem, exact, variance, covariance).require(context.max_seconds, what, instead)
    reduction = reduce_problem(problem)
    if len(reduction.cores()) > 1 or (exact and reduction.merges()):  # otherwise the core's own check is enough
        _plan(problem, reduction, context, exact, variance, covariance).require(context.max_seconds, what, instead)
    solve = _solver("solve_core", context, exact)
    return reduction.moments(Request(exact, covariance, lambda core: solve(core, variance, context), variance))


@default_arithmetic()
def plan_evaluation(problem: Problem, context: Context, *, exact: bool, covariance: bool = False) -> Plan:
    arrays = _plan_arrays(problem, exact, covariance, covariance)
    if not arrays.fits(None):
        return arrays
    return _plan(problem, reduce_problem(problem), context, exact, covariance, covariance)


def _plan_arrays(problem: Problem, exact: bool, variance: bool, covariance: bool) -> Plan:
    """Reducing the problem, and assembling results that are short numbers."""
    cells = math.prod(problem.shape)
    entries = cells * (1 + 2 * variance) + covariance * cells**2
    seconds, size = (8e-7, 300.0) if exact else (2e-8, 32.0)
    return Plan("closed form", 1e-4 + 1.5e-7 * cells + seconds * entries, 24.0 * cells + size * entries)


def _plan(
    problem: Problem, reduction: Reduction, context: Context, exact: bool, variance: bool, covariance: bool
) -> Plan:
    arrays = _plan_arrays(problem, exact, variance, covariance)
    plans = {id(core): _solver("plan_core", context, exact)(core, variance, context) for core in reduction.cores()}
    if not plans:
        return arrays
    seconds = arrays.seconds + sum(plan.seconds for plan in plans.values())
    size = arrays.bytes + max(plan.bytes for plan in plans.values())
    if exact:  # the cores' long fractions are kept, and spread over the merged cells
        copies = 1 + isinstance(reduction, Blocks)
        if not isinstance(reduction, Core):
            for core in reduction.cores():
                size += copies * moment_bytes(math.prod(core.shape), plans[id(core)].bits, variance, covariance)
        for merge in reduction.merges():
            if bits := max((plans[id(core)].bits for core in merge.cores()), default=0):
                cost = spreading_cost(merge.merged.shape, len(merge.col_sums), bits, variance, covariance)
                seconds, size = seconds + cost.seconds, size + copies * cost.bytes
    main = max(plans.values(), key=lambda plan: plan.seconds)
    detail = main.detail + (f"; the largest of {len(plans)} blocks" if len(plans) > 1 else "")
    return Plan(main.method, seconds, size, detail)


def _solver(name: str, context: Context, exact: bool) -> Any:
    if exact or context.method in EXACT_METHODS:
        return partial(getattr(exact_solve, name), exact=exact)
    return getattr(import_module("hgm.engines.quadrature.solve"), name)
