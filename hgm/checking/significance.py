"""Two-sided p-values that hold for rare events too.

Where a tail is bounded by exp(-d), the root of 2d is close to a standard normal score.
"""

import math


def z_score(gap: float, stderr: float) -> float:
    return gap / stderr if stderr else math.copysign(math.inf, gap) if gap else 0.0


def beyond(gap: float, allowance: float) -> float:
    """The gap, less an allowance that cannot change its sign."""
    return math.copysign(abs(gap) - allowance, gap) if abs(gap) > allowance else 0.0


def normal_p(score: float) -> float:
    return math.erfc(abs(score) / math.sqrt(2))


def student_p(score: float, degrees: int) -> float:
    """Wallace's normal approximation, which errs upwards in the far tail."""
    if degrees < 1:
        return 1.0
    return normal_p(math.sqrt(degrees * math.log1p(score * score / degrees)) * (8 * degrees + 1) / (8 * degrees + 3))


def poisson_p(gap: float, variance: float) -> float:
    """For a sum of independent 0-or-1 variables, as every cell of a table is: Bennett's bound."""
    gap = abs(beyond(gap, 0.5))
    if not gap or not variance:
        return float(not gap)
    return _from_exponent((variance + gap) * math.log1p(gap / variance) - gap)


def gamma_p(gap: float, variance: float, scale: float) -> float:
    """For a sum whose upper tail is a gamma variable's of this scale, and whose lower tail is at most normal."""
    if gap <= 0 or not variance or not scale:
        return normal_p(z_score(gap, math.sqrt(variance)))
    return _from_exponent(gap / scale - variance / scale**2 * math.log1p(gap * scale / variance))


def binomial_exponent(hits: float, trials: float, log_probability: float) -> float:
    """Chernoff's: `hits` or a more extreme number has probability at most exp(-exponent)."""
    misses, miss_probability = trials - hits, -math.expm1(min(log_probability, 0.0))
    exponent = hits * (math.log(hits / trials) - log_probability) if hits else 0.0
    if misses:
        exponent += misses * math.log(misses / trials / miss_probability) if miss_probability else math.inf
    return exponent


def binomial_p(hits: float, trials: float, probability: float) -> float:
    gap = beyond(hits - trials * probability, 0.5)
    if not gap or not probability:
        return float(not gap)
    return _from_exponent(binomial_exponent(hits - math.copysign(0.5, gap), trials, math.log(probability)))


def _from_exponent(exponent: float) -> float:
    return math.erfc(math.sqrt(max(0.0, exponent)))
