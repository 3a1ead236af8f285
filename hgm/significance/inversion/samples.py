"""M(c + i omega) / M(c) at evenly spaced frequencies, computed as far out as they are asked for."""

import math
from collections.abc import Iterator

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.runtime.context import Context
from hgm.runtime.progress import Advance, ignore
from hgm.runtime.tasks import Monitor, run_tasks
from hgm.significance.inversion.many_rows import ManyRows
from hgm.significance.inversion.spectrum import Spectrum
from hgm.significance.inversion.transform import Grid, TooFine
from hgm.significance.inversion.two_rows import TwoRows
from hgm.significance.terms import Event
from hgm.significance.tilt import Tilt

_LOOSEST_CUTOFF = 0.02
_LOW = 0.01  # over the standard deviation of T
_TRUST = 0.3  # a frequency is left out only if its estimated size is this far under the accuracy
_BATCH_ENTRIES = 4e5  # in the arrays of one task
_THREADED_SECONDS = 0.02


class Samples:
    """`values` are at the frequencies (k + 1/2) `spacing`, for T - `origin`. Each is good to about `accuracy`.

    `log_scale` is log E[exp(c (T - origin))]. TooFine is raised if a dozen values would take over `most_seconds`.
    """

    def __init__(self, event: Event, tilt: Tilt, accuracy: float, most_seconds: float, stretch: int = 1) -> None:
        self.origin = math.ceil(event.threshold - event.tolerance) if event.is_whole else event.threshold
        self.tilt, self.accuracy, self._copies = tilt, accuracy, np.array(list(tilt.parts.values()))
        depth = math.log(sum(copies * sum(cells.mean.shape) for cells, copies in tilt.parts.items()) / accuracy)
        self._transforms = [(TwoRows if 2 in cells.mean.shape else ManyRows)(cells, depth) for cells in tilt.parts]
        self._share = accuracy / self._copies.sum()
        self._shift = math.fsum([-self.origin, *(self._copies * [own.mean_term for own in self._transforms])])

        # The phase at a low frequency gives the mean of T, which the tilt knows only roughly.
        low = _LOW / tilt.deviation
        grids = [transform.grid(np.array([0, low]), self._share) for transform in self._transforms]
        self.seconds = sum(grid.seconds for grid in grids)
        if 6 * self.seconds > most_seconds:
            raise TooFine
        at_zero, at_low = np.array([grid.run(ignore) for grid in grids]).T
        self._at_zero, mean = at_zero.real, self.origin + self._shift + np.angle(at_low) @ self._copies / low
        scales = [transform.log_scale for transform in self._transforms] + np.log(self._at_zero)
        self.log_scale = float(scales @ self._copies - tilt.c * self.origin)

        self.period = stretch * _period(event, tilt, -math.log(accuracy), self.log_scale, abs(mean - tilt.mean))
        if event.is_whole:
            self.period = 2 * math.ceil(self.period / 2)
        self.spacing = 2 * math.pi / self.period
        self._spectrum = Spectrum(tilt.parts, tilt.deviation, event.is_whole)
        self.values = np.empty(0, complex)

    @property
    def frequencies(self) -> Array:
        return (np.arange(len(self.values)) + 0.5) * self.spacing

    def extend(self, count: int, most_seconds: float, context: Context, advance: Advance) -> bool:
        """Go on to `count` frequencies, unless that would bring the work past `most_seconds`."""
        frequencies = (np.arange(len(self.values), count) + 0.5) * self.spacing
        tasks, seconds = [], self._spectrum.seconds * len(frequencies)
        if self.seconds + seconds > most_seconds:
            return False
        for task in self._tasks(frequencies):
            tasks.append(task)
            seconds += task[2].seconds
            if self.seconds + seconds > most_seconds:
                return False

        def run(grid: Grid, monitor: Monitor) -> Array:
            return grid.run(monitor.advance)

        values, grids = np.zeros((len(self._transforms), len(frequencies)), complex), [grid for *_, grid in tasks]
        workers = context.cores if seconds > _THREADED_SECONDS else 1
        results = run_tasks(run, grids, workers, advance, sizes=[grid.seconds for grid in grids])
        for (part, places, _), result in zip(tasks, results):
            values[part, places] = result
        ratios = (values / self._at_zero[:, None]) ** self._copies[:, None]
        self.values = np.append(self.values, ratios.prod(axis=0) * np.exp(1j * frequencies * self._shift))
        self.seconds += seconds
        return True

    def _tasks(self, frequencies: Array) -> Iterator[tuple[int, Array, Grid]]:
        """A part, some places among the frequencies, and their grid. A small value needs few digits of its own."""
        sizes = self._spectrum(frequencies) / np.maximum(self.tilt.deviation * np.hypot(self.tilt.c, frequencies), 1)
        places = np.flatnonzero(sizes > _TRUST * self.accuracy)
        for part, transform in enumerate(self._transforms):
            start, count = 0, 4
            while start < len(places):
                batch = places[start : start + count]
                grid = transform.grid(frequencies[batch], min(self._share / sizes[batch].max(), _LOOSEST_CUTOFF))
                yield part, batch, grid
                start, count = start + count, int(np.clip(_BATCH_ENTRIES / grid.entries, 1, 4 * count))


def _period(event: Event, tilt: Tilt, depth: float, log_scale: float, miss: float) -> float:
    """Evenly spaced frequencies confuse values of T that differ by the period. Chernoff's bound makes those rare.

    The bound at other tilts is approximate, and is moved out by twice the `miss` of this tilt's mean.
    """

    def distance(c: float) -> float:
        cumulant = sum(copies * cells.moved(c).cumulant for cells, copies in tilt.parts.items())
        return (cumulant - tilt.cumulant - (c - tilt.c) * event.threshold + depth + 2) / abs(c - tilt.c) + 2 * miss

    width = 1 / tilt.deviation
    below = (depth + 2 - log_scale) / tilt.c
    if tilt.c > 5 * width:
        below = min(below, distance(tilt.c - 5 * width))
    return max(below, min(distance(tilt.c + share * width) for share in (0.3, 0.8, 2, 5)), 4 * tilt.deviation)
