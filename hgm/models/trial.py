"""Evaluate the distribution at a guess of the log odds."""

import math
from dataclasses import dataclass

import gmpy2
import numpy as np
from gmpy2 import mpfr, mpq

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import LOG_PRECISION
from hgm.engines.choose import plan_moments
from hgm.models.observed import Observed
from hgm.problem.moments import Moments, Wanted
from hgm.problem.problem import Problem
from hgm.runtime.context import Context
from hgm.runtime.plan import Cost, Plan

ALL_BITS = 52
SHRINK = "merge or drop rows or columns"


@dataclass(frozen=True)
class Trial:
    observed: Observed
    log_odds: Array  # as rounded, and scaled to be 0 on the forest
    problem: Problem
    moments: Moments
    cost: Cost

    def log_kernel(self) -> mpfr:
        """sum u log p - log Z: the log-likelihood without its factorials."""
        with gmpy2.context(precision=LOG_PRECISION):
            pairs = zip(self.observed.cells.flat, (odds for row in self.problem.odds for odds in row))
            return sum(count * gmpy2.log(mpfr(odds)) for count, odds in pairs if count) - self.moments.z.log()

    def information(self) -> Array:
        """The covariance of the free cells."""
        assert self.moments.cov is not None
        free = self.observed.forest.free
        return self.moments.cov[free][:, free]


def try_odds(observed: Observed, log_odds: Array, bits: int, context: Context, covariance: bool) -> Trial:
    plan, problem, rounded = plan_trial(observed, log_odds, bits, context, covariance)
    what = "the covariances of the fit" if covariance else "the fit"
    plan.require(context.max_seconds, what, SHRINK)
    return Trial(observed, observed.forest.cycle_sums(rounded), problem, plan.run(), Cost(plan.seconds, plan.bytes))


def plan_trial(
    observed: Observed, log_odds: Array, bits: int, context: Context, covariance: bool
) -> tuple[Plan[Moments], Problem, Array]:
    """Also the problem with its odds rounded to so many bits, and their logs."""
    problem, rounded = _round_odds(observed, log_odds, bits)
    return plan_moments(problem, Wanted(exact=False, covariance=covariance), context), problem, rounded


def _round_odds(observed: Observed, log_odds: Array, bits: int) -> tuple[Problem, Array]:
    """Odds of so many significant bits, and their logs. The exact walk's cost grows with the bits and the range."""
    support = observed.support
    for axis in 1, 0:
        counts = np.maximum(support.sum(axis, keepdims=True), 1)
        log_odds = log_odds - (log_odds * support).sum(axis, keepdims=True) / counts
    exponents = np.floor(log_odds / math.log(2))
    scaled = np.ldexp(np.exp(log_odds - exponents * math.log(2)), bits - 1)
    digits = np.rint(scaled)
    two = mpq(2)
    odds = tuple(
        tuple(digit * two**exponent for digit, exponent in zip(*row))
        for row in zip((digits * support).astype(np.int64).tolist(), (exponents - bits + 1).astype(np.int64).tolist())
    )
    return Problem(observed.row_sums, observed.col_sums, odds), log_odds + np.log(digits / scaled)
