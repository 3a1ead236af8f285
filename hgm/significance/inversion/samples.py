"""M(c + i omega) / M(c) at evenly spaced frequencies, computed as far out as they are asked for."""

import math
from collections.abc import Iterator

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.runtime.context import Context
from hgm.runtime.progress import Advance
from hgm.runtime.tasks import Monitor, run_tasks
from hgm.significance.inversion.many_rows import ManyRows
from hgm.significance.inversion.spectrum import Spectrum
from hgm.significance.inversion.transform import Grid
from hgm.significance.inversion.two_rows import TwoRows
from hgm.significance.terms import Event
from hgm.significance.tilt import Tilt

_LOOSEST_CUTOFF = 0.02
_TRUST = 0.3  # a frequency is left out only if its estimated size is this far under the accuracy
_BATCH_ENTRIES = 4e5  # in the arrays of one task
_THREADED_SECONDS = 0.02


class Samples:
    """`values` are at the frequencies (k + 1/2) `spacing`, for T - `origin`. Each is good to about `accuracy`."""

    def __init__(self, event: Event, tilt: Tilt, accuracy: float, stretch: int = 1) -> None:
        self.origin = math.ceil(event.threshold - event.tolerance) if event.is_whole else event.threshold
        self.tilt, self.accuracy, self._copies = tilt, accuracy, list(tilt.parts.values())
        depth = math.log(sum(copies * sum(cells.mean.shape) for cells, copies in tilt.parts.items()) / accuracy)
        self._transforms = [(TwoRows if 2 in cells.mean.shape else ManyRows)(cells, depth) for cells in tilt.parts]
        self.period = stretch * _period(event, tilt, -math.log(accuracy))
        if event.is_whole:
            self.period = 2 * math.ceil(self.period / 2)
        self.spacing = 2 * math.pi / self.period
        self._spectrum = Spectrum(tilt.parts, tilt.deviation, event.is_whole)
        self._shift = math.fsum([-self.origin, *(n * own.mean_term for n, own in zip(self._copies, self._transforms))])
        self._at_zero = np.empty(0)
        self.values = np.empty(0, complex)
        self.seconds = 0.0

    @property
    def frequencies(self) -> Array:
        return (np.arange(len(self.values)) + 0.5) * self.spacing

    @property
    def log_scale(self) -> float:
        """log E[exp(c (T - origin))]."""
        scales = [transform.log_scale for transform in self._transforms] + np.log(self._at_zero)
        return float(scales @ self._copies - self.tilt.c * self.origin)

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

        def run(task: tuple[int, Array, Grid], monitor: Monitor) -> Array:
            return task[2].run(monitor.advance)

        values = np.zeros((len(self._transforms), len(frequencies) + 1), complex)  # the last is at frequency 0
        workers, sizes = context.cores if seconds > _THREADED_SECONDS else 1, [grid.seconds for *_, grid in tasks]
        for (part, places, _), result in zip(tasks, run_tasks(run, tasks, workers, advance, sizes=sizes)):
            values[part, places] = result
        if not len(self._at_zero):
            self._at_zero = values[:, -1].real
        ratios = (values[:, :-1] / self._at_zero[:, None]) ** np.array(self._copies)[:, None]
        self.values = np.append(self.values, ratios.prod(axis=0) * np.exp(1j * frequencies * self._shift))
        self.seconds += seconds
        return True

    def _tasks(self, frequencies: Array) -> Iterator[tuple[int, Array, Grid]]:
        """A part, some places among the frequencies, and their grid. A small value needs few digits of its own."""
        sizes = self._spectrum(frequencies) / np.maximum(self.tilt.deviation * np.hypot(self.tilt.c, frequencies), 1)
        places = np.flatnonzero(sizes > _TRUST * self.accuracy)
        share = self.accuracy / sum(self._copies)
        for part, transform in enumerate(self._transforms):
            if not len(self._at_zero):
                yield part, np.array([-1]), transform.grid(np.zeros(1), share)
            start, count = 0, 4
            while start < len(places):
                batch = places[start : start + count]
                grid = transform.grid(frequencies[batch], min(share / sizes[batch].max(), _LOOSEST_CUTOFF))
                yield part, batch, grid
                start, count = start + count, int(np.clip(_BATCH_ENTRIES / grid.entries, 1, 4 * count))


def _period(event: Event, tilt: Tilt, depth: float) -> float:
    """Evenly spaced frequencies confuse values of T that differ by the period. Chernoff's bound makes those rare."""

    def distance(c: float) -> float:
        cumulant = tilt.at(c).cumulant if c else 0.0
        return (cumulant - tilt.cumulant - (c - tilt.c) * event.threshold + depth + 2) / abs(c - tilt.c)

    width = 1 / tilt.deviation
    below = min(map(distance, {0.0, max(tilt.c - 5 * width, 0.0)}))
    return max(below, min(distance(tilt.c + share * width) for share in (0.3, 0.8, 2, 5)), 4 * tilt.deviation)
