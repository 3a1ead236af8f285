"""P(T > t) + P(T = t) / 2 is the integral over omega > 0 of Re[M(s) exp(-s t) / s] / pi, with s = c + i omega.

A smooth window cuts the integral off. If T is a whole number, 1 / (1 - exp(-s)) - 1/2 stands for 1 / s, and the
integral ends at pi.
"""

import math
from dataclasses import dataclass

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.runtime.arithmetic import one_blas_thread
from hgm.runtime.context import Context
from hgm.runtime.progress import progress_bar
from hgm.significance.inversion.samples import Samples
from hgm.significance.inversion.spectrum import Spectrum
from hgm.significance.inversion.transform import TooFine
from hgm.significance.terms import Event, Tail
from hgm.significance.tilt import Tilt, find_tilt

_FIRST_BAND = 10  # over the standard deviation of T
_GROWTH = 1.3
_NARROWER = 0.9, 0.8  # the windows whose results are compared with the full one's
_HALF_OPEN = 0.55  # the share of the band at which the window is 1/2
_TIE_SAFETY = 1.0
_SAFETY = 1.5  # on the estimate of the graininess
_FINEST = 1e-13


@dataclass(frozen=True)
class Effort:
    """Stop at the error `goal`, or at `enough` once the work passes `quick` seconds, and never go past `most`."""

    goal: float
    enough: float
    quick: float
    most: float


def tail(event: Event, effort: Effort, context: Context) -> Tail | None:
    """None if the grid of angles is too large for even a rough result."""
    with one_blas_thread(), progress_bar(context.progress, effort.most, "inversion") as advance:
        saddle = find_tilt(event)
        origin = math.ceil(event.threshold - event.tolerance) if event.is_whole else event.threshold
        spectrum = Spectrum(saddle.parts, saddle.deviation, event.is_whole)
        tilt, share = _cheapest_tilt(event, saddle, -math.log(effort.goal))
        best, spent = None, 0.0
        try:
            while True:
                samples = Samples(event, tilt, origin, max(effort.goal * share / 3, _FINEST), effort.most)
                count = math.ceil(_FIRST_BAND / tilt.deviation / samples.spacing)
                while True:
                    count = min(count, int(samples.period) // 2) if event.is_whole else count
                    is_enough = best is not None and best.relative_error <= effort.enough
                    if not samples.extend(
                        count, (effort.quick if is_enough else effort.most) - spent, context, advance
                    ):
                        return best
                    best, value, is_limited = _estimate(event, saddle, spectrum, samples, origin)
                    if best.relative_error <= effort.goal:
                        return best
                    if is_limited:
                        break
                    count = math.ceil(_GROWTH * count)
                if samples.accuracy <= _FINEST or value > share / 2:
                    return best
                share, spent = max(value / 2, share / 1e4), spent + samples.seconds
        except TooFine:
            return best


def _cheapest_tilt(event: Event, saddle: Tilt, depth: float) -> tuple[Tilt, float]:
    """A tilt, and the share of M(c) exp(-c t) that the tail should have there.

    Under the saddle point that share is smaller and needs more digits, but the cells are narrower. The angles of each
    line grow as the variance times digits^(3/2), and the frequencies as the period.
    """
    axes = max(min(cells.mean.shape) for cells in saddle.parts)
    log_tail = saddle.log_bound(event) - math.log1p(2.5 * saddle.c * saddle.deviation)

    def log_cost(tilt: Tilt) -> float:
        loss = tilt.log_bound(event) - log_tail
        variance = sum(float(cells.variance.sum()) for cells in tilt.parts) + 1
        period = max(min((depth - log_tail) / tilt.c, 40 * saddle.deviation), 12 * tilt.deviation)
        is_affordable = tilt is saddle or depth + loss < -math.log(_FINEST) - 3
        return axes * math.log(variance * max(depth + loss, 1) ** 1.5) + math.log(period) if is_affordable else math.inf

    lower = {max(saddle.c - steps / saddle.deviation, saddle.c / 2) for steps in (1, 2, 4, 8)}
    tilt = min([saddle, *map(saddle.at, sorted(lower))], key=log_cost)
    return tilt, math.exp(min(log_tail - tilt.log_bound(event), 0.0))


def _estimate(
    event: Event, saddle: Tilt, spectrum: Spectrum, samples: Samples, origin: float
) -> tuple[Tail, float, bool]:
    """The tail, its share of M(c) exp(-c t), and whether more frequencies would be of no use."""
    s, log_scale = samples.tilt.c + 1j * samples.frequencies, samples.log_scale
    least = math.exp(min(event.log_least - log_scale, 0.0))  # the observed tables' share
    is_complete = event.is_whole and 2 * len(s) == samples.period
    scale = math.exp(saddle.log_bound(event) - samples.tilt.log_bound(event))  # of the spectrum's shares

    def integral(kernel: Array | float, band: float = 1.0) -> float:
        window = 1.0 if is_complete else _window(np.arange(0.5, len(s)) / (band * len(s)))
        return float(((samples.values * kernel).real * window).sum() * samples.spacing / math.pi)

    kernel = -1 / np.expm1(-s) if event.is_whole else 1 / s
    value = integral(kernel)
    blur = max(abs(integral(kernel, band) - value) for band in _NARROWER)
    fixed = samples.accuracy + abs(value) * 1e-15 * abs(saddle.c * event.threshold)
    if event.is_whole:
        ties = max(integral(1.0), 0.0) * (origin < event.threshold + event.tolerance)
    else:
        ties = max(spectrum.atom * scale, least)
        value, fixed = value + ties / 2, fixed + _TIE_SAFETY * ties
    if not is_complete:
        density = max(0.6 / saddle.deviation, saddle.c * value / scale)
        start = _HALF_OPEN * len(s) * samples.spacing
        energy = spectrum.energy(start)
        blur = math.hypot(blur, _SAFETY * scale * math.sqrt(density * energy / math.pi))
    error, smallest = math.hypot(blur, fixed), max(least, 1e-300)
    mid = max(value - ties / 2, smallest / 2)
    log_p, log_mid = (log_scale + math.log(share) for share in (max(value, smallest), mid))
    return Tail(log_p, log_mid, error / max(value - 2 * error, smallest), "inversion"), value, blur < fixed / 2


def _window(shares: Array) -> Array:
    return np.array([math.erfc(8 * (share - _HALF_OPEN)) / 2 for share in shares.tolist()])
