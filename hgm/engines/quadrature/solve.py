"""The cheapest accurate route to a core's floating-point values: quadrature, or the exact walk rounded."""

import math
from contextlib import suppress
from functools import cache

from hgm.engines.quadrature.quadrature import Quadrature, cheapest_quadrature, pass_seconds
from hgm.engines.quadrature.rule import ATTEMPTS, Attempt
from hgm.engines.walk.choice import Needs
from hgm.engines.walk.solve import USE_DRAWS, CoreWalk
from hgm.errors import VerificationError
from hgm.problem.moments import Moments
from hgm.problem.problem import Problem
from hgm.runtime.context import Context
from hgm.runtime.limits import Plan, capped

_FEWEST_POINTS_PER_AXIS = 7.0  # where the counts are small enough for the walk
_ALWAYS_COMPARE_SECONDS = 0.1  # several times the cost of planning any quadrature that could compete
_WALK_SECONDS_PER_STEP = 2e-6
_WALK_SECONDS_PER_BIT = 1e-11  # of the state, in each step
_WALK_SETUP = 0.8  # its time on the smallest tables, over a quadrature's
_WALK_PREFERENCE = 1.4  # a near tie goes to the walk, which gives every digit and needs no second try


def plan_core(core: Problem, covariance: bool, context: Context) -> Plan:
    return _choose(core, covariance, context, ATTEMPTS[0])[0]


def solve_core(core: Problem, covariance: bool, context: Context) -> Moments:
    """A quadrature that fails its check gives way to a finer one, or to the walk if that is then cheaper."""
    auto = context.method == "auto"
    instead = USE_DRAWS if auto else 'use method="auto"'
    what = "the floating-point values"
    for attempt in ATTEMPTS:
        plan, route = _choose(core, covariance, context, attempt)
        plan.require(context.max_seconds, what, instead)
        if isinstance(route, CoreWalk):
            return route.moments()
        with suppress(VerificationError):
            return route.moments(covariance)
        what = "a quadrature failed its check, and the next route"
    if not auto:
        raise VerificationError(f"the quadrature could not reach 12 digits; {instead}")
    return CoreWalk(core, Needs(covariance, fractions=False), context).moments()


def _choose(core: Problem, covariance: bool, context: Context, attempt: Attempt) -> tuple[Plan, Quadrature | CoreWalk]:
    """On a small table a plan costs as much as an answer, so neither route is planned unless it could win."""
    walk = cache(lambda: CoreWalk(core, Needs(covariance, fractions=False), context))
    m, n = sorted(core.shape)

    def walk_beats(seconds: float) -> bool:
        return context.method == "auto" and walk().plan.seconds < seconds and walk().plan.fits(None)

    setup = pass_seconds((m, n), 0, covariance)
    least = min(pass_seconds((m, n), _FEWEST_POINTS_PER_AXIS ** min(m - 1, 9), covariance), _ALWAYS_COMPARE_SECONDS)
    if _WALK_SETUP * setup + _rough_walk_seconds(core) < least and walk_beats(_WALK_PREFERENCE * least):
        return walk().plan, walk()
    quadrature = cheapest_quadrature(core, context, attempt)
    worth_comparing = 2 * setup
    if quadrature.seconds(covariance) > worth_comparing and walk_beats(quadrature.seconds(covariance)):
        return walk().plan, walk()
    plan = quadrature.plan(covariance)
    seconds = plan.seconds if plan.fits(None) else math.inf
    if seconds > worth_comparing and walk_beats(seconds):
        return walk().plan, walk()
    return plan, quadrature


def _rough_walk_seconds(core: Problem) -> float:
    """Without its setup, and from the sizes alone."""
    m, n = core.shape
    steps = core.total - max(*core.row_sums, *core.col_sums)
    odds = core.odds[-1][-1] or core.odds[0][0]
    bits = steps * int(odds.numerator.bit_length() + odds.denominator.bit_length() + core.total.bit_length())
    state_bits = capped(math.comb(m + n - 2, m - 1) * bits)
    return float(steps * (_WALK_SECONDS_PER_STEP + _WALK_SECONDS_PER_BIT * state_bits))
