"""E[exp(i omega T); the margins are right] for the tilted cells of one table.

Each margin is picked out by a mean over equally spaced angles. Given the rows' angles the columns are apart, and each
column's factor is one matrix product. The last row needs no angle, since the other margins imply it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.runtime.limits import capped_exp
from hgm.significance.inversion.waves import Waves
from hgm.significance.terms import Terms
from hgm.significance.tilt import Cells, line_sums

_SLOPES = np.array([0.05, 0.25, 0.7, 1.5, 2.5, 4, 6])  # tried in Chernoff's bound, per standard deviation
_BLOCK = 2**15  # points of the grid at a time, so that they stay in the cache
_MOST_ANGLES = 4096  # for one line
# Seconds for a complex product within a matrix product, for one elsewhere, for an exponential, and for a cell's calls.
_RATES = np.array([1.2e-10, 2e-9, 3e-8, 6e-5])


class TooFine(Exception):
    """The cells would need too many points or angles."""


@dataclass(frozen=True)
class Grid:
    """The angles that matter at some frequencies, for each row but the last and for each column."""

    waves: Waves
    frequencies: Array
    rows: list[Array]
    cols: list[Array]

    @property
    def entries(self) -> float:
        """In the factors of all columns, for each frequency."""
        points, across = math.prod(map(len, self.rows)), sum(map(len, self.rows))
        return float((points ** (2 / 3 if len(self.rows) > 2 else 0) + across) * sum(map(len, self.cols)))

    @property
    def seconds(self) -> float:
        (m, n, length), count = self.waves.offsets.shape, len(self.frequencies)
        points, across, down = math.prod(map(len, self.rows)), sum(map(len, self.rows)) + 1, sum(map(len, self.cols))
        products = count * down * (points + length * across)
        others = count * n * (points + length * across) + count * down * (across + 2 * math.sqrt(points))
        return float(
            _RATES @ np.array([products, others, length * (m * n * count + n * across + m * down), m * n], float)
        )


def least_seconds(table: Terms) -> float:
    """For a dozen frequencies, with as few angles as the margins could need."""
    log_points = min(_log_points(np.minimum(sums + 3, 12)) for sums in (table.row_sums, table.col_sums))
    return float(12 * max(table.mean.shape) * _RATES[1] * capped_exp(log_points))


class Transform:
    """The wrong margins that the angles let through have a total share of about exp(-depth) for each line."""

    def __init__(self, cells: Cells, depth: float) -> None:
        self._cells, m = cells, len(cells.mean)
        periods = _periods(Waves.of_cells(cells), depth)
        self._is_turned = _log_points(periods[m:]) < _log_points(periods[:m])
        sums, lines = np.append(cells.table.row_sums, cells.table.col_sums), np.arange(len(periods))
        rows, cols = (lines[m:], lines[:m]) if self._is_turned else (lines[:m], lines[m:])
        self._order = np.argsort(periods[rows], kind="stable")
        lines = np.append(rows[self._order], cols)
        self._sums, self._periods, self._finer = sums[lines], periods[lines], [self._waves(cells)]
        self.mean_term = float(self._finer[0].mean_term.sum())

    def _waves(self, cells: Cells) -> Waves:
        return Waves(*(array[self._order] for array in vars(Waves.of_cells(cells, self._is_turned)).values()))

    def grid(self, frequencies: Array, cutoff: float) -> Grid:
        """Leave out the angles at which the integrand is under `cutoff` times its peak."""
        waves, sizes = self._resolved(frequencies, cutoff)
        m, n = waves.step.shape
        angles = self._candidates(waves.step)

        def size(i: int, j: int, row_angles: Array) -> Array:
            turns = _wrapped(np.add.outer(row_angles, angles[m + j])) * (waves.step[i, j] / (2 * math.pi))
            return np.asarray(
                sizes[i, j, np.rint(turns * waves.angles).astype(int) % waves.angles] * (abs(turns) <= 0.5)
            )

        def kept(angles: Array, logs: Array) -> Array:
            return np.asarray(angles[logs >= logs.max() + math.log(cutoff)])

        last = [size(m - 1, j, angles[m - 1]) for j in range(n)]
        col_logs = [_log(sizes[0]) for sizes in last]
        for i in range(m - 1):
            own = [size(i, j, angles[i]) for j in range(n)]
            logs = sum(_log((a * b).max(axis=1)) for a, b in zip(own, last))
            matters = logs >= np.max(logs) + math.log(cutoff)
            angles[i] = angles[i][matters]
            col_logs = [logs + _log(sizes[matters].max(axis=0)) for logs, sizes in zip(col_logs, own)]
        return Grid(waves, frequencies, angles[: m - 1], list(map(kept, angles[m:], col_logs)))

    def _resolved(self, frequencies: Array, cutoff: float) -> tuple[Waves, Array]:
        """Counts close enough to follow these frequencies, and each cell's greatest relative size at each angle."""
        while True:
            waves = self._finer[-1]
            sizes = waves.sizes(frequencies)
            sizes = (sizes / sizes.max(axis=-1, keepdims=True)).max(axis=0)
            if (sizes[waves.step > 1, waves.angles // 2] < max(10 * cutoff, 1e-5)).all():
                return waves, sizes
            if waves.offsets.shape[-1] > _MOST_ANGLES:
                raise TooFine
            self._finer.append(self._waves(self._cells.sampled(len(self._cells.probabilities) << len(self._finer))))

    def _candidates(self, step: Array) -> list[Array]:
        """A cell that is sampled at every few counts is negligible unless its two angles add up to under pi / step."""
        m = len(step)
        reach = np.full(len(self._periods), math.pi)
        for _ in range(3):
            reach[m - 1] = 0
            reach[m:] = np.minimum(reach[m:], (math.pi / step + reach[:m, None]).min(axis=0))
            reach[:m] = np.minimum(reach[:m], (math.pi / step + reach[m:]).min(axis=1))
        counts = np.minimum(2 * np.floor(reach * self._periods / (2 * math.pi)) + 1, self._periods)
        counts = np.where(reach < math.pi, counts, self._periods).astype(np.int64)
        if counts.max() > _MOST_ANGLES:
            raise TooFine
        return [2 * math.pi / period * (np.arange(count) - count // 2) for count, period in zip(counts, self._periods)]

    def __call__(self, grid: Grid, advance: Callable[[float], None]) -> Array:
        """T is measured from `mean_term`."""
        waves, count = grid.waves, len(grid.frequencies)
        m = len(waves.step)
        missing = self._sums - line_sums(waves.centre)
        lines = zip([*grid.rows, *grid.cols], np.delete(missing, m - 1), np.delete(self._periods, m - 1))
        picks = [np.exp(-1j * angles * short) / period for angles, short, period in lines]
        half = (m - 1) // 2
        factors = []
        for j, col_angles in enumerate(grid.cols):
            cells = [_cell(waves, i, j, grid.frequencies, angles, col_angles) for i, angles in enumerate(grid.rows)]
            last = _cell(waves, m - 1, j, grid.frequencies, np.zeros(1), col_angles) * picks[m - 1 + j]
            factors.append((reduce(_crossed, cells[:half], last), reduce(_crossed, cells[half:]).swapaxes(1, 2)))
        first_picks, second_picks = _outer(picks[:half]), _outer(picks[half : m - 1])
        values = np.zeros(count, complex)
        height = max(_BLOCK // len(second_picks), 16)
        depth = max(height // len(first_picks), 1)
        for front in range(0, count, depth):
            some = slice(front, front + depth)
            for top in range(0, len(first_picks), height):
                block = slice(top, top + height)
                product = factors[0][0][some, block] @ factors[0][1][some]
                for first, second in factors[1:]:
                    product *= first[some, block] @ second[some]
                values[some] += product @ second_picks @ first_picks[block]
                advance(product.size / (count * len(first_picks) * len(second_picks)))
        shift = float(waves.mean_term.sum()) - self.mean_term
        return np.asarray(values * np.exp(1j * grid.frequencies * shift))


def _cell(waves: Waves, i: int, j: int, frequencies: Array, row_angles: Array, col_angles: Array) -> Array:
    """By frequency, row angle and column angle."""
    own = waves.probabilities[i, j] > 1e-16
    offsets, step = waves.offsets[i, j, own], waves.step[i, j]
    series = waves.probabilities[i, j, own] * np.exp(1j * np.outer(frequencies, waves.terms[i, j, own]))
    rows = series[:, None] * np.exp(1j * np.outer(row_angles, offsets))
    values = rows.reshape(-1, len(offsets)) @ np.exp(1j * np.outer(offsets, col_angles))
    values = values.reshape(len(frequencies), len(row_angles), -1)
    if step > 1:
        values *= abs(_wrapped(np.add.outer(row_angles, col_angles))) * step <= math.pi
    return np.asarray(values)


def _crossed(first: Array, second: Array) -> Array:
    """One axis for each pair of row angles."""
    return np.asarray(first[:, :, None] * second[:, None]).reshape(len(first), -1, first.shape[2])


def _outer(vectors: Sequence[Array]) -> Array:
    return reduce(np.kron, vectors, np.ones(1))


def _wrapped(angles: Array) -> Array:
    return np.asarray(angles - 2 * math.pi * np.rint(angles / (2 * math.pi)))


def _log(sizes: Array) -> Array:
    return np.asarray(np.log(sizes + 1e-30))


def _log_points(periods: Array) -> float:
    return float(np.log(np.sort(periods)[:-1]).sum())


def _periods(waves: Waves, depth: float) -> Array:
    """For each line, a distance from its mean that its sum reaches with a probability under exp(-depth)."""
    m, reaches = len(waves.step), []
    logs = np.log(waves.probabilities + 1e-300) - 1e300 * (waves.probabilities == 0)
    deviations = waves.offsets - (waves.probabilities * waves.offsets).sum(axis=-1, keepdims=True)
    spreads = np.sqrt(line_sums(waves.variance) + 0.5)
    for axis, spread in (1, spreads[:m, None, None]), (0, spreads[m:, None]):
        slopes = np.append(_SLOPES, -_SLOPES)[:, None, None, None] / spread
        exponents = logs + slopes * deviations
        peaks = exponents.max(axis=-1)
        cumulants = (peaks + np.log(np.exp(exponents - peaks[..., None]).sum(axis=-1))).sum(axis=axis + 1)
        bounds = (cumulants + depth) / np.abs(slopes).reshape(len(slopes), -1)
        reaches.append(bounds.reshape(2, len(_SLOPES), -1).min(axis=1).max(axis=0))
    return np.asarray(np.ceil(np.concatenate(reaches) + 0.1), dtype=np.int64)
