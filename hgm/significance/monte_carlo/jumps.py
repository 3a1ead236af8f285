"""Far in the tail of Pearson's statistic, where no one tilt serves.

A cell's term (x - e)^2 / e grows faster than its cost, x log(x / e). So the likeliest way to a large T is a jump of one
cell, with the others as independence would have them. Each cell's jump is then a separate peak of the tail. Near
one, the terms are replaced by tangents with a little curvature, which have a good tilt.
"""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.problem.probabilities import deviance
from hgm.significance.terms import Event, Terms
from hgm.significance.tilt import Tilt, degrees_of_freedom, find_tilt

_APART = 30.0  # peaks are separate once the best is this far above an even spread of T, in the logarithm
_LONG = 10.0  # counts; one tilt copes with shorter jumps, however unlikely
_MINOR = 0.1  # of T; a cell that fills up with less than this does not make a peak of its own
_RIDGE = math.sqrt(0.5)  # of its jump; where two cells are this far, the one's peak gives way to the other's
# Two jumps help each other and have more ways to happen. Under other odds than independence the costs are rough, too.
_SLACK, _SLACK_WITH_ODDS, _MARGIN = 1.15, 1.4, 4.0
_BETWEEN_PEAKS = 3e-3  # the share of the tail that the fences may leave out
_SHALLOW = 100.0  # minus the log of a tail that one tilt can still cover fairly well
_MOST_MOVES, _MOVED_CELLS, _AT_REST = 60, 3000, 0.01  # the last is a squared distance
_SIGNS = np.array([1, -1, -1, 1])[:, None, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Fenced(Terms):
    fence: Array

    @cached_property
    def high(self) -> Array:
        return self.fence


class _Jumps:
    """Each cell's jump, in the table collapsed to 2x2 around it, that adds `need` to T or else fills the cell."""

    def __init__(self, table: Terms, need: float) -> None:
        self.table, self.mean = table, np.maximum(table.mean, 1e-120)
        rows, cols, e = table.row_sums[:, None], table.col_sums, self.mean
        means = np.maximum([e, rows - e, cols - e, rows.sum() - rows - cols + e], 1e-120)
        precision, room = (1 / means).sum(axis=0), np.maximum(table.high - e, 0) * (1 - 1e-9)
        self.size = np.minimum(np.sqrt(need / precision), room)
        self.is_full, self.gain = self.size == room, self.size**2 * precision
        self.is_minor = self.gain < _MINOR * need
        counts = np.maximum(means + _SIGNS * self.size, 1e-120)
        logs = np.log(counts / means)
        self.cost = deviance(counts, means, logs).sum(axis=0)
        self.c = (_SIGNS * logs).sum(axis=0) / (2 * self.size * precision + 1e-120)  # d cost / d gain

    def centre(self, i: int, j: int) -> Array:
        down, across = self.mean[:, j].copy(), self.mean[i].copy()
        for line, own in (down, i), (across, j):
            line[own] = 0
            line /= -line.sum()
            line[own] = 1
        return np.asarray(np.maximum(self.mean + self.size[i, j] * np.outer(down, across), self.mean / 100))

    def progress(self, counts: Array) -> Array:
        """How far each cell is along its jump. One that cannot jump all the way counts as 0."""
        return np.where(self.is_full, 0, (counts - self.mean) / (self.size + 1e-120))

    def near(self, centre: Array, c: float) -> Terms:
        """The tables around this one. Cells that stay behind are fenced off from their own peaks."""
        is_free = self.is_full | (self.progress(centre) > _RIDGE / 2)
        fence = np.where(is_free, self.table.high, np.ceil(self.mean + _RIDGE * self.size).astype(np.int64))
        fenced = _Fenced(**{field.name: getattr(self.table, field.name) for field in fields(Terms)}, fence=fence)
        return replace(fenced, softened=partial(self._tangent, np.maximum(centre, 1e-120), c))

    def _tangent(self, centre: Array, c: float, counts: Array) -> Array:
        """The curvature is the true one, unless the tilt of that would cancel the curvature of the weights."""
        assert self.table.softened
        excess, bend = centre / self.mean - 1, 2 * c * centre / self.mean
        curve = np.minimum(bend, 1 / bend) / c * deviance(counts + 0.0, centre, np.log(np.maximum(counts, 1) / centre))
        tangent = excess * (excess * self.mean + 2 * (counts - centre)) + curve
        return np.where(self.is_minor, self.table.softened(counts), tangent)


class Peaks:
    """One for each cell that can jump far enough, from the highest down. `shares` are their rough parts of the tail."""

    def __init__(self, event: Event, parts: list[_Jumps]) -> None:
        self._event, self._parts, self._unrest = event, parts, 0.0
        cells = [(part, (i, j)) for part in parts for i, j in np.argwhere(~part.is_full).tolist()]
        logs = np.array([math.log(event.parts[part.table]) - part.cost[cell] for part, cell in cells])
        order = np.argsort(-logs, kind="stable")
        self._cells = [cells[index] for index in order]
        self.shares: Array = np.exp(logs[order] - np.logaddexp.reduce(logs))

    @classmethod
    def of(cls, event: Event) -> "Peaks | None":
        """None unless the tail is made of separate peaks, each with one long jump."""
        freedom = sum(copies * degrees_of_freedom(table) for table, copies in event.parts.items())
        need = event.threshold - freedom
        if need < 2 * _APART or not all(table.softened for table in event.parts):
            return None
        parts = [_Jumps(table, need) for table in event.parts]
        if all(part.is_full.all() for part in parts):
            return None
        peaks = cls(event, parts)
        best, cell = peaks._cells[0]
        cost, even_cost = best.cost[cell], (need - freedom * math.log1p(need / freedom)) / 2
        if best.size[cell] < _LONG or even_cost - cost < _APART or peaks._rival_saving(1) > 0:
            return None
        return None if cost < _SHALLOW and peaks.doubt > 0.01 else peaks

    def _rival_saving(self, slack: float) -> float:
        """The most that a cell saves by filling up, against a part of the best jump that costs `slack` times more."""
        best, cell = self._cells[0]
        rate = slack * best.cost[cell] / best.gain[cell]
        savings = ((rate * part.gain - part.cost)[part.is_full & ~part.is_minor] for part in self._parts)
        return max(float(saving.max(initial=-math.inf)) for saving in savings)

    @property
    def doubt(self) -> float:
        """The error to allow for summits not reached, and for peaks with two jumps, which are not sought."""
        slack = _SLACK if all(part.table.is_independent for part in self._parts) else _SLACK_WITH_ODDS
        return float(np.logaddexp(0, self._rival_saving(slack) + _MARGIN)) / 3 + self._unrest + _BETWEEN_PEAKS

    def copies(self, index: int) -> int:
        return self._event.parts[self._cells[index][0].table]

    def tilt(self, index: int) -> Tilt | None:
        """The tilt that covers a peak, or None if it turns out to lie on the side of a higher one."""
        jumper, cell = self._cells[index]
        centre, c = jumper.centre(*cell), float(jumper.c[cell])
        moves = min(2 + _MOVED_CELLS // sum(part.mean.size for part in self._parts), _MOST_MOVES)
        for _ in range(moves):  # of the tangents, to the tilted means; under independence they start at rest
            rest = {part.near(part.mean, c): self._event.parts[part.table] - (part is jumper) for part in self._parts}
            parts = {jumper.near(centre, c): 1} | {table: copies for table, copies in rest.items() if copies}
            tilt = find_tilt(replace(self._event, parts=parts), c)
            earlier, centre, c = centre, next(iter(tilt.parts)).mean, tilt.c
            distance = _distance(centre, earlier)
            if distance < (1 + centre.size / 10 if jumper.table.is_independent else _AT_REST):
                break
        else:  # a move gains about half its squared length, and as many again may be to come
            self._unrest += self.shares[index] * moves * distance / 2
        progress = jumper.progress(centre)
        is_new = all(part is not jumper or progress[other] < _RIDGE / 2 for part, other in self._cells[:index])
        return tilt if is_new else None


def _distance(a: Array, b: Array) -> float:
    """Squared, in Poisson standard deviations."""
    return float((4 * (np.sqrt(np.abs(a)) - np.sqrt(np.abs(b))) ** 2).sum())
