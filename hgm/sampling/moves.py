"""Moves of the Markov chain, on a stack of tables.

Both kinds of move keep the law. Which cells they touch does not depend on the tables, so all chains move together.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from hgm.numeric.tree import heaviest_tree
from hgm.problem.moments import Array
from hgm.sampling.streams import Tables
from hgm.sampling.variates import binomial, log_binomial_weight, log_poisson


@dataclass(frozen=True)
class Cycle:
    rows: Array
    cols: Array
    signs: Array


@dataclass(frozen=True)
class CellTree:
    """Cells that join the rows and columns. Adding `flows @ change` to them changes the margins, rows first."""

    rows: Array
    cols: Array
    flows: Array

    @classmethod
    def heaviest(cls, weights: Array) -> Self:
        m, n = weights.shape
        graph = np.full((m + n, m + n), -np.inf)
        graph[:m, m:], graph[m:, :m] = weights, weights.T
        tree = heaviest_tree(graph)
        children, signs = np.array(tree.order[1:]), np.repeat([1, -1], [m, n])
        rows, cols = np.minimum(children, tree.parents), np.maximum(children, tree.parents) - m
        flows = tree.below.astype(np.int64) * signs * signs[children, None]
        is_cell = (rows < m) & (cols >= 0)  # false only between parts that are joined by means which underflow
        return cls(rows[is_cell], cols[is_cell], flows[is_cell])


def _noisy_logs(weights: Array, rng: Generator) -> Array:
    """The largest of these falls on each entry with a chance proportional to its weight."""
    with np.errstate(divide="ignore"):
        logs: Array = np.log(weights) + rng.gumbel(size=weights.shape)
    return logs


def pair_rows(coupling: Array, rng: Generator) -> Array:
    """Disjoint pairs, which favour rows that have much to exchange."""
    single, pairs = rng.permutation(len(coupling)), []
    while len(single) > 1:
        partner = 1 + int(_noisy_logs(coupling[single[0], single[1:]], rng).argmax())
        pairs.append((single[0], single[partner]))
        single = np.delete(single, [0, partner])
    return np.transpose(pairs)


def redraw_pairs(tables: Tables, means: Array, first: Array, second: Array, rng: Generator) -> None:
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


def choose_cycles(means: Array, rng: Generator) -> list[Cycle]:
    """For each edge of a random heavy spanning tree, the cycle that the next heaviest cell across it closes.

    Any cycle can come up, so the chain reaches every table, whatever the zeros of p.
    """
    m, n = means.shape
    weights = _noisy_logs(means, rng)
    tree = CellTree.heaviest(weights)
    weights[tree.rows, tree.cols] = -np.inf
    closers = set()
    for flow in tree.flows:
        across = np.where(flow[:m, None] + flow[m:], weights, -np.inf)
        if across.max() > -np.inf:
            closers.add(divmod(int(across.argmax()), n))
    cycles = []
    for i, j in sorted(closers):
        signs = -tree.flows[:, i] - tree.flows[:, m + j]
        path = signs != 0
        cycles.append(Cycle(np.append(tree.rows[path], i), np.append(tree.cols[path], j), np.append(signs[path], 1)))
    return cycles


def shift(tables: Tables, means: Array, cycle: Cycle, rng: Generator) -> None:
    """A Metropolis move round the cycle, of about two standard deviations."""
    rates = means[cycle.rows, cycle.cols]
    deviation = math.sqrt(rates.min() / (rates.min() / rates).sum())
    amounts = np.rint(rng.normal(0, 1 + 2 * deviation, len(tables))).astype(np.int64)
    old = tables[:, cycle.rows, cycle.cols]
    new = old + amounts[:, None] * cycle.signs
    log_old, log_new = log_poisson(np.stack([old, new]), rates).sum(axis=2)
    accepted = log_new + rng.standard_exponential(len(tables)) > log_old
    tables[:, cycle.rows, cycle.cols] = np.where(accepted[:, None], new, old)
