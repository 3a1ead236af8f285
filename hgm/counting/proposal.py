"""The proposal of importance sampling: random tables, filled cell by cell, whose probabilities are known.

To draw a cell, the rest of the table is collapsed to 2x2: the cell, the rest of its row, the rest of its column, and
the block beyond. Each part gets the negative binomial law with its mean and variance in the typical table.
Any such guess leaves the estimate unbiased; a good one makes the weights nearly equal.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hgm.problem.margins import Margin
from hgm.runtime.turns import Task

Floats = NDArray[np.float64]

# A cell's log-probability is linear between these multiples of its typical value, and after the last.
_KNOTS = np.array([0, 0.3, 0.6, 1, 1.4, 1.9, 2.5, 3.3, 4.5, 7])
_TAIL = 2  # the last piece takes its slope from the next two typical values
_SCALINGS, _NEWTON_STEPS = 40, 5  # the typical table only has to be roughly right
_STEEPEST = 30.0  # the rise of one piece, at most, which keeps exp in range
_FLAT = 1e-200  # stands for a slope of 0, where the formulas are 0 / 0


def typical_table(rows: Margin, cols: Margin) -> Floats:
    """Barvinok's typical table: the means 1 / (exp(a_i + b_j) - 1) of geometric cells that have these margins."""
    exponents = np.zeros(len(rows))
    for margin in [cols, rows] * (_SCALINGS // 2):
        target, shifted = np.array(margin, float)[:, None], exponents - exponents.min()
        odds, gaps = np.exp(-shifted), -np.expm1(-shifted)
        u = 1 / target  # exp(a) - 1. The reciprocal of a line's sum is concave in u, so Newton's method rises to it.
        for _ in range(_NEWTON_STEPS):
            means: Floats = odds / (u + gaps)
            total = means.sum(axis=1, keepdims=True)
            u = u + total * (total / target - 1) / (means / (u + gaps)).sum(axis=1, keepdims=True)
        exponents = np.log1p(u[:, 0])
    return means


@dataclass(frozen=True)
class _Part:
    """A sum of geometric cells, as a negative binomial: P(u) / P(u - 1) = (1 + excess / u) exp(-decay)."""

    excess: Floats
    decay: Floats

    @staticmethod
    def matching(mean: Floats, squares: Floats) -> "_Part":
        """For cells whose means add up to `mean`, and the squares of whose means add up to `squares`."""
        return _Part(np.maximum(mean / squares * mean - 1, 0), np.log1p(mean / squares))

    def slope(self, cell: tuple[int, int], value: Floats) -> Floats:
        slope: Floats = np.log1p(self.excess[cell] / np.maximum(value, 1)) - self.decay[cell]
        return slope


class Proposal:
    """For ascending margins. Values are doubles: rounding past 2^53 changes a weight by about 1e-16."""

    def __init__(self, rows: Margin, cols: Margin) -> None:
        self.rows, self.cols = np.array(rows, float), np.array(cols, float)
        self.typical = typical_table(rows, cols)
        moments = np.array([self.typical, self.typical**2])
        right = np.cumsum(moments[:, :, :0:-1], axis=2)[:, :, ::-1]
        self.row_rest = _Part.matching(*right)
        self.col_rest = _Part.matching(*np.cumsum(moments[:, :0:-1], axis=1)[:, ::-1])
        self.block = _Part.matching(*np.cumsum(right[:, :0:-1], axis=1)[:, ::-1])
        self.parameters = len(rows) + 1

    def draw(self, size: int, tilts: Floats, rng: Generator, scores: Floats | None = None) -> Task[Floats]:
        """Draw tables and return minus their log-probabilities.

        `tilts` corrects the slopes: by a constant for each row but the last, and in proportion to the pulls of the
        row and of the column. The derivatives of the log-probabilities by the tilts are added to `scores`.
        """
        m, n = self.typical.shape
        row_left, log_weights = self.rows[:, None].repeat(size, axis=1), np.zeros(size)
        for j in range(n - 1):
            col_left, below = np.full(size, self.cols[j]), np.cumsum(row_left[:0:-1], axis=0)[::-1]
            for i in range(m - 1):
                cell, log_weight = self._draw_cell((i, j), row_left[i], col_left, below[i], tilts, rng, scores)
                log_weights += log_weight
                row_left[i] -= cell
                col_left -= cell
                yield size / ((m - 1) * (n - 1))
            row_left[-1] = np.maximum(row_left[-1] - col_left, 0)
        return log_weights

    def _draw_cell(
        self, cell: tuple[int, int], row: Floats, col: Floats, below: Floats, tilts: Floats, rng: Generator,
        scores: Floats | None,
    ) -> tuple[Floats, Floats]:  # fmt: skip
        typical, spare, most = self.typical[cell], below - col, np.minimum(row, col)
        least = np.clip(-spare, 0, most)
        knots = np.maximum(np.arange(len(_KNOTS)), np.ceil(_KNOTS * typical))
        edges = np.minimum(np.append(knots, np.inf)[:, None], most - least + 1)
        widths = edges[1:] - edges[:-1]
        x = np.minimum(least + edges[:-1] + (np.minimum(widths, _TAIL * typical + 1) - 1) / 2, most - 1)
        block = self.block.slope(cell, spare + 1 + x)
        row_pull, col_pull = self.row_rest.slope(cell, row - x), self.col_rest.slope(cell, col - x)
        # The corrections fade out towards the last 2x2 block, where the slopes are exact.
        fade = self.row_rest.excess[cell] / (1 + self.row_rest.excess[cell])
        features = np.array([np.full_like(row, fade), fade * (block[0] - row_pull[0]), fade * (block[0] - col_pull[0])])
        which = [cell[0], -2, -1]
        slopes = block - row_pull - col_pull + (tilts[which] @ features - np.log1p(1 / typical))
        slopes = np.minimum(slopes, _STEEPEST / np.maximum(widths, 1))
        slopes[slopes == 0] = _FLAT

        rises = slopes * widths
        heights = np.zeros_like(rises)
        for piece in range(1, len(rises)):  # quicker than cumsum along the first axis
            np.add(heights[piece - 1], rises[piece - 1], out=heights[piece])
        growth = np.expm1(rises)
        masses = np.exp(heights) * growth / np.expm1(slopes)
        cumulative = masses.copy()
        for piece in range(1, len(rises)):
            cumulative[piece] += cumulative[piece - 1]
        total, (first, second) = cumulative[-1], rng.random((2, len(row)))
        chosen = (cumulative < first * total).sum(axis=0), np.arange(len(row))
        offset = np.minimum(np.floor(np.log1p(second * growth[chosen]) / slopes[chosen]), widths[chosen] - 1)
        drawn = edges[chosen] + offset
        if scores is not None:
            # Each piece counts at its middle, on both sides, so that the scores still have mean 0.
            scores[which] += features * (x[chosen] - (masses * x).sum(axis=0) / total)
        return np.minimum(least + drawn, most), np.log(total) - heights[chosen] - offset * slopes[chosen]
