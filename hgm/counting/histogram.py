"""Many rows, small margins: Miller and Harrison's recursion on the histogram of the remaining column sums.

A state gives each level v its height: the number of columns with at least v left. A row spends its sum from the top
level down, by lowering one height at a time. All states take each step together, as numpy arrays.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hgm.counting.margins import count_bits
from hgm.counting.sizes import TILTS, capped, capped_exp, log_count_within_limit
from hgm.problem.margins import Margin
from hgm.runtime.limits import Plan
from hgm.runtime.turns import Advance

Array = NDArray[Any]
_MOST_CELLS = 300_000  # of the columns' diagram; past this the planning itself would take a second


def count(rows: Margin, cols: Margin, cores: int, advance: Advance) -> int:
    ranks = _rank_tables(cols)
    binomials = np.ones((len(cols) + 1, min(len(cols), rows[-2]) + 1), object)
    for s in range(1, binomials.shape[1]):
        binomials[:, s] = np.cumsum(binomials[:, s - 1]) - binomials[:, s - 1]
    keys, weights, total = np.zeros(1, ranks[0].dtype), np.ones(1, object), sum(cols)
    for row in reversed(rows[:-1]):  # the largest row takes what is left, in one way
        # Per state: the rank and the sum of the levels to come, the height of the level above, the row's budget.
        tail_rank, tail_sum = keys, np.full(len(keys), total, np.int32)
        above, budget = np.zeros_like(tail_sum), np.full_like(tail_sum, row)
        for level in range(len(ranks), 0, -1):
            rank = ranks[level - 1]
            drop = np.searchsorted(rank, tail_rank, side="right") - 1
            height = len(rank) - 1 - drop
            tail_rank, tail_sum = tail_rank - rank[drop], tail_sum - height
            # Lowering s columns leaves tail_sum - (height - s) (level - 1) for the rest of the budget.
            least = np.maximum(0, -((tail_sum - budget - height * (level - 1)) // level))
            choices = np.minimum(height - above, budget) - least + 1
            source = np.repeat(np.arange(len(keys)), choices)
            lowered = np.arange(len(source)) - (np.cumsum(choices) - choices - least)[source]
            keys = (keys - rank[drop])[source] + rank[drop[source] + lowered]

            order = np.argsort(keys, kind="stable")
            keys, source, lowered = keys[order], source[order], lowered[order]
            weights, available = weights[source], (height - above)[source]
            several = np.flatnonzero((lowered > 0) & (lowered < available))
            weights[several] *= binomials[available[several], lowered[several]]
            firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
            keys, weights = keys[firsts], np.add.reduceat(weights, firsts)
            source, lowered = source[firsts], lowered[firsts]
            tail_rank, tail_sum = tail_rank[source], tail_sum[source]
            above, budget = height[source] - lowered, budget[source] - lowered
            advance(row / (sum(cols) - rows[-1]) / len(ranks))
        total -= row
    return int(weights.sum())


def _rank_tables(cols: Margin) -> list[Array]:
    """tables[v - 1][d] is what level v adds to a state's rank when its height has dropped by d.

    That is the number of ways to set levels v, ..., 1 with a smaller drop at v. So ranks are distinct and dense.
    """
    tables, ways = [], np.ones(len(cols) + 1, object)
    for height in len(cols) - np.searchsorted(cols, np.arange(cols[-1]), side="right"):
        ways = np.cumsum(ways[len(ways) - 1 - height :])
        tables.append(np.concatenate([[0], ways[:-1]]))
    return [table.astype(np.int64 if ways[-1] < 2**63 else object) for table in tables]


def _log_states(cols: Margin, limit: int) -> tuple[float, float]:
    """The logs of about how many states lie within `limit` of the columns, and of how many there are in all."""
    tilts = np.append(TILTS / limit, 0.0)[:, None]
    sums = np.zeros((len(tilts), 1))  # over the columns so far, ascending, with the last at most each value
    for total in cols:
        values = np.arange(total + 1)
        sums = np.logaddexp.accumulate(sums[:, values.clip(0, sums.shape[1] - 1)] - tilts * (total - values), axis=1)
    return min(sums[-1, -1], float(log_count_within_limit(sums[:-1, -1]))), sums[-1, -1]


def plan(rows: Margin, cols: Margin, cores: int) -> Plan:
    m, n, levels, limit = len(rows), len(cols), cols[-1], sum(rows[:-1])
    steps = (m - 1) * capped(levels)
    if sum(cols) > _MOST_CELLS:
        return Plan("histogram", math.inf, math.inf)
    log_states, log_ranks = _log_states(cols, limit)
    states, bits = capped_exp(log_states), count_bits(rows, cols)
    moves = states * (levels + min(n, rows[-2] * levels) / 2)
    per_move = 5e-8 * (1 + bits / 2000) * (1 if log_ranks < 63 * math.log(2) else 5)
    binomials = n * min(n, rows[-2])
    widest = states * min(1.0, 2 * rows[-2] / limit) * (1 + min(n / levels, rows[-2]))
    size = widest * (150 + bits / 8) + binomials * (40 + n / 8)
    return Plan("histogram", steps * 4e-5 + moves * per_move + binomials * 1e-7, size)
