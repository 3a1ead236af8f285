"""The heat-bath chain on tables: redraw a 2x2 block uniformly, given its margins.

A sweep pairs every row with the largest row. Within such a pair it pairs every column with the one that holds most.
The moves inside a pair of rows never change that choice, so each move keeps the uniform law. The largest row and
column have the most room to give and take, which is why lopsided and sparse tables mix as fast as balanced ones.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hgm.errors import TooLargeError
from hgm.problem.margins import Margin
from hgm.runtime.loops import Loop, choose_loop, quicker_seconds
from hgm.sampling.streams import Tables

_PLAIN_SECONDS, _COMPILED_SECONDS = 1.5e-6, 8e-9  # per visit to a cell
_VISITS_PER_CALL = 10_000_000  # about 0.1 s


def default_sweeps(m: int, n: int) -> int:
    """At least twice what benchmarks/mixing.py needs to see no trace of the start."""
    return 1 if max(m, n) <= 2 or min(m, n) < 2 else math.ceil(12 + 2 * math.log2(m * n))


def sweep_visits(m: int, n: int) -> int:
    """The cost of a sweep, in visits to a cell; the shuffles count as one more row."""
    return m * n


def chain_seconds(visits: float, cores: int) -> float:
    return quicker_seconds(visits * _PLAIN_SECONDS, visits * _COMPILED_SECONDS / cores)


def choose_sweeper(visits: float) -> Loop:
    """Plain or compiled, for this much work in all. Both give the same tables."""
    return choose_loop(_sweep, visits * _PLAIN_SECONDS, visits * _COMPILED_SECONDS)


def require_machine_integers(rows: Margin) -> None:
    if sum(rows) >= 2**63:
        raise TooLargeError("the total is past the chain's limit of 2^63 - 1")


def tables_per_call(m: int, n: int, sweeps: int) -> int:
    """How many tables to make at a time; 0 if even one takes too long to wait for on Ctrl-C."""
    return _VISITS_PER_CALL // (max(sweeps, 8) * sweep_visits(m, n))  # 8 keeps them within 10 MB


@dataclass(frozen=True)
class Chain:
    """The chain for positive margins. It is quickest with no more rows than columns."""

    rows: Margin
    cols: Margin
    sweeper: Loop

    def independent(self, tables: Tables, sweeps: int, rng: Generator) -> None:
        """Fill each table from a run of its own."""
        tables[:] = self._corner()
        self._run(tables, sweeps, False, rng)

    def successive(self, size: int, sweeps: int, rng: Generator) -> Tables:
        """States of one run, `sweeps` apart, after a default run."""
        tables = np.empty((size, len(self.rows), len(self.cols)), np.int64)
        self.independent(tables[:1], default_sweeps(*tables.shape[1:]), rng)
        tables[1:2] = tables[0]
        self._run(tables[1:], sweeps, True, rng)
        return tables

    def _corner(self) -> Tables:
        """The north-west corner table: cell (i, j) is the overlap of row i and column j, laid end to end."""
        row_ends, col_ends = np.cumsum(self.rows), np.cumsum(self.cols)
        overlap = np.minimum.outer(row_ends, col_ends) - np.maximum.outer(row_ends - self.rows, col_ends - self.cols)
        return np.asarray(overlap.clip(0), np.int64)

    def _run(self, tables: Tables, sweeps: int, linked: bool, rng: Generator) -> None:
        most = max(1, _VISITS_PER_CALL // sweep_visits(*tables.shape[1:]))  # only a lone table ever needs more
        for done in range(0, sweeps, most):
            self.sweeper(tables, self.rows.index(max(self.rows)), min(most, sweeps - done), linked, rng)


def _sweep(tables: Tables, hub_row: int, sweeps: int, linked: bool, rng: Generator) -> None:
    """Move each table on by `sweeps`; if `linked`, from where the one before it ended."""
    size, m, n = tables.shape
    rows, cols = np.arange(m), np.arange(n)
    rows[hub_row], rows[m - 1] = m - 1, hub_row
    for t in range(size):
        table = tables[t]
        if linked and t:
            for i in range(m):
                for col in range(n):
                    table[i, col] = tables[t - 1, i, col]
        for _ in range(sweeps):
            # In a fixed order, a unit would creep from one column to the next.
            for order, length in ((rows, m - 1), (cols, n)):
                for last in range(1, length):
                    other = int(rng.random() * (last + 1))
                    order[last], order[other] = order[other], order[last]
            for position in range(m - 1):
                i, hub, most = rows[position], 0, 0
                for col in range(n):
                    if table[i, col] + table[hub_row, col] > most:
                        hub, most = col, table[i, col] + table[hub_row, col]
                held = table[i, hub]
                for place in range(n):
                    j = cols[place]
                    across, down = table[i, j] + held, table[i, j] + table[hub_row, j]
                    least = max(0, across - most)
                    choices = min(across, down) - least + 1
                    if choices > 1 and j != hub:
                        if choices < 2**20:  # a double's 53 bits favour no value by more than 1e-10
                            cell = least + int(rng.random() * choices)
                        else:
                            bits = 2**63 - 1
                            while bits >= (2**63 - 1) // choices * choices:
                                bits = int(rng.random() * 2**32) << 31 | int(rng.random() * 2**31)
                            cell = least + bits % choices
                        table[i, j], table[hub_row, j], held = cell, down - cell, across - cell
                table[i, hub], table[hub_row, hub] = held, most - held
