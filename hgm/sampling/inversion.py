"""Central hypergeometric tables by a compiled loop, for runs that are long enough to repay loading numba."""

import math
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from hgm.arithmetic.arrays import Array
from hgm.runtime.loops import compiled
from hgm.sampling.streams import Tables

_MOST_ITEMS = 2**20  # differences of log-factorials then give a chance to 1e-8
_LOAD_SECONDS = 0.3  # between a cold and a warm process; which it is must not change a seed's tables
_FACTORIAL_SECONDS = 2e-7
_CELL_SECONDS, _DEVIATION_SECONDS = 3e-8, 3e-9


def seconds(m: int, n: int, total: int, count: int) -> float:
    if total >= _MOST_ITEMS:
        return math.inf
    cell = _CELL_SECONDS + _DEVIATION_SECONDS * math.sqrt(total / (m * n))
    return _LOAD_SECONDS + total * _FACTORIAL_SECONDS + count * (m - 1) * (n - 1) * cell


def draw(col_sums: Array, row_sums: Array, rng: Generator) -> Tables:
    tables = np.empty((*row_sums.shape, len(col_sums)), dtype=np.int64)
    tables[:, -1], tables[:, :-1, -1] = col_sums, row_sums[:, :-1]
    total = int(col_sums.sum())
    compiled(_fill)(tables, total, _log_factorials(total.bit_length()), rng)
    return tables


@lru_cache(maxsize=4)
def _log_factorials(bits: int) -> Array:
    return np.fromiter(map(math.lgamma, range(1, 2**bits + 1)), float)


def _fill(tables: Tables, total: int, logs: Array, rng: Generator) -> None:
    """The last row and column hold what the columns and rows have left. Each cell is hypergeometric, given those before
    it, and is found by taking chances from a uniform number, outward from the mode.
    """
    size, m, n = tables.shape
    for t in range(size):
        table, unplaced = tables[t], total
        for i in range(m - 1):
            row, items = table[i, n - 1], unplaced
            unplaced -= row
            for j in range(n - 1):
                col = table[m - 1, j]
                spare, k = items - row - col, 0
                if row and col:
                    k = int((row + 1.0) * (col + 1.0) / (items + 2.0))
                    margins = logs[row] + logs[col] + logs[items - row] + logs[items - col] - logs[items]
                    peak = math.exp(margins - logs[k] - logs[row - k] - logs[col - k] - logs[spare + k])
                    mode, left = k, 1.0
                    while left >= 0:  # again only if rounding has left the chances short of 1
                        k, left, step, rising, falling = mode, rng.random() - peak, 0, peak, peak
                        while left >= 0 and rising + falling > 0:
                            up, down, step = mode + step, mode - step, step + 1
                            rising *= (row - up) * (col - up) / ((up + 1) * (spare + up + 1))
                            falling *= down * (spare + down) / ((row - down + 1) * (col - down + 1))
                            k = up + 1 if left < rising else down - 1
                            left = left - rising - falling
                table[i, j], table[m - 1, j] = k, col - k
                row, items = row - k, items - col
            table[i, n - 1] = row
            table[m - 1, n - 1] -= row
