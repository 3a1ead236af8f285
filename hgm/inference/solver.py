"""Solve E[U] = u for the log odds.

The residual is the gap between the log odds ratios of u and of E[U]. It vanishes only where E[U] = u, since the two
share their margins, and it is close to linear in the log odds, for cells of 1e-30 as for cells of 1e12.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import gmpy2
import numpy as np
from gmpy2 import mpfr

from hgm.errors import VerificationError
from hgm.inference.approximation import approximate_log_odds
from hgm.inference.observed import Observed
from hgm.inference.trial import ALL_BITS, Trial, plan_trial, try_odds
from hgm.problem.moments import Array
from hgm.problem.product import LOG_PRECISION
from hgm.runtime.limits import Plan
from hgm.runtime.progress import progress_bar
from hgm.runtime.settings import Settings

TOLERANCE = 1e-12  # in the log odds
_NOISE = 1e-11  # a residual that the errors of the means can explain
_TYPICAL_BITS = 24
_WORTH_ROUNDING_SECONDS = 0.01  # below this, a trial's cost is mostly overhead
_GUARD_BITS = 3
_FEWEST_BITS = 8
_BEST_RATE = 1e-3  # no step is trusted to shrink the error by more
_SECANT_LENGTH = 1e-4  # shorter differences of the approximation would be lost in its rounding
_MEMORY = 10  # steps that Anderson's method combines
_PATIENCE = 3  # steps allowed for halving the residual, before Newton's method takes over
_MAX_NEWTON_TRIALS = 200


@dataclass(frozen=True)
class Solution:
    log_odds: Array  # 0 on the forest and in the empty cells
    log_kernel: mpfr  # sum u log p - log Z


@dataclass(frozen=True)
class Solver:
    """Solves for one table, and for others with the same margins."""

    settings: Settings
    trial: Plan  # of one typical evaluation

    @classmethod
    def for_table(cls, observed: Observed, settings: Settings) -> "Solver":
        start = approximate_log_odds(observed.values, observed.support)
        return cls(settings, plan_trial(observed, start, _TYPICAL_BITS, settings))

    def plan(self, trials: float) -> Plan:
        return Plan(self.trial.method, trials * self.trial.seconds, self.trial.bytes, f"{trials:.0f} evaluations")

    def solve(self, observed: Observed, offset: Array | float = 0.0, tolerance: float = TOLERANCE) -> Solution:
        """`offset` is a guess at the error of `approximate_log_odds`."""
        start = observed.forest.cycle_sums(approximate_log_odds(observed.values, observed.support) + offset)
        digits = -math.log10(tolerance)
        with progress_bar(self.settings.progress and tolerance == TOLERANCE, digits**2, "fit") as advance:
            done = 0.0

            def show(error: float) -> None:  # each digit costs more than the last
                nonlocal done
                gain = max(0.0, math.log10(min(max(error, tolerance), 1.0)) ** 2 - done)
                done += gain
                advance(gain)

            trial, log_odds = self._iterate(observed, start, tolerance, show)
        # log Z is quadratic over the last step, along which the score falls from u - E[U] to 0.
        rise = ((observed.values - trial.moments.mean) * (log_odds - trial.log_odds)).sum() / 2
        with gmpy2.context(precision=LOG_PRECISION):
            return Solution(log_odds, trial.log_kernel() + float(rise))

    def _iterate(
        self, observed: Observed, guess: Array, tolerance: float, show: Callable[[float], None]
    ) -> tuple[Trial, Array]:
        """Steps from the approximation's Jacobian, with Anderson's acceleration. They need no covariance."""
        model = approximate_log_odds(observed.values, observed.support)
        memory = min(_MEMORY, int(observed.forest.free.sum()))
        error = rate = _first_rate(observed)
        points: list[Array] = []
        steps: list[Array] = []
        sizes: list[float] = []
        best = guess
        while len(sizes) <= _PATIENCE or sizes[-1] < sizes[-1 - _PATIENCE] / 2:
            trial = try_odds(observed, guess, self._bits(max(error, tolerance / rate)), self.settings)
            gaps, size = _gaps(trial)
            if size == math.inf:
                break
            if size < min(sizes, default=math.inf):
                best = trial.log_odds
            stretch = _SECANT_LENGTH / size if 0 < size < _SECANT_LENGTH else 1.0
            mean = observed.values * np.exp(-stretch * gaps)
            steps.append(observed.forest.cycle_sums(model - approximate_log_odds(mean, observed.support)) / stretch)
            points.append(trial.log_odds)
            previous, guess = guess, _extrapolate(points[-memory - 1 :], steps[-memory - 1 :])
            if sizes:  # the last guess has turned out to be off by this share of the residual that it came from
                rate = min(1.0, max(np.abs(guess - previous).max() / sizes[-1], rate / 2, _BEST_RATE))
            sizes.append(size)
            error = rate * size
            show(error)
            if size <= _NOISE or (error <= tolerance and len(sizes) > 1):
                return trial, guess
        return self._newton(observed, best, tolerance)

    def _newton(self, observed: Observed, guess: Array, tolerance: float) -> tuple[Trial, Array]:
        """Newton's method with the true covariance. A step is halved until the residual falls."""
        forest = observed.forest
        base, least = np.zeros(guess.shape), math.inf
        for _ in range(_MAX_NEWTON_TRIALS):
            trial = try_odds(observed, guess, ALL_BITS, self.settings, covariance=True)
            gaps, size = _gaps(trial)
            residual = forest.cycle_sums(gaps)[forest.free]
            if size == math.inf or np.linalg.norm(residual) >= least:
                guess = (base + guess) / 2
                continue
            assert trial.moments.cov is not None
            base, least, guess = trial.log_odds, float(np.linalg.norm(residual)), trial.log_odds.copy()
            # d log E[U_ij] / d log p_ab = Cov(U_ij, U_ab) / E[U_ij]
            slopes = trial.moments.cov[:, :, forest.free] / np.where(observed.support, trial.moments.mean, 1)[..., None]
            guess[forest.free] += np.linalg.lstsq(forest.cycle_sums(slopes)[forest.free], residual)[0]
            if size <= max(_NOISE, tolerance / _BEST_RATE):
                return trial, guess
        raise VerificationError("the fit did not converge")

    def _bits(self, error: float) -> int:
        if self.trial.seconds < _WORTH_ROUNDING_SECONDS:
            return ALL_BITS
        return min(ALL_BITS, max(_FEWEST_BITS, _GUARD_BITS - math.floor(math.log2(error))))


