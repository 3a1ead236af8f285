"""Exponential tilting, which makes the tail of T typical.

A table is a set of independent cells, given its margins. With weights w(x) exp(c g(x)) on the cells, where g is the
cell's term of T, the table has the probabilities P(u) exp(c T(u)) / M(c). A factor exp((a_i + b_j) x) changes nothing
once the margins are given, so a and b are chosen to make them right on average. The saddle point c then centres T on t.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.significance.terms import Event, Terms

POINTS = 192  # in the window of a cell; a wider cell is sampled at every few counts
_DEPTH = 36.0  # a window leaves out the weights under exp(-_DEPTH) times the largest
_DECREMENT = 1e-4  # the squared miss of the margins, in standard deviations
_MAX_STEPS = 200
_FLAT = 0.02  # the search for c ends when its objective, a logarithm, varies by less than this
_GOLDEN = (3 - math.sqrt(5)) / 2


@dataclass(frozen=True)
class Window:
    """Evenly spaced counts for each cell, of shape (points, m, n), with their log weights and terms.

    Past a cell's last count the log weight is -inf.
    """

    counts: Array
    step: Array
    log_weights: Array
    terms: Array

    @classmethod
    def between(cls, table: Terms, low: Array, high: Array, points: int) -> "Window":
        step = (high - low) // points + 1
        counts = low + step * np.arange(((high - low) // step).max() + 1)[:, None, None]
        inside = np.minimum(counts, high)
        log_weights = np.where(counts > high, -np.inf, table.log_weight(inside))
        return cls(counts, step, log_weights, (table.softened or table.statistic)(inside))


class Cells:
    """The independent, tilted cells of one table.

    Attributes
    ----------
    lines : array
        a and then b.
    probabilities : array
        Of each count of `window`. Where the step is above 1, a count stands for that many.
    log_scale : float
        P(u) exp(c T(u)) is exp(log_scale) times the probability that the independent cells are u.
    """

    def __init__(self, table: Terms, c: float, lines: Array, whole: Window, points: int = POINTS) -> None:
        self.table, self.c, self.lines, self.whole = table, c, lines, whole
        self._centre = np.rint(table.mean).astype(np.int64)  # counts are measured from here, so nothing large cancels
        self.window = whole
        logs = self._tilted_logs()
        while (self.window.step > 1).any() and (window := self._narrower(logs, points)):
            self.window = window
            logs = self._tilted_logs()
        peaks = logs.max(axis=0)
        weights = np.exp(logs - peaks)
        sums = weights.sum(axis=0)
        self.probabilities: Array = weights / sums
        self._missing = np.concatenate([table.row_sums, table.col_sums]) - line_sums(self._centre)
        norms = peaks + np.log(sums * self.window.step)
        self.log_scale = float(table.log_constant + norms.sum() - lines @ self._missing)

    def _tilted_logs(self) -> Array:
        window, m = self.window, len(self._centre)
        slopes = np.add.outer(self.lines[:m], self.lines[m:])
        logs: Array = window.log_weights + self.c * window.terms + slopes * (window.counts - self._centre)
        return logs

    def _narrower(self, logs: Array, points: int) -> Window | None:
        """The window of the weights that matter, unless its steps would be no shorter."""
        matters, step = logs > logs.max(axis=0) - _DEPTH, self.window.step
        first, last = matters.argmax(axis=0), len(logs) - 1 - matters[::-1].argmax(axis=0)
        low = np.maximum(self.window.counts[0] + step * (first - 1), self.table.low)
        high = np.minimum(self.window.counts[0] + step * (last + 1), self.table.high)
        is_finer = (4 * ((high - low) // points + 1) <= 3 * step).any()
        return Window.between(self.table, low, high, points) if is_finer else None

    @cached_property
    def _shift(self) -> Array:
        shift: Array = (self.probabilities * (self.window.counts - self._centre)).sum(axis=0)
        return shift

    @property
    def mean(self) -> Array:
        mean: Array = self._centre + self._shift
        return mean

    @cached_property
    def variance(self) -> Array:
        variance: Array = (self.probabilities * (self.window.counts - self._centre - self._shift) ** 2).sum(axis=0)
        return variance

    @cached_property
    def covariance(self) -> Array:
        """Of the row sums and then the column sums."""
        m, covariance = len(self.variance), np.diag(line_sums(self.variance))
        covariance[:m, m:], covariance[m:, :m] = self.variance, self.variance.T
        return covariance

    def definite_covariance(self, ridge: float) -> Array:
        """With `ridge` added to the variances, and with the line that varies most held fixed: the others imply it."""
        covariance, pivot = self.covariance.copy(), self.covariance.diagonal().argmax()
        covariance[pivot] = covariance[:, pivot] = 0
        np.fill_diagonal(covariance, self.covariance.diagonal() * (1 + 1e-14) + ridge)
        return covariance

    @cached_property
    def cumulant(self) -> float:
        """log M(c), with the normal approximation to the probability of the margins. The ridge keeps that under 1."""
        covariance = 2 * math.pi * self.definite_covariance(1 / (2 * math.pi))
        return self.log_scale - float(np.linalg.slogdet(covariance)[1] - math.log(covariance.diagonal().max())) / 2

    def balanced(self) -> "Cells":
        """With the margins right on average. That minimises `log_scale`, which is convex: Newton's method."""
        cells = self
        for _ in range(_MAX_STEPS):
            miss = cells._missing - line_sums(cells._shift)
            miss[cells.covariance.diagonal().argmax()] = 0
            step = np.linalg.solve(cells.definite_covariance(1e-3), miss)
            gain = step @ miss
            while gain > _DECREMENT:
                trial = Cells(self.table, self.c, cells.lines + step, self.whole)
                if trial.log_scale < cells.log_scale - gain / 10:
                    break
                step, gain = step / 4, gain / 4
            else:
                break
            cells = trial
        return cells

    def at(self, c: float) -> "Cells":
        """The balanced cells of another tilt."""
        return Cells(self.table, c, self.lines, self.whole).balanced()

    def sampled(self, points: int) -> "Cells":
        """The same cells, with up to this many points in each window."""
        return Cells(self.table, self.c, self.lines, self.whole, points)


