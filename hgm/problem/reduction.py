"""Reduce a problem to its cores, and assemble its moments from theirs.

A core is at least 2x2, is one block (see `split_into_blocks`), and has no two proportional rows or columns.
Independence and every other p of rank one have no core at all.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from gmpy2 import mpq

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import Product
from hgm.problem.moments import Moments
from hgm.problem.problem import Problem
from hgm.problem.support import Block, split_into_blocks


@dataclass(frozen=True)
class Request:
    exact: bool
    covariance: bool
    solve_core: Callable[[Problem], Moments]
    variance: bool = False  # covariances need it; alone, it takes no array of shape (m, n, m, n) but the cores'

    def array(self, values: object) -> Array:
        """Rationals, in the arithmetic that was asked for."""
        return np.array(values, dtype=object if self.exact else float)

    def zeros(self, *shape: int) -> Array:
        return np.full(shape, self.array(mpq(0)))

    def zero_spread(self, shape: tuple[int, int]) -> tuple[Array | None, Array | None]:
        """A covariance and a variance of 0, where they were asked for."""
        return self.zeros(*shape, *shape) if self.covariance else None, self.zeros(*shape) if self.variance else None


class Reduction(ABC):
    @abstractmethod
    def cores(self) -> list[Problem]: ...

    @abstractmethod
    def moments(self, request: Request) -> Moments: ...

    def merges(self) -> list["MergedColumns"]:
        """The stages that spread the cores' moments over more cells."""
        return []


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
        moments = request.solve_core(self.problem)
        if moments.cov is None:
            return moments
        var = np.einsum("ijij->ij", moments.cov).copy()
        return Moments(moments.z, moments.mean, moments.cov if request.covariance else None, var)


@dataclass(frozen=True)
class SingleCell(Reduction):
    problem: Problem

    def cores(self) -> list[Problem]:
        return []

    def moments(self, request: Request) -> Moments:
        count = self.problem.total
        z = Product(powers=((self.problem.odds[0][0], count),), below=(count,))
        return Moments(z, request.array([[mpq(count)]]), *request.zero_spread((1, 1)))


@dataclass(frozen=True)
class Transposed(Reduction):
    inner: Reduction

    def cores(self) -> list[Problem]:
        return self.inner.cores()

    def merges(self) -> list["MergedColumns"]:
        return self.inner.merges()

    def moments(self, request: Request) -> Moments:
        return self.inner.moments(request).transposed()


@dataclass(frozen=True)
class Blocks(Reduction):
    shape: tuple[int, int]
    parts: list[tuple[Block, Reduction]]

    def cores(self) -> list[Problem]:
        return [core for _, inner in self.parts for core in inner.cores()]

    def merges(self) -> list["MergedColumns"]:
        return [merge for _, inner in self.parts for merge in inner.merges()]

    def moments(self, request: Request) -> Moments:
        z, mean = Product(), request.zeros(*self.shape)
        cov, var = request.zero_spread(self.shape)
        for block, inner in self.parts:
            part = inner.moments(request)
            z *= part.z
            mean[np.ix_(block.rows, block.cols)] += part.mean
            if cov is not None:
                cov[np.ix_(block.rows, block.cols, block.rows, block.cols)] += part.cov
            if var is not None:
                var[np.ix_(block.rows, block.cols)] += part.var
        return Moments(z, mean, cov, var)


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

    def merges(self) -> list["MergedColumns"]:
        return [self, *self.inner.merges()]

    def moments(self, request: Request) -> Moments:
        inner, group_sums = self.inner.moments(request), self.merged.col_sums
        z = inner.z * Product(powers=tuple(zip(self.scales, self.col_sums)), above=group_sums, below=self.col_sums)
        shares = [mpq(count, group_sums[group]) for count, group in zip(self.col_sums, self.group_of)]
        mean = inner.mean[:, self.group_of] * request.array(shares)
        if inner.var is None:
            return Moments(z, mean)
        # With w the shares and J the group's sum, Cov U = w_j w_b Cov T + E Cov(U | T), where
        # Cov(U_ij, U_ab | T) = w_j (d_jb - w_b) T_i (d_ia J - T_a) / (J - 1).
        w = request.array(shares)
        gaps = request.array([mpq(max(count - 1, 1)) for count in group_sums])
        spread = (inner.mean * _sums_of_others(inner.mean) - inner.var) / gaps  # E[T_i (J - T_i)] / (J - 1)
        unshared = request.array([share * (1 - share) for share in shares])
        var = inner.var[:, self.group_of] * w**2 + spread[:, self.group_of] * unshared
        if inner.cov is None:
            return Moments(z, mean, None, var)

        # Adding long fractions takes a gcd, so all pairs of distinct columns in a group share one sum.
        distinct, downs = inner.cov.copy(), []
        for group, gap in enumerate(gaps):
            down = -(inner.cov[:, group, :, group] + np.outer(inner.mean[:, group], inner.mean[:, group])) / gap
            np.fill_diagonal(down, spread[:, group])
            distinct[:, group, :, group] -= down
            downs.append(down)
        cov = distinct[:, self.group_of][..., self.group_of] * np.outer(w, w)[:, None, :]
        for j, group in enumerate(self.group_of):
            cov[:, j, :, j] = inner.cov[:, group, :, group] * w[j] ** 2 + downs[group] * unshared[j]
        return Moments(z, mean, cov, var)


def _sums_of_others(matrix: Array) -> Array:
    """Each column's sum without each row. Subtracting the row from the whole sum would cancel in floats."""
    others = matrix * 0
    others[1:] += np.cumsum(matrix, axis=0)[:-1]
    others[:-1] += np.cumsum(matrix[::-1], axis=0)[-2::-1]
    return others


def _merge_columns(problem: Problem) -> MergedColumns | None:
    groups: dict[tuple[mpq, ...], int] = {}
    group_of, scales = [], []
    for column, copies in groupby(problem.columns):
        scale, count = next(filter(None, column)), len(list(copies))
        scales += [scale] * count
        group_of += [groups.setdefault(tuple(odds / scale for odds in column), len(groups))] * count
    if len(groups) == len(group_of):
        return None
    sums = [0] * len(groups)
    for group, count in zip(group_of, problem.col_sums):
        sums[group] += count
    merged = Problem(problem.row_sums, tuple(sums), tuple(zip(*groups)))
    return MergedColumns(problem.col_sums, group_of, scales, merged, reduce_problem(merged))