def expected_trials(observed: Observed) -> float:
    """The evaluations in a fit, if each shrinks the error by the same rate."""
    return max(2.0, math.log(TOLERANCE) / math.log(_first_rate(observed)))


def _first_rate(observed: Observed) -> float:
    """The approximation's error falls like 1/u^2 in the smallest cell."""
    smallest = observed.values.min(where=observed.support, initial=math.inf)
    return float(max(_BEST_RATE, 0.1 / (1 + smallest) ** 2))


def _gaps(trial: Trial) -> tuple[Array, float]:
    """log(u / E[U]), and the largest residual, which is infinite if a mean has underflowed."""
    observed = trial.observed
    means, gaps = trial.moments.mean[observed.support], np.zeros(observed.values.shape)
    if means.min() < np.finfo(float).tiny:
        return gaps, math.inf
    gaps[observed.support] = np.log(observed.values[observed.support]) - np.log(means)
    return gaps, float(np.abs(observed.forest.cycle_sums(gaps)).max())


def _extrapolate(points: list[Array], steps: list[Array]) -> Array:
    """Anderson's method: mix the points so that the mixed step is shortest, and take that step."""
    plain: Array = points[-1] + steps[-1]
    if len(points) == 1:
        return plain
    changes = np.diff(steps, axis=0).reshape(len(steps) - 1, -1)
    lengths = np.maximum(np.linalg.norm(changes, axis=1), np.finfo(float).tiny)
    mixture = np.linalg.lstsq(changes.T / lengths, steps[-1].ravel(), rcond=_BEST_RATE)[0] / lengths
    return np.asarray(plain - np.tensordot(mixture, np.diff(np.add(points, steps), axis=0), 1))
