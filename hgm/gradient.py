"""dZ/dp_ij, which is Z with row sum i and column sum j lowered by one."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from gmpy2 import mpq

from hgm.errors import NoTableError
from hgm.evaluation import evaluate, plan_evaluation
from hgm.problem.moments import Array, Moments
from hgm.problem.problem import Problem
from hgm.problem.product import Product
from hgm.runtime.settings import Settings


def gradient_products(problem: Problem, moments: Moments | None, settings: Settings, *, exact: bool) -> Array:
    """A Product for each cell, or None where the derivative is 0. `moments` is None if no table fits."""
    odds = np.array(problem.odds, dtype=object)
    products = np.full(problem.shape, None)
    if moments is not None:
        for i, j in zip(*np.nonzero(moments.mean)):
            products[i, j] = _times(moments.z, mpq(moments.mean[i, j]) / odds[i, j])
    zeros = (odds == 0) & np.outer(np.array(problem.row_sums) > 0, np.array(problem.col_sums) > 0)
    if zeros.any(axis=1).sum() < zeros.any(axis=0).sum():
        _fill_zeros(problem.transposed(), zeros.T, products.T, settings, exact)
    else:
        _fill_zeros(problem, zeros, products, settings, exact)
    return products


def _fill_zeros(problem: Problem, zeros: Array, products: Array, settings: Settings, exact: bool) -> None:
    """Move one unit of column j to a new column whose odds are 1 where p_ij = 0. Its Z E[U_i] is dZ/dp_ij."""
    cols = np.flatnonzero(zeros.any(axis=0))
    for done, j in enumerate(cols):
        col_sums = (*(count - int(b == j) for b, count in enumerate(problem.col_sums)), 1)
        odds = tuple((*row, mpq(int(zero))) for row, zero in zip(problem.odds, zeros[:, j]))
        moved = Problem(problem.row_sums, col_sums, odds)
        with suppress(NoTableError):
            plan = plan_evaluation(moved, settings, exact=exact)
            rest = replace(plan, seconds=plan.seconds * (len(cols) - done))
            rest.require(settings.max_seconds, "the gradient at the zeros of p", "elsewhere it is z() * mean() / p")
            moments = evaluate(moved, settings, exact=exact)
            for i in np.flatnonzero(moments.mean[:, -1]):
                products[i, j] = _times(moments.z, mpq(moments.mean[i, -1]))


def _times(z: Product, factor: mpq) -> Product:
    """Z's long factor is nearly the denominator of every mean, so cancelling them is quick."""
    ratio = mpq(*z.ratio) * factor
    return replace(z, ratio=(ratio.numerator, ratio.denominator))
