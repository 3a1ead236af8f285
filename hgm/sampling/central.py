"""Tables from the central hypergeometric law: independence, given the margins."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from hgm.problem.moments import Array
from hgm.sampling.lookup import hypergeometric_cells
from hgm.sampling.streams import Tables
from hgm.sampling.variates import hypergeometric_seconds

_ITEM_SECONDS = 1.5e-8
_GROUP = 8  # columns; padding a group with empty ones then wastes little


def central_seconds(rows: int, col_sums: Sequence[int]) -> float:
    """The cost of one table."""
    return min(_costs(rows, col_sums)) + rows * len(col_sums) * _ITEM_SECONDS


def central_tables(row_sums: Array, col_sums: Sequence[int], rng: Generator) -> Tables:
    """One table for each row of `row_sums`."""
    by_cell, by_item = _costs(row_sums.shape[1], col_sums)
    if by_item < by_cell:
        return _by_shuffling(row_sums, np.array(col_sums), rng)
    return _in_groups(row_sums, np.tile(col_sums, (len(row_sums), 1)), rng)


def _costs(rows: int, col_sums: Sequence[int]) -> tuple[float, float]:
    total = sum(col_sums)
    return (rows - 1) * (len(col_sums) - 1) * hypergeometric_seconds(total), total * _ITEM_SECONDS


def _by_shuffling(row_sums: Array, col_sums: Array, rng: Generator) -> Tables:
    """Pair the items of the rows with the items of the columns in a random order."""
    (count, m), n = row_sums.shape, len(col_sums)
    cells = np.tile(np.repeat(np.arange(n), col_sums), (count, 1))
    rng.permuted(cells, axis=1, out=cells)
    cells += np.repeat(np.arange(0, count * m * n, n), row_sums.ravel()).reshape(cells.shape)
    return np.bincount(cells.ravel(), minlength=count * m * n).reshape(count, m, n)


def _in_groups(row_sums: Array, col_sums: Array, rng: Generator) -> Tables:
    """A long table has many short antidiagonals. Draw it with its columns merged in groups, then split every group."""
    (count, m), n = row_sums.shape, col_sums.shape[1]
    if max(m, n) <= _GROUP * min(m, n):
        return _cell_by_cell(row_sums, col_sums, rng)
    if m > n:
        return _in_groups(col_sums, row_sums, rng).swapaxes(1, 2)
    groups = np.pad(col_sums, [(0, 0), (0, -n % _GROUP)]).reshape(count, -1, _GROUP)
    merged = _in_groups(row_sums, groups.sum(axis=2), rng)
    parts = _cell_by_cell(merged.swapaxes(1, 2).reshape(-1, m), groups.reshape(-1, _GROUP), rng)
    return parts.reshape(count, -1, m, _GROUP).swapaxes(1, 2).reshape(count, m, -1)[..., :n]


def _cell_by_cell(row_sums: Array, col_sums: Array, rng: Generator) -> Tables:
    """Each cell is hypergeometric given those above it and to its left, so an antidiagonal is drawn at once."""
    (count, m), n = row_sums.shape, col_sums.shape[1]
    tables = np.empty((m, n, count), dtype=np.int64)
    row_left, col_left = tables[:, -1], tables[-1]  # they end as the last column and the last row
    row_left[:-1], col_left[:-1] = row_sums.T[:-1], col_sums.T[:-1]
    below = col_sums.sum(axis=1) - np.cumsum(row_left[:-1], axis=0)
    for diagonal in range(m + n - 3):
        i = np.arange(max(0, diagonal - n + 2), min(m - 1, diagonal + 1))
        j = diagonal - i
        tables[i, j] = cells = hypergeometric_cells(row_left[i], below[i], col_left[j], rng)
        row_left[i] -= cells
        col_left[j] -= cells
        below[i] -= col_left[j]
    tables[-1, -1] = col_sums[:, -1] - row_left[:-1].sum(axis=0)
    return tables.transpose(2, 0, 1)
