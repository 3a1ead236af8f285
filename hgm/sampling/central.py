"""Tables from the central hypergeometric law: independence, given the margins."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from hgm.arithmetic.arrays import Array
from hgm.sampling import inversion
from hgm.sampling.lookup import hypergeometric_cells
from hgm.sampling.streams import Tables
from hgm.sampling.variates import NUMPY_MOST_ITEMS, hypergeometric_seconds

_ITEM_SECONDS = 1.5e-8
_ROW_SECONDS, _DIAGONAL_SECONDS = 1.2e-5, 6e-5  # the calls to numpy for one row, and for one antidiagonal of a batch
_GROUP = 8  # columns; padding a group with empty ones then wastes little


class Central(NamedTuple):
    seconds: float  # a table
    draw: Callable[[Array, Generator], Tables]  # one table for each line of row sums


def choose_central(m: int, col_sums: Sequence[int], count: int) -> Central:
    """The quickest way to draw `count` tables of m rows. It depends on nothing else, so that a seed has one result."""
    n, total, count = len(col_sums), sum(col_sums), max(count, 1)
    by_cell, diagonals = (m - 1) * (n - 1) * hypergeometric_seconds(total), min(m + n, 2 * _GROUP * min(m, n))
    ways = {
        _in_batches: by_cell + diagonals * _DIAGONAL_SECONDS / count if n > 1 else 0.0,
        _by_shuffling: total * _ITEM_SECONDS,
        _row_by_row: by_cell + m * _ROW_SECONDS if total < NUMPY_MOST_ITEMS else math.inf,
        inversion.draw: inversion.seconds(m, n, total, count) / count,
    }
    way = min(ways, key=ways.__getitem__)
    return Central(ways[way] + m * n * _ITEM_SECONDS, partial(way, np.array(col_sums)))


def _row_by_row(col_sums: Array, row_sums: Array, rng: Generator) -> Tables:
    """Each row is a sample, without replacement, of what the columns have left."""
    tables = np.empty((*row_sums.shape, len(col_sums)), dtype=np.int64)
    for table, sums in zip(tables, row_sums.tolist()):
        table[-1] = col_sums
        for i, total in enumerate(sums[:-1]):
            table[i] = rng.multivariate_hypergeometric(table[-1], total)
            table[-1] -= table[i]
    return tables


def _by_shuffling(col_sums: Array, row_sums: Array, rng: Generator) -> Tables:
    """Pair the items of the rows with the items of the columns in a random order."""
    (count, m), n = row_sums.shape, len(col_sums)
    cells = np.tile(np.repeat(np.arange(n), col_sums), (count, 1))
    rng.permuted(cells, axis=1, out=cells)
    cells += np.repeat(np.arange(0, count * m * n, n), row_sums.ravel()).reshape(cells.shape)
    return np.bincount(cells.ravel(), minlength=count * m * n).reshape(count, m, n)


def _in_batches(col_sums: Array, row_sums: Array, rng: Generator) -> Tables:
    if len(col_sums) == 1:
        return row_sums[..., None]
    return _in_groups(row_sums, np.tile(col_sums, (len(row_sums), 1)), rng)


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
