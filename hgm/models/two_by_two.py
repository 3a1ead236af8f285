"""The estimate and the exact interval of a 2x2 table of counts, from the distribution of its one free cell.

The tables with the margins of [[a, b], [c, d]] are [[a + k, b - k], [c - k, d + k]], with weights
psi^k / ((a + k)! (b - k)! (c - k)! (d + k)!) at odds ratio psi.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.models.roots import find_root

Counts = tuple[int, int, int, int]  # a, b, c, d

_TOLERANCE = 1e-9  # of Newton's last step in log psi, which leaves an error near its square
_NEGLIGIBLE = 45.0  # a weight under exp(-45) times the largest does not show in a double
_SMOOTH_DEVIATION = 300.0  # from here on, a sum's Euler-Maclaurin remainder moves log psi by under 1e-12
_GAUSS_POINTS = 16  # on each panel, two standard deviations wide


def estimate(counts: Counts) -> tuple[float, float]:
    """The log psi at which E[k] = 0, and the log-likelihood there. All four counts are positive."""
    centre, lower, upper = _tail_terms(counts, 0.0)
    terms = _Terms(*map(np.concatenate, zip(lower.arrays, upper.arrays)))

    def newton_step(tilt: float) -> float:
        _, mean, variance = terms.moments(tilt)
        return -mean / variance

    tilt = find_root(newton_step, 0.0, _TOLERANCE)
    return centre + tilt, -terms.moments(tilt)[0]


def lower_limit(counts: Counts, tail: float, rest: float) -> float:
    """The log psi at which P(k >= 0) = tail and P(k < 0) = rest. Their sum is 1, and a and d are positive."""
    goal = math.log(tail) - math.log(rest)
    centre, lower, upper = _tail_terms(counts, abs(goal))

    def newton_step(tilt: float) -> float:
        (log_lower, mean_lower, _), (log_upper, mean_upper, _) = lower.moments(tilt), upper.moments(tilt)
        return (goal - log_upper + log_lower) / (mean_upper - mean_lower)

    return centre + find_root(newton_step, 0.0, _TOLERANCE * min(1.0, 1e3 / _deviation(counts)))


@dataclass(frozen=True)
class _Terms:
    """The sum of factor * exp(log_weight + tilt * k), in which the observed table has weight 1."""

    k: Array
    log_weights: Array
    factors: Array

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.k, self.log_weights, self.factors

    def moments(self, tilt: float) -> tuple[float, float, float]:
        """The log of the sum, and the mean and variance of k."""
        logs = self.log_weights + tilt * self.k
        peak = logs.max()
        weights = self.factors * np.exp(logs - peak)
        total = weights.sum()
        mean = weights @ self.k / total
        return float(peak + math.log(total)), float(mean), float(weights @ (self.k - mean) ** 2 / total)


def _deviation(counts: Counts) -> float:
    """The standard deviation of k in the normal approximation."""
    return math.sqrt(1 / sum(1 / (count + 0.5) for count in counts))


def _tail_terms(counts: Counts, depth: float) -> tuple[float, _Terms, _Terms]:
    """A central log psi, and the terms for k < 0 and k >= 0 there. They serve for tails down to exp(-depth)."""
    a, b, c, d = (count + 0.5 for count in counts)
    centre, deviation = a * d / (b * c), _deviation(counts)
    # At the limit the mean of k is about sqrt(2 depth) standard deviations from 0, and the weights become negligible
    # sqrt(2 _NEGLIGIBLE) further on. The square allows for small counts, whose tails are Poisson and not normal.
    reach = math.sqrt(2 * depth) + math.sqrt(2 * _NEGLIGIBLE)
    radius = reach * deviation + reach**2 / 2
    if deviation < _SMOOTH_DEVIATION:
        return math.log(centre), *_summed(counts, centre, math.ceil(radius))
    return math.log(centre), *_integrated(counts, deviation, radius)


def _summed(counts: Counts, centre: float, radius: int) -> tuple[_Terms, _Terms]:
    """One term for each k within `radius` of 0, from the ratios of neighbouring weights."""
    a, b, c, d = counts
    down = min(a, d, radius)
    k = np.arange(-down, min(b, c, radius) + 1, dtype=float)
    log_ratios = np.log(centre * (b + 1 - k[1:]) * (c + 1 - k[1:]) / ((a + k[1:]) * (d + k[1:])))
    lower, upper = -np.cumsum(log_ratios[:down][::-1])[::-1], np.cumsum(np.append(0.0, log_ratios[down:]))
    return _Terms(k[:down], lower, np.ones(len(lower))), _Terms(k[down:], upper, np.ones(len(upper)))


def _integrated(counts: Counts, deviation: float, radius: float) -> tuple[_Terms, _Terms]:
    """Euler-Maclaurin: the sum of f over k >= 0 is its integral from -1/2, plus (f(0) - f(-1)) / 24."""
    nodes, weights = _gauss_rule()
    panels = math.ceil(radius / (2 * deviation))
    distances = np.append((2 * np.arange(panels)[:, None] + 1 + nodes) * deviation, [0.5, -0.5])
    factors = np.append(np.tile(weights * deviation, panels), [1 / 24, -1 / 24])

    def side(k: Array) -> _Terms:
        # Stirling, with x = n + 1/2: log (n + k)! - log n! - k log x = (x + k) log(1 + k/x) - k + k / (24 x (x + k)).
        x = np.array(counts, dtype=float)[:, None] + 0.5
        moves = np.outer([1, -1, -1, 1], k)
        logs = (x + moves) * np.log1p(moves / x) - moves + moves / (24 * x * (x + moves))
        return _Terms(k, -logs.sum(axis=0), factors)

    return side(-0.5 - distances), side(-0.5 + distances)


@cache
def _gauss_rule() -> tuple[Array, Array]:
    return np.polynomial.legendre.leggauss(_GAUSS_POINTS)
