"""Draws for any problem: follow its reduction, and send each core to a sampler."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from hgm.errors import InputError
from hgm.problem.problem import Problem
from hgm.problem.reduction import Blocks, Core, MergedColumns, Reduction, SingleCell, Transposed, reduce_problem
from hgm.runtime.arguments import positive_integer, read_rng, read_size, require_one_of
from hgm.runtime.arithmetic import default_arithmetic
from hgm.runtime.context import Context
from hgm.runtime.limits import Plan
from hgm.sampling.central import choose_central
from hgm.sampling.markov import Chain
from hgm.sampling.rejection import choose_sampler
from hgm.sampling.streams import Tables, map_chunks

METHODS = ("exact", "markov")
_COPIES = 3  # of the result at once: the merged tables, their shares, and the blocks' sum
_WRITE_SECONDS = 5e-9  # a cell
_CHUNK_SECONDS = 0.02  # long beside the cost of a task; its arrays stay in the cache
_MOST_CELLS = 2**60  # in a numpy array


@dataclass(frozen=True)
class Draws:
    """Draws that are planned but not yet made."""

    seconds: float  # on one core
    make: Callable[[Generator], Tables]


@default_arithmetic()
def draw_tables(
    problem: Problem, size: Any, rng: Any, context: Context, method: str = "exact", steps: int | None = None
) -> Tables:
    """Independent tables, of shape (*size, m, n). Only method="markov" is approximate."""
    axes, generator = read_size(size), read_rng(rng)
    require_one_of(METHODS, method, "method")
    if steps is not None:
        steps = positive_integer(steps, "steps")
        if method != "markov":
            raise InputError('steps is the length of a chain, so it goes with method="markov"')
    count = math.prod(axes)
    _storage(problem, count).require(context.max_seconds, "the draws", "ask for fewer at a time")
    draws = plan_draws(problem, count, context, method, steps)
    if method == "exact":
        instead = 'ask for fewer, or for approximate ones with method="markov" (--method markov)'
    else:
        instead = "ask for fewer draws or fewer steps"
    Plan(method, draws.seconds / context.cores, 0).require(context.max_seconds, f"{method} draws", instead)
    return np.require(draws.make(generator), requirements=["C", "W"]).reshape(*axes, *problem.shape)


def plan_draws(
    problem: Problem, count: int, context: Context, method: str = "exact", steps: int | None = None
) -> Draws:
    """Raise NoTableError if no table fits the zeros of p."""

    def plan(node: Reduction) -> Draws:
        match node:
            case SingleCell(cell):
                return _constant([[cell.total]], count)
            case MergedColumns() if node.merged.shape[0] == 1:
                return _constant([node.col_sums], count)
            case MergedColumns():
                return _shared_out(node, plan(node.inner), count, context)
            case Transposed(inner):
                turned = plan(inner)
                return Draws(turned.seconds, lambda rng: turned.make(rng).swapaxes(1, 2))
            case Blocks():
                return _summed(node, [plan(inner) for _, inner in node.parts], count)
        assert isinstance(node, Core)
        if method == "markov":
            chain = Chain(node.problem, steps)
            return Draws(chain.seconds(count), lambda rng: chain.draw(count, rng, context))
        sampler = choose_sampler(node.problem, count)
        return Draws(count * sampler.cost.draw_seconds, lambda rng: sampler.draw(count, rng, context))

    return plan(reduce_problem(problem))


def _storage(problem: Problem, count: int) -> Plan:
    cells = min(count * math.prod(problem.shape), _MOST_CELLS)
    return Plan("storage", cells * _WRITE_SECONDS, 8.0 * _COPIES * cells)


def _constant(table: Any, count: int) -> Draws:
    return Draws(0.0, lambda rng: np.broadcast_to(np.array(table, dtype=np.int64), (count, *np.shape(table))))


def _summed(node: Blocks, parts: list[Draws], count: int) -> Draws:
    def make(rng: Generator) -> Tables:
        tables = np.zeros((count, *node.shape), dtype=np.int64)
        for (block, _), part in zip(node.parts, parts):
            rows, cols = np.ix_(block.rows, block.cols)
            tables[:, rows, cols] += part.make(rng)
        return tables

    return Draws(sum(part.seconds for part in parts), make)


def _shared_out(node: MergedColumns, inner: Draws, count: int, context: Context) -> Draws:
    m, n = node.merged.shape[0], len(node.col_sums)
    groups: list[list[int]] = [[] for _ in node.merged.col_sums]
    for j, group in enumerate(node.group_of):
        groups[group].append(j)
    sharers = [choose_central(m, [node.col_sums[j] for j in cols], count) for cols in groups]
    table_seconds = sum(sharer.seconds for sharer in sharers)

    def make(rng: Generator) -> Tables:
        merged, tables = inner.make(rng), np.empty((count, m, n), dtype=np.int64)

        def fill(indices: range, child: Generator) -> None:
            part = slice(indices.start, indices.stop)
            for group, cols in enumerate(groups):
                shares = sharers[group].draw(merged[part, :, group], child)
                tables[part, :, cols if len(groups) > 1 else slice(None)] = shares

        list(map_chunks(fill, count, math.ceil(_CHUNK_SECONDS / table_seconds), rng, context, "Drawing tables"))
        return tables

    return Draws(inner.seconds + count * table_seconds, make)
