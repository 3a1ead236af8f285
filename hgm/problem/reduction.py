"""Reduce a problem to its cores, and assemble its moments from theirs.

A core is at least 2x2, is one block (see `split_into_blocks`), and has no two proportional rows or columns.
Independence and every other p of rank one have no core at all.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from hgm.problem.moments import Array, Moments
from hgm.problem.problem import Problem
from hgm.problem.product import Product
from hgm.problem.support import Block, split_into_blocks


@dataclass(frozen=True)
class Request:
    exact: bool
    covariance: bool
    solve_core: Callable[[Problem], Moments]

    def array(self, values: object) -> Array:
        """Rationals, in the arithmetic that was asked for."""
        return np.array(values, dtype=object if self.exact else float)

    def zeros(self, *shape: int) -> Array:
        return np.full(shape, self.array(mpq(0)))


class Reduction(ABC):
    @abstractmethod
    def cores(self) -> list[Problem]: ...

    @abstractmethod
    def moments(self, request: Request) -> Moments: ...


def reduce_problem(problem: Problem) -> Reduction:
    """Raise NoTableError if no table fits the zeros of p."""
    blocks = split_into_blocks(problem)
    if len(blocks) == 1 and blocks[0].problem.shape == problem.shape:
        return _reduce_block(blocks[0].problem)
    return Blocks(problem.shape, [(block, _reduce_block(block.problem)) for block in blocks])


def _reduce_block(problem: Problem) -> Reduction:
    if problem.shape == (1, 1):
        return SingleCell(problem)
    if merged := _merge_columns(problem):
        return merged
    if merged := _merge_columns(problem.transposed()):
        return Transposed(merged)
    return Core(problem)


@dataclass(frozen=True)
class Core(Reduction):
    problem: Problem

    def cores(self) -> list[Problem]:
        return [self.problem]

    def moments(self, request: Request) -> Moments:
        return request.solve_core(self.problem)


@dataclass(frozen=True)
class SingleCell(Reduction):
    problem: Problem

    def cores(self) -> list[Problem]:
        return []

    def moments(self, request: Request) -> Moments:
        count = self.problem.total
        z = Product(powers=((self.problem.odds[0][0], count),), below=(count,))
        return Moments(z, request.array([[mpq(count)]]), request.zeros(1, 1, 1, 1) if request.covariance else None)


@dataclass(frozen=True)
class Transposed(Reduction):
    inner: Reduction

    def cores(self) -> list[Problem]:
        return self.inner.cores()

    def moments(self, request: Request) -> Moments:
        return self.inner.moments(request).transposed()


@dataclass(frozen=True)
class Blocks(Reduction):
    shape: tuple[int, int]
    parts: list[tuple[Block, Reduction]]

    def cores(self) -> list[Problem]:
        return [core for _, inner in self.parts for core in inner.cores()]

    def moments(self, request: Request) -> Moments:
        z, mean = Product(), request.zeros(*self.shape)
        cov = request.zeros(*self.shape, *self.shape) if request.covariance else None
        for block, inner in self.parts:
            part = inner.moments(request)
            z *= part.z
            mean[np.ix_(block.rows, block.cols)] += part.mean
            if cov is not None:
                cov[np.ix_(block.rows, block.cols, block.rows, block.cols)] += part.cov
        return Moments(z, mean, cov)


@dataclass(frozen=True)
class MergedColumns(Reduction):
    """Proportional columns act as one. Given its counts T, they share them by the central hypergeometric law."""

    col_sums: tuple[int, ...]
    group_of: list[int]
    scales: list[mpq]  # column j is scales[j] times its group's column
    merged: Problem
    inner: Reduction

    def cores(self) -> list[Problem]:
        return self.inner.cores()

    def moments(self, request: Request) -> Moments:
        inner, group_sums = self.inner.moments(request), self.merged.col_sums
        z = inner.z * Product(powers=tuple(zip(self.scales, self.col_sums)), above=group_sums, below=self.col_sums)
        shares = [mpq(count, group_sums[group]) for count, group in zip(self.col_sums, self.group_of)]
        mean = inner.mean[:, self.group_of] * request.array(shares)
        return Moments(z, mean, None if inner.cov is None else self._cov(inner.mean, inner.cov, shares, request))

    def _cov(self, merged_mean: Array, merged_cov: Array, shares: list[mpq], request: Request) -> Array:
        # With w the shares and J the group's sum, Cov U = w_j w_b Cov T + E Cov(U | T), where
        # Cov(U_ij, U_ab | T) = w_j (d_jb - w_b) T_i (d_ia J - T_a) / (J - 1).
        w = request.array(shares)
        cov: Array = merged_cov[:, self.group_of][..., self.group_of] * np.outer(w, w)[:, None, :]
        rows = range(len(merged_mean))
        for group, count in enumerate(self.merged.col_sums):
            cols = [j for j, home in enumerate(self.group_of) if home == group]
            if len(cols) == 1:
                continue
            across = -np.outer(w[cols], w[cols])
            np.fill_diagonal(across, request.array([shares[j] * (1 - shares[j]) for j in cols]))
            down = -(merged_cov[:, group, :, group] + np.outer(merged_mean[:, group], merged_mean[:, group]))
            np.fill_diagonal(down, mpq(0))
            np.fill_diagonal(down, -down.sum(axis=1))  # J - T_i as a sum, which does not cancel
            cov[np.ix_(rows, cols, rows, cols)] += (down / (count - 1))[:, None, :, None] * across[:, None, :]
        return cov


def _merge_columns(problem: Problem) -> MergedColumns | None:
    groups: dict[tuple[mpq, ...], int] = {}
    group_of, scales = [], []
    for column in problem.columns:
        scales.append(next(filter(None, column)))
        group_of.append(groups.setdefault(tuple(odds / scales[-1] for odds in column), len(groups)))
    if len(groups) == len(group_of):
        return None
    sums = [0] * len(groups)
    for group, count in zip(group_of, problem.col_sums):
        sums[group] += count
    merged = Problem(problem.row_sums, tuple(sums), tuple(zip(*groups)))
    return MergedColumns(problem.col_sums, group_of, scales, merged, reduce_problem(merged))
