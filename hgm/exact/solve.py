"""The exact moments of a core."""

from functools import partial

from gmpy2 import mpz

from hgm.exact.attempts import multiply, with_free_pivot
from hgm.exact.planning.choice import Needs, WalkPlan, choose, hopeless_plan
from hgm.exact.quotients import reduced_fractions, rounded_floats
from hgm.exact.reading import Reading
from hgm.problem.moments import Moments
from hgm.problem.problem import Problem
from hgm.problem.product import Product
from hgm.runtime.settings import Settings


def plan_core(core: Problem, covariance: bool, settings: Settings, exact: bool = True) -> WalkPlan:
    return hopeless_plan(core, settings) or choose(core, Needs(covariance, exact), settings).plan


def solve_core(core: Problem, covariance: bool, settings: Settings, exact: bool = True) -> Moments:
    """With exact=False the same walk runs, and its moments are rounded to float64."""
    needs = Needs(covariance, exact)
    if plan := hopeless_plan(core, settings):
        plan.require(settings.max_seconds, "the exact walk", _instead(needs, settings))
    return with_free_pivot(partial(_attempt, core, needs, settings))


def _attempt(core: Problem, needs: Needs, settings: Settings, attempt: int) -> Moments:
    choice = choose(core, needs, settings, attempt)
    choice.plan.require(settings.max_seconds, "the exact walk", _instead(needs, settings))
    reading = Reading(choice.route, needs.covariance, choice.bordered)
    whole, mean, cov = reading.numerators(multiply(choice, reading.wanted, settings))

    divide = partial(reduced_fractions, settings=settings) if needs.fractions else rounded_floats
    z = Product(ratio=(whole, mpz(1))) * choice.target.unit * choice.odds_scale
    moments = Moments(z, divide(mean, whole), None if cov is None else divide(cov, whole * whole))
    return moments.transposed() if choice.route.transposed else moments


def _instead(needs: Needs, settings: Settings) -> str:
    if settings.method != "auto":
        return 'use method="auto"'
    floats = "use exact=False (--float) for 12 digits, or " if needs.fractions else ""
    return f"{floats}estimate from draws with rvs (hgm sample)"
