"""Tables from the central hypergeometric law: independence, given the margins."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from hgm.problem.moments import Array
from hgm.sampling.lookup import hypergeometric_cells
from hgm.sampling.streams import Tables
from hgm.sampling.variates import slowdown

_CELL_SECONDS = 1.2e-7
_ITEM_SECONDS = 1.5e-8


def central_seconds(rows: int, col_sums: Sequence[int]) -> float:
    """The cost of one table."""
    return min(_costs(rows, col_sums)) + rows * len(col_sums) * _ITEM_SECONDS


def central_tables(row_sums: Array, col_sums: Sequence[int], rng: Generator) -> Tables:
    """One table for each row of `row_sums`."""
    by_cell, by_item = _costs(row_sums.shape[1], col_sums)
    return (_cell_by_cell if by_cell < by_item else _by_shuffling)(row_sums, np.array(col_sums), rng)


def _costs(rows: int, col_sums: Sequence[int]) -> tuple[float, float]:
    total = sum(col_sums)
    return (rows - 1) * (len(col_sums) - 1) * _CELL_SECONDS * slowdown(total), total * _ITEM_SECONDS


def _by_shuffling(row_sums: Array, col_sums: Array, rng: Generator) -> Tables:
    """Pair the items of the rows with the items of the columns in a random order."""
    (count, m), n = row_sums.shape, len(col_sums)
    cells = np.tile(np.repeat(np.arange(n), col_sums), (count, 1))
    rng.permuted(cells, axis=1, out=cells)
    cells += np.repeat(np.arange(0, count * m * n, n), row_sums.ravel()).reshape(cells.shape)
    return np.bincount(cells.ravel(), minlength=count * m * n).reshape(count, m, n)


def _cell_by_cell(row_sums: Array, col_sums: Array, rng: Generator) -> Tables:
    """Each cell is hypergeometric given those above it and to its left, so an antidiagonal is drawn at once."""
    (count, m), n = row_sums.shape, len(col_sums)
    tables = np.empty((m, n, count), dtype=np.int64)
    row_left, col_left = tables[:, -1], tables[-1]  # they end as the last column and the last row
    row_left[:-1], col_left[:-1] = row_sums.T[:-1], col_sums[:-1, None]
    below = col_sums.sum() - np.cumsum(row_left[:-1], axis=0)
    for diagonal in range(m + n - 3):
        i = np.arange(max(0, diagonal - n + 2), min(m - 1, diagonal + 1))
        j = diagonal - i
        tables[i, j] = cells = hypergeometric_cells(row_left[i], below[i], col_left[j], rng)
        row_left[i] -= cells
        col_left[j] -= cells
        below[i] -= col_left[j]
    tables[-1, -1] = col_sums[-1] - row_left[:-1].sum(axis=0)
    return tables.transpose(2, 0, 1)
