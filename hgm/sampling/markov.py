"""Approximate draws from a core: each is the end of its own Markov chain."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from gmpy2 import mpq
from numpy.random import Generator

from hgm.arithmetic.arrays import Array
from hgm.problem.forest import Cycle, Forest
from hgm.problem.problem import Problem
from hgm.problem.saddle import find_saddle
from hgm.problem.support import find_table
from hgm.runtime.context import Context
from hgm.runtime.limits import capped
from hgm.runtime.progress import progress_bar
from hgm.sampling.moves import choose_cycles, pair_rows, redraw_pairs, shift
from hgm.sampling.streams import Tables, map_chunks
from hgm.sampling.variates import binomial_seconds

DEFAULT_STEPS = 100
_CHUNK_SECONDS = 0.1
_MOVE_SECONDS = 3e-7  # a pair or a cycle, in one table
_CALL_SECONDS = 1e-4  # a pairing or a cycle, whatever the number of tables
_SEARCH_SECONDS = 3e-9  # a cell, in the search for one cycle


class Chain:
    """A step redraws pairs of rows a few times over, and then shifts counts round cycles that cover every row."""

    def __init__(self, core: Problem, steps: int | None) -> None:
        self._transposed = core.shape[0] < core.shape[1]  # short rows are redrawn most often
        self._core = core.transposed() if self._transposed else core
        self._steps = steps or DEFAULT_STEPS
        self._means = find_saddle(self._core).pi * np.array(self._core.col_sums)
        m, n = self._core.shape
        self._pairings = math.ceil(math.sqrt(n))  # about one in sqrt(n) is accepted
        pairing_seconds = (binomial_seconds(2 * self._means, np.array(0.5)) + m * _MOVE_SECONDS) / 2
        self._table_seconds = self._pairings * pairing_seconds + (m + n) * _MOVE_SECONDS

    def seconds(self, count: int) -> float:
        m, n = self._core.shape
        fixed = (self._pairings + m + n) * _CALL_SECONDS + (m + n) * m * n * _SEARCH_SECONDS
        return capped(self._steps) * (count * self._table_seconds + fixed)

    def draw(self, count: int, rng: Generator, context: Context) -> Tables:
        tables = np.tile(self._start(), (count, 1, 1))
        chunk, quiet = math.ceil(_CHUNK_SECONDS / self._table_seconds), replace(context, progress=False)
        shares = self._means / self._means.sum(axis=0)
        coupling = self._means @ shares.T
        with progress_bar(context.progress, self._steps, "Running chains") as advance:
            for _ in range(self._steps):
                pairings = [pair_rows(coupling, rng) for _ in range(self._pairings)]
                step = partial(self._step, tables, pairings, choose_cycles(self._means, rng))
                list(map_chunks(step, count, chunk, rng, quiet, "Running chains"))
                advance(1)
        return tables.swapaxes(1, 2) if self._transposed else tables

    def _step(self, tables: Tables, pairings: list[Array], cycles: list[Cycle], part: range, rng: Generator) -> None:
        tables = tables[part.start : part.stop]
        for first, second in pairings:
            redraw_pairs(tables, self._means, first, second, rng)
        for cycle in cycles:
            shift(tables, self._means, cycle, rng)

    def _start(self) -> Tables:
        """The means, rounded to a table. Cells whose means add up to less than one count are not needed for that."""
        margins = np.array(self._core.row_sums + self._core.col_sums)
        parts, wholes = np.modf(self._means)
        table = wholes.astype(np.int64)
        # At huge totals the means miss the margins by many counts, which only the heaviest cells can take.
        miss = margins - _sums(table) - _sums(parts)
        for cell, flow in Forest.heaviest(self._means).flows().items():
            parts[cell] += flow @ miss
        table = np.maximum(table + np.floor(parts).astype(np.int64), 0)
        lacking, m = (margins - _sums(table)).tolist(), len(table)
        odds = tuple(tuple(map(mpq, row)) for row in (self._means > 0.5 / table.size).tolist())
        start: Tables = table + find_table(Problem(tuple(lacking[:m]), tuple(lacking[m:]), odds))
        return start


def _sums(table: Array) -> Array:
    return np.concatenate([table.sum(axis=1), table.sum(axis=0)])
