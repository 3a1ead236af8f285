"""From a problem to its moments: reduce it, give each core to the engine of least work, run them, and assemble."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from hgm.arithmetic.costs import moment_bytes, spreading_cost
from hgm.engines import quadrature, summation, walk
from hgm.engines.walk.solve import MomentsPlan
from hgm.errors import Remedy, VerificationError, option
from hgm.problem.moments import Moments, Wanted
from hgm.problem.problem import Problem
from hgm.problem.reduction import Blocks, Core, Reduction, reduce_problem
from hgm.runtime.arithmetic import default_arithmetic
from hgm.runtime.context import Context
from hgm.runtime.plan import Cost, Plan, cheapest

USE_FLOATS = Remedy("use {} for 12 digits", "exact=False", "--float")
USE_DRAWS = Remedy("estimate from draws with {}", "rvs", "hgm sample")


@dataclass(frozen=True)
class Engine:
    """`prepare(core, wanted, context, to_beat)` plans a core.

    It gives None if the engine cannot serve, or if the sizes alone show that its work would exceed `to_beat`.
    """

    methods: tuple[str, ...]  # the values of `method` that ask for it
    prepare: Callable[[Problem, Wanted, Context, float], Plan[Moments] | None]
    exact: bool  # whether it can give fractions
    planning_work: float  # a plan of less work than this is kept, since asking would cost more than it could save
    checked: bool = False  # whether its result may fail a check, after which the choice is made again
    fallback: tuple["Engine", ...] = ()  # what takes its place then


def _quadratures(attempts: Sequence[quadrature.Attempt]) -> tuple[Engine, ...]:
    if not attempts:
        return ()
    prepare = partial(quadrature.prepare, attempt=attempts[0])
    return (Engine(("quadrature",), prepare, False, 4e-4, True, _quadratures(attempts[1:])),)


_SUMMATION = Engine((), summation.prepare, False, 0.0)
_WALK = Engine(walk.METHODS, walk.prepare, True, 3e-3)
# The likeliest winner is asked first, so that the others can often be left unplanned.
ENGINES: tuple[Engine, ...] = (_SUMMATION, *_quadratures(quadrature.ATTEMPTS), _WALK)
_FEW_COUNTS = 60  # up to this total, the walk is likelier to win than a quadrature
METHODS = ("auto", *walk.METHODS, "quadrature")


def evaluate(problem: Problem, wanted: Wanted, context: Context) -> Moments:
    """Raise NoTableError if no table fits the zeros of p, and TooLargeError past the limits."""
    return run_within_limits(plan_moments(problem, wanted, context), wanted, context)


def evaluate_one_of(
    count: int, problem: Problem, wanted: Wanted, context: Context, what: str, *remedies: str
) -> Moments:
    """Evaluate the first of `count` similar problems, unless all of them together would pass the limits."""
    plan = plan_moments(problem, wanted, context)
    Cost(count * plan.seconds, plan.bytes).require(context.max_seconds, what, *remedies)
    return plan.run()


def run_within_limits(plan: Plan[Moments], wanted: Wanted, context: Context) -> Moments:
    if not plan.fits(context.max_seconds):
        what = "covariances" if wanted.covariance else "variances" if wanted.variance else "means"
        remedies = [USE_FLOATS] * wanted.exact + [USE_DRAWS] if context.method == "auto" else [option("method", "auto")]
        plan.require(context.max_seconds, f"the {'exact ' * wanted.exact}{what}", *remedies)
    return plan.run()


@default_arithmetic()
def plan_moments(problem: Problem, wanted: Wanted, context: Context) -> Plan[Moments]:
    """Raise NoTableError if no table fits the zeros of p. The plan's `run` does not check the limits."""
    arrays = _array_cost(problem, wanted)
    if not arrays.fits(None):  # reducing the problem might itself run out of memory

        def run_anyway() -> Moments:
            return _plan_reduced(problem, arrays, wanted, context).run()

        return Plan(arrays.seconds, arrays.bytes, "closed form", arrays.seconds, run_anyway, "the results alone")
    return _plan_reduced(problem, arrays, wanted, context)


