"""Solve E[U] = u for the log odds.

The residual is the gap between the log odds ratios of u and of E[U]. It vanishes only where E[U] = u, since the two
share their margins, and it is close to linear in the log odds, for cells of 1e-30 as for cells of 1e12.
"""

import math
from dataclasses import dataclass

import gmpy2
import numpy as np
from gmpy2 import mpfr

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import LOG_PRECISION
from hgm.errors import InputError, VerificationError
from hgm.models.approximation import approximate_log_odds
from hgm.models.observed import Observed
from hgm.models.trial import ALL_BITS, Trial, plan_trial, try_odds
from hgm.runtime.context import Context
from hgm.runtime.limits import Plan
from hgm.runtime.progress import progress_bar

_TOLERANCE = 1e-12  # in the log odds
_NOISE = 1e-11  # a residual that the errors of the means can explain
_LEAST_GAIN = 1e-8  # below this, the last digit of a mean moves the seventh of the odds
_LONGEST_STEP = 2.0  # in residuals; gains are usually above 1
_SMALLEST_MEAN = 1e-290  # u / E[U] is then a double
_HARMLESS = 0.5  # a residual may rise this far, as it must to follow a curved valley
_MAX_TRIALS = 200
_MOST_NEWTON_CELLS = 200  # up to here, covariances add under half to the cost of the means
_WORTH_ROUNDING_SECONDS = 0.02  # below this, a trial's cost is mostly overhead
_GUARD_BITS = 3  # so that rounding adds little to the error of a guess
_TYPICAL_BITS = 18  # the average over a fit's trials
_STEP_SECONDS, _STEP_CELL_SECONDS = 3e-4, 1.5e-5  # the work of a step beside its evaluation
_SECANT_LENGTH = 1e-4  # shorter differences of the approximation would be lost in its rounding


@dataclass(frozen=True)
class Solution:
    log_odds: Array  # 0 on the forest and in the empty cells
    log_kernel: mpfr  # sum u log p - log Z
    information: Array | None = None  # that of the last trial, which is right to six digits


@dataclass(frozen=True)
class Solver:
    """Solves for one table, and for others with the same margins."""

    context: Context
    newton: bool  # whether trials compute covariances from the start
    typical_trial: Plan
    cells: int

    @classmethod
    def for_table(cls, observed: Observed, context: Context) -> "Solver":
        start = approximate_log_odds(observed.values, observed.support)
        newton = sum(map(bool, observed.row_sums)) * sum(map(bool, observed.col_sums)) <= _MOST_NEWTON_CELLS
        return cls(context, newton, plan_trial(observed, start, _TYPICAL_BITS, context, newton), start.size)

    def plan(self, steps: float) -> Plan:
        """The cost of so many Newton steps. Without covariances, twice as many trials do the same."""
        trial = self.typical_trial
        seconds = trial.seconds + _STEP_SECONDS + self.cells * _STEP_CELL_SECONDS
        return Plan(trial.method, steps * (2 - self.newton) * seconds, trial.bytes)

    def solve(self, observed: Observed, offset: Array | float = 0.0, tolerance: float = _TOLERANCE) -> Solution:
        """`offset` is a guess at the error of `approximate_log_odds`."""
        start = observed.forest.cycle_sums(approximate_log_odds(observed.values, observed.support) + offset)
        trial, log_odds = self._iterate(observed, start, tolerance)
        # log Z is quadratic over the last step, along which the score falls from u - E[U] to 0.
        rise = ((observed.values - trial.moments.mean) * (log_odds - trial.log_odds)).sum() / 2
        with gmpy2.context(precision=LOG_PRECISION):
            log_kernel = trial.log_kernel() + float(rise)
        return Solution(log_odds, log_kernel, None if trial.moments.cov is None else trial.information())

    def _iterate(self, observed: Observed, guess: Array, tolerance: float) -> tuple[Trial, Array]:
        """The last trial, and the log odds one step on from it. A step that does harm is halved."""
        newton, rate = self.newton, _approximation_error(observed)
        base, last, error, done = np.zeros(guess.shape), math.inf, rate, 0.0
        with progress_bar(self.context.progress, 1.0, "fit") as advance:
            for _ in range(_MAX_TRIALS):
                enough = math.sqrt(tolerance) if newton else tolerance  # a residual from which one step finishes
                trial = try_odds(observed, guess, self._bits(max(error, enough)), self.context, newton)
                gaps, size = _gaps(trial)
                stalled = size >= last / 2
                if size > _NOISE and stalled and not newton:
                    guess, last, newton = base if last < math.inf else guess, math.inf, True
                    continue
                if size >= max(last, _HARMLESS):
                    guess, error = (base + guess) / 2, 0.0
                    continue
                step, gain = _newton_step(trial, gaps) if newton else (_approximate_step(observed, gaps), 1.0)
                if max(gain, size) < _LEAST_GAIN:
                    raise InputError("the tiny cells of this matrix do not fix p: very different odds reproduce it")
                length = max(size, np.abs(step).max())
                shrinkage = length if newton else max(rate, size / last)
                if length * shrinkage <= tolerance or (size <= _NOISE and stalled):
                    return trial, trial.log_odds + step
                error = length * (length * rate if newton else shrinkage)
                base, last, guess = trial.log_odds, size, trial.log_odds + step
                gained = max(0.0, math.log(max(size, enough)) / math.log(enough) - done)  # of the digits needed
                advance(gained)
                done += gained
        raise VerificationError("the fit did not converge")

    def _bits(self, error: float) -> int:
        if self.typical_trial.seconds < _WORTH_ROUNDING_SECONDS:
            return ALL_BITS
        return _GUARD_BITS + math.ceil(-math.log2(min(error, 0.1)))


