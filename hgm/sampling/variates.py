"""Binomial and hypergeometric draws that stay right for counts up to 1e15."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from hgm.problem.moments import Array

# numpy's hypergeometric stops here. Its binomial goes on, with a relative error of 1e-16 times the count.
_NUMPY_LIMIT = 10**9
_SERIES_FROM = 256  # two terms of Stirling's series are then right to 1e-15
_STIRLING_REMAINDERS = np.array([0.0] + [math.lgamma(k + 1) - k * math.log(k) + k for k in range(1, _SERIES_FROM)])


def slowdown(count: int) -> float:
    """The cost of a draw among `count` items, relative to one that numpy can make."""
    return 1.0 if count < _NUMPY_LIMIT else 5.0


def log_poisson(count: Array, mean: Array) -> Array:
    """log(mean^count exp(-mean) / count!), with an error near 1e-16 |count - mean|; -inf for a negative count."""
    remainder = _STIRLING_REMAINDERS.take(count, mode="clip")  # log k! - k log k + k
    k = np.asarray(count, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if k.max(initial=0) >= _SERIES_FROM:
            series = 0.5 * np.log(2 * np.pi * k) + (1 - 1 / (30 * k * k)) / (12 * k)
            remainder = np.where(k < _SERIES_FROM, remainder, series)
        excess = k - mean
        inside = excess - k * np.log1p(excess / mean) - remainder
    return np.where(k > 0, inside, np.where(k == 0, -mean, -np.inf))


def log_binomial_weight(count: Array, trials: Array, chance: Array) -> Array:
    """The log of the binomial chance of `count`, plus log_poisson(trials, trials)."""
    mean = trials * chance
    log_weight: Array = log_poisson(count, mean) + log_poisson(trials - count, trials - mean)
    return log_weight


def binomial(trials: Array, chance: Array, rng: Generator) -> Array:
    """Successes in `trials`. Keep `chance` at most 1/2, since 1 - chance is taken by subtraction."""
    if trials.max(initial=0) < _NUMPY_LIMIT:
        return rng.binomial(trials, chance)
    mean = trials * chance
    return _ratio_of_uniforms([(0 * trials, mean)], [(trials, trials - mean)], mean, mean * (1 - chance), rng)


def hypergeometric(good: Array, bad: Array, sample: Array, rng: Generator) -> Array:
    """The good items in a sample without replacement."""
    total = good + bad
    if total.max(initial=0) < _NUMPY_LIMIT:
        return rng.hypergeometric(good, bad, sample)
    # Draw the smallest cell of the 2x2 table: only its mean is known to well within one count.
    row, col = np.minimum(good, bad), np.minimum(sample, total - sample)
    share = col / np.maximum(total, 1)
    mean, other = row * share, total - row
    rising = [(0 * row, mean), (other - col, other * (1 - share))]
    falling = [(row, row * (1 - share)), (col, other * share)]
    count = _ratio_of_uniforms(rising, falling, mean, mean * (1 - share) * other / np.maximum(total - 1, 1), rng)
    count = np.where(col == sample, count, row - count)
    return np.where(row == good, count, sample - count)


def _ratio_of_uniforms(
    rising: Sequence[tuple[Array, Array]],
    falling: Sequence[tuple[Array, Array]],
    mean: Array,
    variance: Array,
    rng: Generator,
) -> Array:
    """Draw k with a chance proportional to the product of Poisson(start ± k; rate) over the cells (start, rate).

    The hat is Stadlober's (1989), which covers every binomial and hypergeometric law.
    """
    starts, rates = (np.reshape(part, (-1, mean.size)) for part in zip(*rising, *falling))
    signs = np.repeat([1, -1], [len(rising), len(falling)])[:, None]

    def log_weight(k: Array, which: Array) -> Array:
        weight: Array = log_poisson(starts[:, which] + signs * k, rates[:, which]).sum(axis=0)
        return weight

    centre = mean.ravel() + 0.5
    width = 2 * np.sqrt(2 / math.e * (variance.ravel() + 0.5)) + 3 - 2 * math.sqrt(3 / math.e)
    pending, draws = np.arange(mean.size), mean.ravel().astype(np.int64)
    peak = np.maximum(log_weight(draws, pending), log_weight(draws + 1, pending))  # the mode is next to the mean
    while len(pending):
        u, v = 1 - rng.random((2, len(pending)))
        whole, part = np.divmod(centre[pending], 1)  # apart, so that the offset keeps its fractional bits
        offset = np.floor(part + width[pending] * (v - 0.5) / u).clip(-(2.0**52), 2.0**52)
        draws[pending] = k = (whole + offset).astype(np.int64)
        pending = pending[2 * np.log(u) > log_weight(k, pending) - peak[pending]]
    return draws.reshape(mean.shape)
