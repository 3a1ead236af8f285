"""The exact moments of a core."""

from importlib import import_module

from gmpy2 import mpz

from hgm.contiguity.walk import PivotNotFree
from hgm.errors import VerificationError
from hgm.exact.engines.job import Job
from hgm.exact.minors import Reading
from hgm.exact.planning.choice import Choice, choose
from hgm.exact.quotients import reduced_fractions, rounded_floats
from hgm.problem.moments import Array, Moments
from hgm.problem.problem import Problem
from hgm.problem.product import Product
from hgm.runtime.limits import Plan
from hgm.runtime.settings import Settings
from hgm.runtime.startup import record_time_lost

_ATTEMPTS = 12  # attempt t fails with a chance under 2^-(5 + t)


def plan_core(core: Problem, covariance: bool, settings: Settings, exact: bool = True) -> Plan:
    return choose(core, covariance, settings, exact).plan


def solve_core(core: Problem, covariance: bool, settings: Settings, exact: bool = True) -> Moments:
    """With exact=False the same walk runs, and its moments are rounded to float64."""
    for attempt in range(_ATTEMPTS):
        choice = choose(core, covariance, settings, exact, attempt)
        choice.plan.require(settings.max_seconds, "the exact walk", _instead(settings, exact))
        record_time_lost(choice.seconds_lost)
        try:
            return _run(choice, covariance, settings, exact, attempt)
        except PivotNotFree:
            continue
    raise VerificationError(f"none of {_ATTEMPTS} random pivots worked: a worker or its hardware is faulty")


def _run(choice: Choice, covariance: bool, settings: Settings, exact: bool, attempt: int) -> Moments:
    reading = Reading(choice.route, covariance, choice.bordered)
    walk = choice.route.walk(reading.wanted, attempt)
    job = Job(walk, walk.unit / choice.target.unit, choice.bits, choice.walk_seconds)
    engine = import_module(f"hgm.exact.engines.{choice.plan.method}")  # only "vector" loads numba
    whole, mean, cov = reading.numerators(engine.multiply(job, settings))

    def divide(numerators: Array, denominator: mpz) -> Array:
        return (
            reduced_fractions(numerators, denominator, settings) if exact else rounded_floats(numerators, denominator)
        )

    z = Product(ratio=(whole, mpz(1))) * choice.target.unit * choice.odds_scale
    moments = Moments(z, divide(mean, whole), None if cov is None else divide(cov, whole * whole))
    return moments.transposed() if choice.route.transposed else moments


def _instead(settings: Settings, exact: bool) -> str:
    if settings.method != "auto":
        return 'use method="auto"'
    floats = "use exact=False (--float) for 12 digits, or " if exact else ""
    return f"{floats}estimate from draws with rvs (hgm sample)"