def _plan_reduced(problem: Problem, arrays: Cost, wanted: Wanted, context: Context) -> Plan[Moments]:
    reduction = reduce_problem(problem, wanted.exact)
    engines = [e for e in ENGINES if context.method in ("auto", *e.methods) and (e.exact or not wanted.exact)]
    plans = [_plan_core(core, engines, wanted, context) for core in reduction.cores()]

    def run() -> Moments:
        with default_arithmetic():
            return reduction.assemble(iter([plan.run() for plan in plans]), wanted)

    seconds = work = size = 0.0
    for plan in plans:
        seconds, work, size = seconds + plan.seconds, work + plan.work, max(size, plan.bytes)
    rest = arrays + _fraction_cost(reduction, plans, wanted) if wanted.exact else arrays
    main = max(plans, key=lambda plan: plan.work, default=None)
    method, detail = (main.method, main.detail) if main else ("closed form", "")
    detail += f"; the largest of {len(plans)} blocks" * (len(plans) > 1)
    return Plan(seconds + rest.seconds, size + rest.bytes, method, work + rest.seconds, run, detail)


def _plan_core(core: Problem, engines: Sequence[Engine], wanted: Wanted, context: Context) -> Plan[Moments]:
    """The plan of least work, among those that fit in memory."""
    offers: dict[Plan[Moments], Engine] = {}
    to_beat = math.inf
    if core.total <= _FEW_COUNTS:  # put the quadrature last
        engines = sorted(engines, key=lambda engine: engine.checked)
    for engine in engines:
        if to_beat > engine.planning_work and (plan := engine.prepare(core, wanted, context, to_beat)):
            offers[plan] = engine
            if plan.fits(None):
                to_beat = min(to_beat, plan.work)
    best = cheapest(offers, context.max_seconds)
    chosen = offers[best]
    if not chosen.checked:
        return best

    def run() -> Moments:
        try:
            return best.run()
        except VerificationError as error:
            others = [other for engine in engines for other in (engine.fallback if engine is chosen else [engine])]
            if not others:
                raise VerificationError(error.cause, option("method", "auto")) from None
        plan = _plan_core(core, others, wanted, context)
        plan.require(context.max_seconds, "a result failed its check, and the next route", USE_DRAWS)
        return plan.run()

    return Plan(best.seconds, best.bytes, best.method, best.work, run, best.detail)


def _array_cost(problem: Problem, wanted: Wanted) -> Cost:
    """Reducing the problem, and writing results that are short numbers."""
    cells, variance, covariance = math.prod(problem.shape), wanted.second_moments, wanted.covariance
    entries = cells * (1 + 2 * variance) + covariance * cells**2
    seconds, size = (8e-7, 300.0) if wanted.exact else (2e-8, 32.0)  # a few passes over short fractions, or doubles
    return Cost(5e-5 + 1.5e-7 * cells + seconds * entries, 24.0 * cells + size * entries)


def _fraction_cost(reduction: Reduction, plans: list[Plan[Moments]], wanted: Wanted) -> Cost:
    """Keeping the cores' long fractions, and spreading them over the merged cells."""
    cost, variance, covariance = Cost(0, 0), wanted.second_moments, wanted.covariance
    if isinstance(reduction, Core):
        return cost
    copies, cores = 1 + isinstance(reduction, Blocks), reduction.cores()
    bits = {id(core): plan.bits for core, plan in zip(cores, plans) if isinstance(plan, MomentsPlan)}
    for core in cores:
        cost += Cost(0, copies * moment_bytes(math.prod(core.shape), bits[id(core)], variance, covariance))
    for merge in reduction.merges():
        if longest := max((bits[id(core)] for core in merge.cores()), default=0):
            spreading = spreading_cost(merge.merged.shape, len(merge.col_sums), longest, variance, covariance)
            cost += Cost(spreading.seconds, copies * spreading.bytes)
    return cost