def line_sums(cells: Array) -> Array:
    return np.concatenate([cells.sum(axis=1), cells.sum(axis=0)])


def untilted(table: Terms) -> Cells:
    lines = np.zeros(sum(table.mean.shape))
    return Cells(table, 0.0, lines, Window.between(table, table.low, table.high, POINTS)).balanced()


@dataclass(frozen=True)
class Tilt:
    """Every part of an event at one tilt, with its number of copies."""

    c: float
    parts: Mapping[Cells, int]

    @cached_property
    def cumulant(self) -> float:
        """Roughly log M(c)."""
        return sum(copies * cells.cumulant for cells, copies in self.parts.items())

    @cached_property
    def deviation(self) -> float:
        """Roughly the standard deviation of T: what is left of it after a regression on the margins."""
        total = 0.0
        for cells, copies in self.parts.items():
            terms = cells.window.terms - (cells.probabilities * cells.window.terms).sum(axis=0)
            weighted = cells.probabilities * terms
            along = line_sums((weighted * (cells.window.counts - cells.mean)).sum(axis=0))
            along[cells.covariance.diagonal().argmax()] = 0
            explained = along @ np.linalg.solve(cells.definite_covariance(1e-9), along)
            total += copies * ((weighted * terms).sum() - explained)
        return math.sqrt(max(total, 1e-6))

    def at(self, c: float) -> "Tilt":
        return Tilt(c, {cells.at(c): copies for cells, copies in self.parts.items()})


def find_tilt(event: Event) -> Tilt:
    """The c > 0 that minimises M(c) exp(-c t) / c, the size of the integrand that gives P(T >= t)."""

    def objective(tilt: Tilt) -> float:
        return tilt.cumulant - tilt.c * (event.threshold - event.tolerance) - math.log(tilt.c)

    start = Tilt(0.0, {untilted(table): copies for table, copies in event.parts.items()})
    return _minimise(objective, start.at(0.25 / start.deviation))


def _minimise(objective: Callable[[Tilt], float], middle: Tilt) -> Tilt:
    """Bracket the least value by doubling and halving c, and close in by golden sections."""
    left, right = middle.at(middle.c / 2), middle.at(middle.c * 2)
    for _ in range(_MAX_STEPS):
        low, least, high = objective(left), objective(middle), objective(right)
        if max(low, high) - least < _FLAT or right.c - left.c < 1e-14 * right.c:
            break
        if low < least:
            left, middle, right = left.at(left.c / 2), left, middle
        elif high < least:
            # At the largest value of T the objective falls for ever, by no more than log c.
            if right.c * right.deviation > 1e3 and least - high < 1:
                break
            left, middle, right = middle, right, right.at(right.c * 2)
        else:
            far = max(left, right, key=lambda tilt: abs(tilt.c - middle.c))
            trial = middle.at(middle.c + _GOLDEN * (far.c - middle.c))
            points = sorted([left, middle, right, trial], key=lambda tilt: tilt.c)
            left, middle, right = points[:3] if objective(points[1]) < objective(points[2]) else points[1:]
    return middle
