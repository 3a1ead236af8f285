"""Approximate draws from a core: each is the end of its own Markov chain.

Both kinds of move keep the law. Which cells they touch does not depend on the tables, so all chains move together.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from gmpy2 import mpq
from numpy.random import Generator

from hgm.numeric.saddle import find_saddle
from hgm.numeric.tree import heaviest_tree
from hgm.problem.moments import Array
from hgm.problem.problem import Problem
from hgm.problem.support import find_table
from hgm.runtime.progress import progress_bar
from hgm.runtime.settings import Settings
from hgm.sampling.streams import Tables, map_chunks
from hgm.sampling.variates import binomial, log_binomial_weight, log_poisson, slowdown

DEFAULT_STEPS = 100
_CHUNK_SECONDS = 0.1
_CELL_SECONDS = 5e-8  # in one pairing of one table
_MOVE_SECONDS = 3e-7  # a pair or a cycle, in one table
_CALL_SECONDS = 1e-4  # a pairing or a cycle, whatever the number of tables
_SEARCH_SECONDS = 3e-9  # a cell, in the search for one cycle
_START_SLACK = 0.1  # standard deviations; more than the saddle point's error


@dataclass(frozen=True)
class Cycle:
    rows: Array
    cols: Array
    signs: Array


class Chain:
    """A step redraws pairs of rows a few times over, and then shifts counts round cycles that cover every row."""

    def __init__(self, core: Problem, steps: int | None) -> None:
        self._transposed = core.shape[0] < core.shape[1]  # short rows are redrawn most often
        self._core = core.transposed() if self._transposed else core
        self._steps = steps or DEFAULT_STEPS
        self._means = find_saddle(self._core).pi * np.array(self._core.col_sums)
        m, n = self._core.shape
        self._pairings = math.ceil(math.sqrt(n))  # about one in sqrt(n) is accepted
        self._table_seconds = slowdown(core.total) * self._pairings * m * (n * _CELL_SECONDS + _MOVE_SECONDS / 2)
        self._table_seconds += (m + n) * _MOVE_SECONDS

    def seconds(self, count: int) -> float:
        m, n = self._core.shape
        fixed = (self._pairings + m + n) * _CALL_SECONDS + (m + n) * m * n * _SEARCH_SECONDS
        return min(self._steps, 10**100) * (count * self._table_seconds + fixed)

    def draw(self, count: int, rng: Generator, settings: Settings) -> Tables:
        tables = np.tile(self._start(), (count, 1, 1))
        chunk, quiet = math.ceil(_CHUNK_SECONDS / self._table_seconds), replace(settings, progress=False)
        shares = self._means / self._means.sum(axis=0)
        coupling = self._means @ shares.T
        with progress_bar(settings.progress, self._steps, "Running chains") as advance:
            for _ in range(self._steps):
                pairings = [_pair_rows(coupling, rng) for _ in range(self._pairings)]
                step = partial(self._step, tables, pairings, _choose_cycles(self._means, rng))
                list(map_chunks(step, count, chunk, rng, quiet, "Running chains"))
                advance(1)
        return tables.swapaxes(1, 2) if self._transposed else tables

    def _step(self, tables: Tables, pairings: list[Array], cycles: list[Cycle], part: range, rng: Generator) -> None:
        tables = tables[part.start : part.stop]
        for first, second in pairings:
            _redraw_pairs(tables, self._means, first, second, rng)
        for cycle in cycles:
            _shift(tables, self._means, cycle, rng)

    def _start(self) -> Tables:
        """The means, rounded to a table. Cells whose means add up to less than one count are not needed for that."""
        floor = np.maximum(self._means - _START_SLACK * np.sqrt(self._means), 0).astype(np.int64)
        rows = np.subtract(self._core.row_sums, floor.sum(axis=1)).tolist()
        cols = np.subtract(self._core.col_sums, floor.sum(axis=0)).tolist()
        odds = tuple(tuple(map(mpq, row)) for row in (self._means > 0.5 / self._means.size).tolist())
        start: Tables = floor + find_table(Problem(tuple(rows), tuple(cols), odds))
        return start


def _noisy_logs(weights: Array, rng: Generator) -> Array:
    """The largest of these falls on each entry with a chance proportional to its weight."""
    with np.errstate(divide="ignore"):
        logs: Array = np.log(weights) + rng.gumbel(size=weights.shape)
    return logs


def _pair_rows(coupling: Array, rng: Generator) -> Array:
    """Disjoint pairs, which favour rows that have much to exchange."""
    single, pairs = rng.permutation(len(coupling)), []
    while len(single) > 1:
        partner = 1 + int(_noisy_logs(coupling[single[0], single[1:]], rng).argmax())
        pairs.append((single[0], single[partner]))
        single = np.delete(single, [0, partner])
    return np.transpose(pairs)


def _redraw_pairs(tables: Tables, means: Array, first: Array, second: Array, rng: Generator) -> None:
    """Propose a binomial split of each column of two rows; the most variable takes the rest. Accept as Metropolis."""
    flipped, both = means[first] > means[second], tables[:, first] + tables[:, second]
    rare = np.minimum(means[first], means[second]) / np.maximum(means[first] + means[second], np.finfo(float).tiny)
    old, new = np.where(flipped, tables[:, second], tables[:, first]), binomial(both, rare, rng)
    forced = (*np.indices(both.shape[:2]), (both * (rare * (1 - rare))).argmax(axis=2))
    signs = np.where(flipped, -1, 1)
    new[forced] -= signs[forced[1:]] * (signs * (new - old)).sum(axis=2)
    log_new, log_old = (log_binomial_weight(rows[forced], both[forced], rare[forced[1:]]) for rows in (new, old))
    accepted = log_new + rng.standard_exponential(log_new.shape) > log_old
    change = signs * (new - old) * accepted[..., None]
    tables[:, first] += change
    tables[:, second] -= change


def _choose_cycles(means: Array, rng: Generator) -> list[Cycle]:
    """For each edge of a random heavy spanning tree, the cycle that the next heaviest cell across it closes.

    Any cycle can come up, so the chain reaches every table, whatever the zeros of p.
    """
    m, n = means.shape
    weights = _noisy_logs(means, rng)
    graph = np.full((m + n, m + n), -np.inf)
    graph[:m, m:], graph[m:, :m] = weights, weights.T
    tree = heaviest_tree(graph)
    children, below = np.array(tree.order[1:]), tree.below.astype(np.int64)
    rows, cols = np.minimum(children, tree.parents), np.maximum(children, tree.parents) - m
    is_cell = (rows < m) & (cols >= 0)  # false only for an edge between parts that share no mean above 1e-308
    weights[rows[is_cell], cols[is_cell]] = -np.inf
    closers = set()
    for side in below:
        across = np.where(side[:m, None] != side[m:], weights, -np.inf)
        if across.max() > -np.inf:
            closers.add(divmod(int(across.argmax()), n))
    cycles = []
    for i, j in sorted(closers):
        signs = (below[:, m + j] - below[:, i]) * np.where(children < m, 1, -1)
        path = signs != 0
        cycles.append(Cycle(np.append(rows[path], i), np.append(cols[path], j), np.append(signs[path], 1)))
    return cycles


def _shift(tables: Tables, means: Array, cycle: Cycle, rng: Generator) -> None:
    """A Metropolis move round the cycle, of about two standard deviations."""
    rates = means[cycle.rows, cycle.cols]
    deviation = math.sqrt(rates.min() / (rates.min() / rates).sum())
    amounts = np.rint(rng.normal(0, 1 + 2 * deviation, len(tables))).astype(np.int64)
    old = tables[:, cycle.rows, cycle.cols]
    new = old + amounts[:, None] * cycle.signs
    log_old, log_new = log_poisson(np.stack([old, new]), rates).sum(axis=2)
    accepted = log_new + rng.standard_exponential(len(tables)) > log_old
    tables[:, cycle.rows, cycle.cols] = np.where(accepted[:, None], new, old)
