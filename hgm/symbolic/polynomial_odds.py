"""Odds as polynomials with integer coefficients, and how many terms their Z can have."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import sympy
from flint import fmpz_mpoly, fmpz_mpoly_ctx
from gmpy2 import mpq
from sympy.polys.polyutils import parallel_dict_from_expr

from hgm.engines.walk.scaling import least_price, rational_gcd
from hgm.problem.margins import Margin
from hgm.symbolic.costs import MAX_TERMS, expanded_size, subsets
from hgm.symbolic.expressions import Expressions
from hgm.symbolic.rational import variables

_MOST_VARIABLES = 100  # each term lists an exponent for every one
_I = sympy.Dummy()  # sympy would take the imaginary unit for a coefficient

Columns = Sequence[Sequence[fmpz_mpoly]]


@dataclass(frozen=True)
class PolynomialOdds:
    """p_ij is contents[i][j] * parts[i][j] at the `generators`, which are symbols or such as 1 / s and exp(s)."""

    contents: list[list[mpq]]
    parts: list[list[fmpz_mpoly]]  # 1 for a number that is not negative
    generators: Sequence[sympy.Expr]


def read_polynomials(odds: Expressions) -> PolynomialOdds | None:
    """None if the odds have too many symbols or terms."""
    cells = list(dict.fromkeys(cell for row in odds for cell in row))
    if len({part for cell in cells for part in variables(cell)}) > _MOST_VARIABLES:
        return None
    if sum(expanded_size(cell)[0] for cell in cells) > MAX_TERMS / 10:  # sympy multiplies out slowly
        return None
    polynomials, generators = parallel_dict_from_expr([cell.xreplace({sympy.I: _I}) for cell in cells])
    ring = fmpz_mpoly_ctx.get(("v", len(generators)), "lex")
    factors = {cell: _primitive(polynomial, ring) for cell, polynomial in zip(cells, polynomials)}
    contents, parts = ([[factors[cell][which] for cell in row] for row in odds] for which in (0, 1))
    return PolynomialOdds(contents, parts, [generator.xreplace({_I: sympy.I}) for generator in generators])


def _primitive(polynomial: dict[tuple[int, ...], sympy.Rational], ring: fmpz_mpoly_ctx) -> tuple[mpq, fmpz_mpoly]:
    terms = {powers: mpq(number.p, number.q) for powers, number in polynomial.items() if number}
    if not terms:
        return mpq(0), ring.constant(1)
    content = rational_gcd(list(terms.values()))
    return content, ring.from_dict({powers: int(number / content) for powers, number in terms.items()})


def most_terms(columns: Columns, row_sums: Margin, col_sums: Margin) -> float:
    """A bound on the terms of Z: by its degree in each variable, or by the ways to deal counts to the monomials."""

    def most(weights: list[list[int]]) -> int:
        return -least_price([[-weight for weight in column] for column in weights], row_sums, col_sums)

    degrees = [[list(map(int, cell.degrees())) for cell in column] for column in columns]
    count = len(degrees[0][0])
    by_degree = math.prod(1 + most([[cell[v] for cell in column] for column in degrees]) for v in range(count))
    monomials = {powers for column in columns for cell in column for powers in cell.monoms()}
    units = most([[int(any(cell)) for cell in column] for column in degrees])
    return min(by_degree, subsets(units + len(monomials) - 1, units))
