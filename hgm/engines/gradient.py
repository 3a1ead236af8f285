"""dZ/dp_ij, which is Z with row sum i and column sum j lowered by one."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import gmpy2
import numpy as np
from gmpy2 import mpq

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import LOG_PRECISION, Product
from hgm.arithmetic.values import as_fraction, exponential, require_fractions
from hgm.engines.choose import plan_moments
from hgm.errors import NoTableError
from hgm.problem.forest import Cell
from hgm.problem.margins import shifted
from hgm.problem.moments import Moments, Wanted
from hgm.problem.problem import Problem
from hgm.problem.support import underflowed_cells
from hgm.runtime.context import Context

_WHAT = "the gradient"


@dataclass(frozen=True)
class _Multiples:
    """Derivatives that are multiples of one Z, which is then written out only once."""

    z: Product
    factors: dict[Cell, mpq]
    lost: list[Cell]  # positive, but their float means are too small for a double


def gradient(problem: Problem, moments: Moments | None, context: Context, *, exact: bool) -> Array:
    """`moments` is None if no table fits."""
    odds = np.array(problem.odds, dtype=object)
    zeros = (odds == 0) & np.outer(np.array(problem.row_sums) > 0, np.array(problem.col_sums) > 0)
    if zeros.any(axis=1).sum() < zeros.any(axis=0).sum():
        return gradient(problem.transposed(), moments and moments.transposed(), context, exact=exact).T

    parts = [] if moments is None else [_multiples(problem, moments, {j: j for j in range(problem.shape[1])})]
    if exact:
        _require_fractions(parts, context, int(zeros.sum()))
    parts += _at_zeros(problem, zeros, context, exact)
    if exact:
        return _fractions(problem.shape, parts, context)
    lost = [cell for part in parts for cell in part.lost]
    return _floats(problem.shape, [*parts, *_one_by_one(problem, lost, context)])


def _multiples(problem: Problem, moments: Moments, columns: dict[int, int]) -> _Multiples:
    """Z E[U] / p in some columns of a problem. `columns` maps them to those of the gradient."""
    if moments.mean.dtype == object:
        known, lost = moments.mean.astype(bool), np.zeros(problem.shape, bool)
    else:
        known = moments.mean >= sys.float_info.min
        lost = underflowed_cells(problem, moments.mean)
    cells = [(i, j, place) for i in range(problem.shape[0]) for j, place in columns.items()]
    factors = {(i, place): mpq(moments.mean[i, j]) / problem.odds[i][j] for i, j, place in cells if known[i, j]}
    return _Multiples(moments.z, factors, [(i, place) for i, j, place in cells if lost[i, j]])


def _at_zeros(problem: Problem, zeros: Array, context: Context, exact: bool) -> Iterator[_Multiples]:
    """Move one unit of column j to a new column whose odds are 1 where p_ij = 0. Its Z E[U_i] is dZ/dp_ij."""
    cols = np.flatnonzero(zeros.any(axis=0)).tolist()
    for done, j in enumerate(cols):
        odds = tuple((*row, mpq(int(zero))) for row, zero in zip(problem.odds, zeros[:, j]))
        moved = Problem(problem.row_sums, (*shifted(problem.col_sums, j, -1), 1), odds)
        with suppress(NoTableError):
            yield _multiples(moved, _evaluate_one_of(len(cols) - done, moved, context, exact), {problem.shape[1]: j})


def _one_by_one(problem: Problem, cells: list[Cell], context: Context) -> Iterator[_Multiples]:
    for done, (i, j) in enumerate(cells):
        lowered = problem.lowered(i, j)
        yield _Multiples(_evaluate_one_of(len(cells) - done, lowered, context, False).z, {(i, j): mpq(1)}, [])


def _evaluate_one_of(count: int, problem: Problem, context: Context, exact: bool) -> Moments:
    plan = plan_moments(problem, Wanted(exact), context)
    rest = replace(plan, seconds=plan.seconds * count)
    rest.require(context.max_seconds, f"{_WHAT} where p or the mean is 0", "elsewhere it is z() * mean() / p")
    return plan.run()


def _require_fractions(parts: list[_Multiples], context: Context, more: int = 0) -> None:
    bits = max((part.z.bits() for part in parts), default=0)
    require_fractions(bits, more + sum(len(part.factors) for part in parts), context, _WHAT, "use mean()")


def _fractions(shape: tuple[int, int], parts: list[_Multiples], context: Context) -> Array:
    _require_fractions(parts, context)
    values = np.full(shape, mpq(0))
    for part in parts:
        z = as_fraction(part.z, context, _WHAT, "use mean()")
        for cell, factor in part.factors.items():
            values[cell] = z * factor
    return values


def _floats(shape: tuple[int, int], parts: list[_Multiples]) -> Array:
    """float64, or objects if some value is an mpfr."""
    values = np.full(shape, 0.0, dtype=object)
    with gmpy2.context(precision=LOG_PRECISION):
        for part in parts:
            log_z = part.z.log()
            for cell, factor in part.factors.items():
                values[cell] = exponential(log_z + gmpy2.log(factor), _WHAT, "use mean() and log_z()")
    return values.astype(float) if all(isinstance(value, float) for value in values.flat) else values
