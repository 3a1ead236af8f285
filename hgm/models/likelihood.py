"""The conditional likelihood of one table: its maximum, its curvature there, and intervals. All ratios are logs."""

import math
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist

import gmpy2
import numpy as np
from gmpy2 import mpfr

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import LOG_PRECISION
from hgm.models import two_by_two
from hgm.models.observed import Observed
from hgm.models.profile import Profile, log_ratio_around
from hgm.models.solver import Solution, Solver
from hgm.models.trial import ALL_BITS, plan_trial, try_odds
from hgm.problem.forest import Cycle
from hgm.runtime.context import Context
from hgm.runtime.limits import Plan
from hgm.runtime.progress import progress_bar

_STEPS_PER_FIT, _STEPS_PER_LIMIT, _STEPS_PER_POINT = 3, 6, 4  # of Newton's method, on average
_QUICK_SECONDS = 0.1  # a trial that is worth repeating for the last digits of the standard errors
_INVERSE_SECONDS = 1e-10  # times the cube of the number of free cells
_WALD_REACH = 1e-4  # standard errors within which the profile is a parabola, and its drop mostly rounding


class Likelihood:
    def __init__(self, observed: Observed, context: Context) -> None:
        self.observed, self.context = observed, context
        self.has_exact_interval = observed.is_two_by_two and observed.is_whole
        self.solution = self._maximise()

    def _maximise(self) -> Solution:
        observed = self.observed
        if not observed.forest.free.any():  # u is the only table
            return Solution(np.zeros(observed.values.shape), self._log_factorials)
        if self.has_exact_interval:
            [(i, j)] = np.argwhere(observed.forest.free).tolist()
            log_ratio, log_likelihood = two_by_two.estimate(self._counts(observed.forest.cycle((i, j)) or {}))
            with gmpy2.context(precision=LOG_PRECISION):
                log_kernel = self._log_factorials + log_likelihood
            return Solution(observed.forest.free * log_ratio, log_kernel)
        self._require(self.plan_fit(), "the fit", "merge or drop rows or columns")
        return self._solver.solve(observed)

    @cached_property
    def maximum(self) -> float:
        with gmpy2.context(precision=LOG_PRECISION):
            return float(self.solution.log_kernel - self._log_factorials)

    def estimate(self, cycle: Cycle) -> float:
        return log_ratio_around(self.observed, self.solution.log_odds, cycle)

    def standard_error(self, cycle: Cycle) -> float:
        """From the inverse of the information, which is Cov[U]."""
        if not math.isfinite(estimate := self.estimate(cycle)):
            return abs(estimate)
        places = {self._place[cell]: sign for cell, sign in cycle.items() if self.observed.forest.free[cell]}
        signs = np.array(list(places.values()))
        return math.sqrt(signs @ self._covariance[np.ix_(list(places), list(places))] @ signs)

    def large_sample_error(self, cycle: Cycle) -> float:
        """Woolf's formula, sqrt(sum 1/u), which needs no evaluation."""
        if not math.isfinite(estimate := self.estimate(cycle)):
            return abs(estimate)
        return math.sqrt(sum(1 / self.observed.values[cell] for cell in cycle))

    def plan_fit(self) -> Plan:
        return self._solver.plan(_STEPS_PER_FIT)

    def plan_standard_errors(self) -> Plan:
        if self.solution.information is not None:
            return self._solver.plan(0)
        trial = plan_trial(self.observed, self.solution.log_odds, ALL_BITS, self.context, covariance=True)
        return replace(trial, seconds=trial.seconds + _INVERSE_SECONDS * int(self.observed.forest.free.sum()) ** 3)

    def plan_intervals(self, count: float) -> Plan:
        return self._solver.plan(2 * count * _STEPS_PER_LIMIT)

    def interval(self, cycle: Cycle, confidence_level: float, alternative: str) -> tuple[float, float]:
        sides = {"two-sided": (1, -1), "greater": (1,), "less": (-1,)}[alternative]
        tail, rest = (1 - confidence_level) / len(sides), (len(sides) - 1 + confidence_level) / len(sides)
        limits = {1: -math.inf, -1: math.inf}
        for side in sides:  # an upper limit is the lower limit of the reciprocal
            limits[side] = side * self._lower_limit({cell: side * sign for cell, sign in cycle.items()}, tail, rest)
        return limits[1], limits[-1]

    def profile(self, cycle: Cycle, log_ratios: Array) -> Array:
        if not any(self.observed.room(cycle)):
            return np.full(log_ratios.shape, self.maximum)
        distinct, places = np.unique(log_ratios, return_inverse=True)
        self._require(self._solver.plan(len(distinct) * _STEPS_PER_POINT), "the profile", "ask for fewer points")
        profile = Profile(self.observed, self.solution, cycle, self._solver)
        drops = []
        with progress_bar(self.context.progress, len(distinct), "profile") as advance:
            for log_ratio in distinct.tolist():
                drops.append(profile.drop(log_ratio))
                advance(1)
        return np.asarray(self.maximum - np.array(drops)[places].reshape(log_ratios.shape))

    def _lower_limit(self, cycle: Cycle, tail: float, rest: float) -> float:
        down, up = self.observed.room(cycle)
        if not down and (self.has_exact_interval or not up):
            return -math.inf
        if self.has_exact_interval:
            return two_by_two.lower_limit(self._counts(cycle), tail, rest)
        self._require(self.plan_intervals(1), "the profile interval", "use standard_error, or raise max_seconds")
        z = NormalDist().inv_cdf(tail) if tail < rest else -NormalDist().inv_cdf(rest)
        if abs(z) < _WALD_REACH and down and up:
            return self.estimate(cycle) + z * self.standard_error(cycle)
        return Profile(self.observed, self.solution, cycle, self._solver).limit(z)

    def _counts(self, cycle: Cycle) -> two_by_two.Counts:
        b, c, a, d = (int(self.observed.cells[cell]) for cell in sorted(cycle, key=cycle.__getitem__))
        return a, b, c, d

    def _require(self, plan: Plan, what: str, instead: str) -> None:
        plan.require(self.context.max_seconds, what, instead)

    @cached_property
    def _solver(self) -> Solver:
        return Solver.for_table(self.observed, self.context)

    @cached_property
    def _log_factorials(self) -> mpfr:
        with gmpy2.context(precision=LOG_PRECISION):
            return sum(gmpy2.lngamma(mpfr(count + 1)) for count in self.observed.cells.flat)

    @cached_property
    def _place(self) -> Array:
        """Each free cell's position among the free cells."""
        free = self.observed.forest.free
        return np.reshape(np.cumsum(free) - 1, free.shape)

    @cached_property
    def _covariance(self) -> Array:
        """Of the free cells' log odds. On the heaviest forest it is well conditioned once its diagonal is scaled."""
        information = self.solution.information
        if information is None or self._solver.typical_trial.seconds < _QUICK_SECONDS:
            self._require(self.plan_standard_errors(), "the standard errors", "print the fit for large-sample ones")
            trial = try_odds(self.observed, self.solution.log_odds, ALL_BITS, self.context, covariance=True)
            information = trial.information()
        deviations = np.sqrt(np.diag(information))
        scales = np.outer(deviations, deviations)
        covariance: Array = np.linalg.inv(information / scales) / scales
        return covariance
