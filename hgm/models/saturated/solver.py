"""Solve E[U] = u for the log odds.

The residual is the gap between the log odds ratios of u and of E[U]. It vanishes only where E[U] = u, since the two
share their margins, and it is close to linear in the log odds, for cells of 1e-30 as for cells of 1e12.
"""

import math
from dataclasses import dataclass, replace

import gmpy2
import numpy as np
from gmpy2 import mpfr

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import LOG_PRECISION
from hgm.errors import InputError, VerificationError
from hgm.models.likelihood import ALL_BITS, SHRINK, Likelihood, Trial
from hgm.models.observed import Observed
from hgm.models.saturated.approximation import approximate_log_odds
from hgm.runtime.arithmetic import one_blas_thread
from hgm.runtime.context import Context
from hgm.runtime.plan import Cost
from hgm.runtime.progress import progress_bar

_TOLERANCE = 1e-12  # in the log odds
_NOISE = 1e-11  # a residual that the errors of the means can explain
_LEAST_GAIN = 1e-8  # below this, the last digit of a mean moves the seventh of the odds
_LONGEST_STEP = 2.0  # as a multiple of the residual, which a Newton step is usually shorter than
_SMALLEST_MEAN = 1e-290  # u / E[U] is then a double
_HARMLESS = 0.5  # a residual may rise this far, as it must to follow a curved valley
_MAX_TRIALS = 200
MOST_NEWTON_CELLS = 200  # up to here, covariances add under half to the cost of the means
_FEW_LINES = 5  # rows or columns; up to here an evaluation is quick at any total and with odds of any length
_GUARD_BITS = 3  # so that rounding adds little to the error of a guess
_TYPICAL_BITS = 18  # the average over a fit's trials
_STEPS_PER_FIT = 3  # of Newton's method, on average
_SAMPLED_LINES = 64  # a table with more rows and columns is first costed by a part of it, which is quicker to plan
_FREE = Cost(0, 0)
_SECANT_LENGTH = 1e-4  # shorter differences of the approximation would be lost in its rounding


@dataclass(frozen=True)
class Solution:
    log_odds: Array  # 0 on the forest and in the empty cells
    log_kernel: mpfr  # sum u log p - log Z
    information: Array | None = None  # that of the last trial, which is right to six digits
    step: Cost = _FREE  # what a Newton step costs for this table


@dataclass(frozen=True)
class Solver:
    """Solves for one table, and for others with the same margins. Its choices follow from their shape alone."""

    context: Context
    newton: bool  # whether trials compute covariances from the start
    has_few_lines: bool

    @classmethod
    def for_table(cls, observed: Observed, context: Context) -> "Solver":
        return cls(context, math.prod(observed.size) <= MOST_NEWTON_CELLS, min(observed.size) <= _FEW_LINES)

    def require_in_reach(self, observed: Observed) -> None:
        """Refuse a fit before its first trials, whose short odds make them cheaper than the last."""
        if self.has_few_lines:
            return
        if min(observed.size) > _SAMPLED_LINES:
            self.require_in_reach(_fullest_part(observed))
        # Irrational shifts undo any ties in the first guess, since the later trials have none.
        shifts = 1e-3 * np.sin(np.arange(observed.values.size) ** 2).reshape(observed.values.shape)
        guess = approximate_log_odds(observed.values, observed.support) + shifts
        trial = self._likelihood(observed).plan(guess, _TYPICAL_BITS, covariance=self.newton)[0]
        step = self._step_cost(trial)
        Cost(_STEPS_PER_FIT * step.seconds, step.bytes).require(self.context.max_seconds, "the fit", SHRINK)

    def try_odds(self, observed: Observed, log_odds: Array, bits: int, covariance: bool) -> Trial:
        """The trial's log odds are 0 on the forest."""
        trial = self._likelihood(observed).at(log_odds, bits, covariance=covariance)
        return replace(trial, log_odds=observed.forest.cycle_sums(trial.log_odds))

    def _likelihood(self, observed: Observed) -> Likelihood:
        return Likelihood(observed, observed.support, self.context)

    def _step_cost(self, trial: Cost) -> Cost:
        """Without covariances, two trials do the work of one Newton step."""
        return Cost(trial.seconds * (1 if self.newton else 2), trial.bytes)

    @one_blas_thread()
    def solve(self, observed: Observed, offset: Array | float = 0.0, tolerance: float = _TOLERANCE) -> Solution:
        """`offset` is a guess at the error of `approximate_log_odds`."""
        start = observed.forest.cycle_sums(approximate_log_odds(observed.values, observed.support) + offset)
        trial, log_odds = self._iterate(observed, start, tolerance)
        # log Z is quadratic over the last step, along which the score falls from u - E[U] to 0.
        rise = (trial.residuals * (log_odds - trial.log_odds)).sum() / 2
        with gmpy2.context(precision=LOG_PRECISION):
            log_kernel = trial.log_kernel() + float(rise)
        information = None if trial.moments.cov is None else free_information(trial)
        return Solution(log_odds, log_kernel, information, self._step_cost(trial.cost))

    def _iterate(self, observed: Observed, guess: Array, tolerance: float) -> tuple[Trial, Array]:
        """The last trial, and the log odds one step on from it. A step that does harm is halved."""
        newton, rate = self.newton, _approximation_error(observed)
        base, last, error, done = np.zeros(guess.shape), math.inf, rate, 0.0
        with progress_bar(self.context.progress, 1.0, "fit") as advance:
            for _ in range(_MAX_TRIALS):
                enough = math.sqrt(tolerance) if newton else tolerance  # a residual from which one step finishes
                trial = self.try_odds(observed, guess, self._bits(max(error, enough)), newton)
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
        return ALL_BITS if self.has_few_lines else _GUARD_BITS + math.ceil(-math.log2(min(error, 0.1)))


def free_information(trial: Trial) -> Array:
    """The covariance of the free cells."""
    assert trial.moments.cov is not None
    free = trial.observed.forest.free
    return trial.moments.cov[free][:, free]


def _fullest_part(observed: Observed) -> Observed:
    """The rows and columns with the fewest empty cells, rounded up to counts."""
    rows = np.argsort(-observed.support.sum(axis=1), kind="stable")[:_SAMPLED_LINES]
    cols = np.argsort(-observed.support[rows].sum(axis=0), kind="stable")[:_SAMPLED_LINES]
    cells = np.ceil(observed.values[np.ix_(rows, cols)]).astype(np.int64).astype(object)
    return Observed(cells, tuple(cells.sum(axis=1)), tuple(cells.sum(axis=0)))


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