def _approximation_error(observed: Observed) -> float:
    """That of the approximate log odds and of their slopes. It falls like 1/u^2 in the smallest cell."""
    return float(0.1 / (1 + observed.values[observed.support].min()) ** 2 + _SECANT_LENGTH)


def _gaps(trial: Trial) -> tuple[Array, float]:
    """log(u / E[U]), and the root mean square of the residuals, which is infinite if a mean has underflowed."""
    observed = trial.observed
    means, gaps = trial.moments.mean[observed.support], np.zeros(observed.values.shape)
    if means.min() < _SMALLEST_MEAN:
        return gaps, math.inf
    gaps[observed.support] = np.log(observed.values[observed.support] / means)
    return gaps, math.sqrt(np.mean(observed.forest.cycle_sums(gaps)[observed.forest.free] ** 2))


def _newton_step(trial: Trial, gaps: Array) -> tuple[Array, float]:
    """The step, and the least factor by which the residual responds to a change in the log odds."""
    forest, moments = trial.observed.forest, trial.moments
    assert moments.cov is not None
    # d log E[U_ij] / d log p_ab = Cov(U_ij, U_ab) / E[U_ij]
    slopes = moments.cov[:, :, forest.free] / np.where(trial.observed.support, moments.mean, 1)[..., None]
    left, gains, right = np.linalg.svd(forest.cycle_sums(slopes)[forest.free])
    residual = forest.cycle_sums(gaps)[forest.free]
    # Tiny cells that nearly always fill together leave a direction of little gain, in which a full step would fly off.
    longest = _LONGEST_STEP * max(1.0, float(np.linalg.norm(residual)))
    step = np.zeros(gaps.shape)
    step[forest.free] = np.clip(residual @ left / np.maximum(gains, np.finfo(float).eps), -longest, longest) @ right
    return step, float(gains[-1])


def _approximate_step(observed: Observed, gaps: Array) -> Array:
    """The change in the approximate log odds from E[U] to u."""
    size = np.abs(gaps).max()
    stretch = _SECANT_LENGTH / size if 0 < size < _SECANT_LENGTH else 1.0
    ends = observed.values, observed.values * np.exp(-stretch * gaps)
    here, there = (approximate_log_odds(mean, observed.support) for mean in ends)
    return observed.forest.cycle_sums(here - there) / stretch
