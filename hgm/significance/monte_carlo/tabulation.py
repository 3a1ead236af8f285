"""The functions and the tilted law of each cell of one table, on grids fine enough to stand for them."""

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.significance.monte_carlo.landscape import Nearby
from hgm.significance.monte_carlo.laws import Law
from hgm.significance.tilt import Cells

_CUBIC_ERROR = 0.05  # of interpolation, as a share of the fourth difference
_FLOOD = 3  # a valley is filled until it weighs as much as this many points of its lower peak


class Tabulation:
    """With its rows and columns exchanged, if that makes the columns shorter. Cells are then named that way round.

    Attributes
    ----------
    variance : array
        Of the tilted cells. It is 0 only where no count is allowed.
    mover : (row, column) or None
        The cell that varies T most, if the others might not do instead. A table with structural zeros has none.
    valley : float
        The greatest depth of a cell's tilted log weight between two peaks.
    error : float
        The relative error of a tail that comes of interpolating between the points of the grids.
    """

    def __init__(self, cells: Cells, points: int) -> None:
        table, window, (m, n) = cells.table, cells.window, cells.variance.shape
        low, high = window.counts[0], np.minimum(window.counts[-1] + window.step - 1, table.high)
        shift = np.frexp((high - low) // points)[1].astype(np.int64)
        length = 1 - ((low - high) >> shift)
        # No cubic follows x log x near 0, so there the functions are also kept at every count, ahead of the grid.
        exact = np.maximum(points - low, 0) * (shift > 0)
        index, ahead = np.arange(length.max())[:, None, None], int(exact.max())
        first = low + np.minimum(np.arange(ahead)[:, None, None], high - low)
        counts = np.concatenate([first, low + (np.minimum(index, length - 1) << shift)])
        change = counts - np.rint(cells.mean).astype(np.int64)

        log_weights, terms = table.log_weight(counts), table.statistic(counts)
        softened = table.softened(counts) if table.softened else terms
        slopes = np.add.outer(cells.lines[:m], cells.lines[m:])
        logs = (log_weights + cells.c * softened + slopes * change)[ahead:]
        # A steep tilt can give a cell two peaks, while the tail needs a count between them. So fill the valley in part.
        level = np.minimum(np.maximum.accumulate(logs), np.maximum.accumulate(logs[::-1])[::-1])
        self.valley = float((level - logs).max())
        fill = np.maximum(level - logs - np.log1p((level > logs).sum(axis=0) / _FLOOD), 0)
        mass = np.exp(logs + fill - logs.max(axis=0)) * (index < length)
        mass /= mass.sum(axis=0)
        guides = np.where(table.is_steep, softened, terms) if isinstance(table, Nearby) else softened
        guides = cells.c * guides + slopes * change
        guides += np.take_along_axis(fill, (counts - low) >> shift, axis=0)
        forecasts = terms - change * (cells.regression[m:] if m <= n else cells.regression[:m, None])
        rough = np.abs(np.diff((log_weights + cells.c * terms)[ahead:], 4, axis=0)) * (index[4:] < length)
        rough *= (shift > 0) & (index[4:] - 2 << shift >= exact)
        self.error = _CUBIC_ERROR * float((rough * (mass[:-4] + mass[4:])).sum()) / 2

        def turned(values: Array) -> Array:
            return values if m <= n else values.swapaxes(-1, -2)

        self.row_sums, self.col_sums = (table.row_sums, table.col_sums) if m <= n else (table.col_sums, table.row_sums)
        self.places = turned(np.arange(m * n).reshape(m, n))
        self.variance = turned((cells.variance + 1e-12) * table.allowed)
        moves = turned((cells.probabilities * cells.residuals**2).sum(axis=0))
        has_mover = table.allowed.all() and (table.scores is not None or moves.max() > moves.sum() / 2)
        self.mover = divmod(int(moves.argmax()), moves.shape[1]) if has_mover else None
        self._bounds = turned(np.array([low, high, shift, exact, length]))
        self._values = turned(np.array([mass, mass * forecasts[ahead:]]))
        functions = turned(np.stack([log_weights, terms, guides, forecasts], axis=1))
        self._first, self._functions = functions[:ahead], functions[ahead:]

    def cell(self, i: int, j: int) -> tuple[Law, tuple[int, ...], list[Array]]:
        """The law, a GRID with its length in place of its start, and the pieces of the functions on it."""
        low, high, shift, exact, length = self._bounds[:, i, j].tolist()
        law = Law.compact(low, high, low, shift, self._values[:, :length, i, j].copy())
        return (
            law,
            (low, high, low, shift, exact, exact + length),
            [self._first[:exact, :, i, j], self._functions[:length, :, i, j]],
        )
