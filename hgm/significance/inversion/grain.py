"""Where T is grainy, weighted draws measure what the window blurs.

The integral is the exact mean of a blurred step in T. The sharp step differs from it only close to the threshold, so
the mean of that difference needs far fewer draws than the tail itself. It includes the ties.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from hgm.arithmetic.arrays import Array
from hgm.runtime.arithmetic import one_blas_thread
from hgm.runtime.context import Context
from hgm.runtime.progress import Advance, progress_bar
from hgm.sampling.streams import map_chunks
from hgm.significance.inversion.integral import Integral, Inversion
from hgm.significance.monte_carlo.tuning import tuned_sampler
from hgm.significance.terms import Tail

_POPULATION, _FEWEST_POPULATIONS = 1000, 40
_DRAW_SECONDS = 8e-8  # beside its making
_OVERSAMPLING = 64  # of the blurred step, which is then interpolated


def without_grain(inversion: Inversion, goal: float, seconds: float, rng: Generator, context: Context) -> Tail | None:
    """None where the error is not that of the grain, or where the draws do no better."""
    event, integral = inversion.softened, inversion.best
    if integral is None or any((cells.window.step > 1).any() for cells in inversion.saddle.parts):
        return None
    samples = integral.samples
    offsets, blurred = _blurred_step(integral)

    def sums(_: range, child: Generator, advance: Advance) -> Array:
        """The means of the blurred step, of the sharp one less that, and of the ties; and the largest weight."""
        values, logs = sampler.draws(_POPULATION, child)
        past = values - samples.origin
        weights = np.exp(np.minimum(logs + samples.tilt.c * past - samples.log_scale, 50))
        gap = values - event.threshold
        sharp = np.exp(-samples.tilt.c * np.maximum(past, -event.tolerance)) * (gap >= -event.tolerance)
        is_near = np.abs(past) < samples.period / 2
        soft = np.where(is_near, np.interp(past, offsets, blurred), sharp)
        ties = sharp * (gap <= event.tolerance)
        return np.array([weights @ soft, weights @ (sharp - soft), weights @ ties, (weights * sharp).max()])

    def measured(count: int) -> Array:
        with progress_bar(context.progress, count, "Drawing tables") as advance:
            return np.array(list(map_chunks(sums, count, 1, rng, context.cores, advance)))

    with one_blas_thread():
        sampler = tuned_sampler(event, inversion.saddle, seconds / 4, rng)
        each = _POPULATION * (sampler.table_seconds + _DRAW_SECONDS) + sampler.call_seconds
        if sampler.seconds + _FEWEST_POPULATIONS * each > seconds:
            return None
        means = measured(_FEWEST_POPULATIONS)
        variance = _FEWEST_POPULATIONS * _corrected(integral, means).relative_error ** 2  # of one population
        count = int(min(1.2 * variance / goal**2, (seconds - sampler.seconds) / each))
        if count > _FEWEST_POPULATIONS and variance / count < integral.relative_error**2:
            means = np.vstack([means, measured(count - _FEWEST_POPULATIONS)])
    corrected = _corrected(integral, means)
    return corrected.result() if corrected.relative_error < integral.relative_error else None


def _blurred_step(integral: Integral) -> tuple[Array, Array]:
    """Over one period of T - origin, times exp(-c (T - origin)) like the sharp step."""
    count = 1 << math.ceil(math.log2(_OVERSAMPLING * len(integral.coefficients)))
    places = np.arange(-count // 2, count // 2)
    series = np.fft.ifft(integral.coefficients, count, norm="forward")[places] * np.exp(1j * math.pi * places / count)
    return places * (integral.samples.period / count), series.real


def _corrected(integral: Integral, means: Array) -> Integral:
    soft, difference, ties, _ = means.mean(axis=0).tolist()
    noise, error = means[:, :2].std(axis=0, ddof=1) / math.sqrt(len(means))
    # The draws also estimate the integral itself. Any part of it that they may have missed keeps its graininess.
    missed = (abs(integral.smooth - soft) + noise) / max(abs(integral.smooth), integral.least)
    unseen = min(missed, 1) * min(math.hypot(integral.blur, integral.floor), abs(integral.smooth) + integral.least)
    one_draw = np.median(means[:, 3]) / len(means)  # the next could be the first near the threshold
    blur = math.hypot(error, unseen, one_draw) if missed < 0.5 else math.inf
    return replace(integral, tail=integral.smooth + difference, ties=ties, blur=blur, floor=integral.samples.accuracy)
