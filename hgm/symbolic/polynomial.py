"""Z as a polynomial: one term for each table."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import gmpy2
import numpy as np
import sympy
from gmpy2 import mpq

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import multiply_all
from hgm.errors import TooLargeError
from hgm.problem.margins import Margin
from hgm.runtime.context import DEFAULT_MAX_SECONDS, Context
from hgm.symbolic.costs import expression_cost
from hgm.symbolic.expressions import Expressions, as_rational, read_table_odds
from hgm.symbolic.sums import sum_of_products

MAX_TERMS = 100_000
MAX_CELLS = 100 * MAX_TERMS  # in all the tables together


def z_polynomial(
    row_sums: Any, col_sums: Any, p: Any = None, *, max_seconds: float | None = DEFAULT_MAX_SECONDS
) -> sympy.Expr:
    """Z, the sum of p^u / u! over all tables u, for margins with at most 100,000 tables.

    Parameters
    ----------
    row_sums, col_sums : sequences of non-negative integers, with equal totals
    p : matrix of non-negative numbers or sympy expressions, optional
        By default the symbols p_1_1, p_1_2, ...
    max_seconds : float or None
        Work estimated to take longer raises TooLargeError.

    Returns
    -------
    sympy.Expr

    Examples
    --------
    >>> z_polynomial([2, 1], [2, 1])
    p_1_1**2*p_2_2/2 + p_1_1*p_1_2*p_2_1
    """
    context = Context(max_seconds=max_seconds)
    rows, cols, odds = read_table_odds(row_sums, col_sums, p)
    tables = list_tables(rows, cols, odds, 1, context)
    return table_sum(tables, odds, [1] * len(tables))


def list_tables(rows: Margin, cols: Margin, odds: Expressions, sums: float, context: Context) -> Array:
    """Every table, flattened. Refuse if `sums` sums over them are past the limits."""
    instead = "give p as numbers to TableDistribution"
    most = int(min(MAX_TERMS / sums, MAX_CELLS / (len(rows) * len(cols))))
    if (tables := _tables(rows, cols, most)) is None:
        limit = f"{MAX_TERMS:,} terms or {MAX_CELLS:,} cells in their tables"
        raise TooLargeError(f"the polynomial would be past the limit of {limit}", instead)
    numbers = [number for row in odds for cell in row for number in cell.atoms(sympy.Rational)]
    number_bits = max((math.log2(max(abs(number.p), 1) * number.q) for number in numbers), default=0)
    bits = math.fsum(math.lgamma(count + 1) for count in rows) / math.log(2) + sum(rows) * number_bits
    terms = len(tables) * sums
    expression_cost(terms / 4, terms, bits).require(context.max_seconds, "the polynomial", instead)
    return tables


def table_sum(tables: Array, odds: Expressions, multipliers: Sequence[int | mpq]) -> sympy.Expr:
    """The sum of multiplier * p^u / u!."""
    cells = [cell for row in odds for cell in row]
    power, factorial = cache(lambda index, count: cells[index] ** count), cache(gmpy2.fac)
    terms = []
    for table, multiplier in zip(tables.tolist(), multipliers):
        if multiplier:
            filled = [(index, count) for index, count in enumerate(table) if count]
            coefficient = mpq(multiplier, multiply_all([factorial(count) for _, count in filled]))
            terms.append([as_rational(coefficient), *(power(*cell) for cell in filled)])
    return sum_of_products(terms, cells)


def _tables(rows: Margin, cols: Margin, most: int) -> Array | None:
    """Fill one cell at a time in all partial tables. Each can be completed, so stop once they are more than `most`."""
    room = np.array([cols], dtype=np.int64)  # for each partial table, what each column still lacks
    choices = []
    for count in rows:
        left, later = np.full(len(room), count), room.sum(axis=1)
        for j in range(len(cols)):
            later -= room[:, j]
            low = np.maximum(0, left - later)
            options = np.minimum(left, room[:, j]) - low + 1
            if options.sum(dtype=float) > most:
                return None
            parents, cell = None, low
            if options.max() > 1:
                parents = np.repeat(np.arange(len(room)), options)
                cell = low[parents] + np.arange(len(parents)) - (np.cumsum(options) - options)[parents]
                room, left, later = room[parents], left[parents], later[parents]
            room[:, j] -= cell
            left -= cell
            choices.append((parents, cell))
    tables, chosen = np.empty((len(room), len(choices)), dtype=np.int64), np.arange(len(room))
    for index, (parents, cell) in reversed(list(enumerate(choices))):
        tables[:, index] = cell[chosen]
        chosen = chosen if parents is None else parents[chosen]
    return tables
