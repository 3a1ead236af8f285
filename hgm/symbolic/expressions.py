"""Users' numbers and sympy expressions, validated."""

from typing import Any, NamedTuple

import sympy
from gmpy2 import mpq

from hgm.errors import InputError, TooLargeError
from hgm.problem.margins import Margin
from hgm.symbolic.rational import as_text
from hgm.tables.arguments import read_problem
from hgm.tables.numbers import cell_name, to_rational, to_rows

MAX_TABLE_CELLS = 10_000  # making their symbols takes a good part of a second

Expressions = list[list[sympy.Expr]]


class SymbolicProblem(NamedTuple):
    row_sums: Margin
    col_sums: Margin
    odds: Expressions

    def transposed(self) -> "SymbolicProblem":
        return SymbolicProblem(self.col_sums, self.row_sums, list(map(list, zip(*self.odds))))


def to_expression(value: Any, place: str) -> sympy.Expr:
    """A float is the decimal that it prints as, inside an expression too. Text is read only as a number."""
    if not isinstance(value, sympy.Expr):
        return as_rational(to_rational(value, place))
    if value.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo) or not value.is_commutative:
        raise InputError(f"{place} is {as_text(value)}, not a finite scalar")
    return value.xreplace({part: as_rational(to_rational(part, place)) for part in value.atoms(sympy.Float)})


def to_expressions(matrix: Any, name: str, shape: tuple[int, int]) -> Expressions:
    """A matrix of this shape. None is the matrix of the symbols name_1_1, name_1_2, ..."""
    if matrix is None:
        return [[sympy.Symbol(f"{name}_{i + 1}_{j + 1}") for j in range(shape[1])] for i in range(shape[0])]
    rows = to_rows(matrix, name)
    if (len(rows), len(rows[0])) != shape:
        raise InputError(f"{name} is {len(rows)}x{len(rows[0])} but must be {shape[0]}x{shape[1]}")
    return [[to_expression(value, cell_name(name, i, j)) for j, value in enumerate(row)] for i, row in enumerate(rows)]


def read_table_odds(row_sums: Any, col_sums: Any, p: Any) -> SymbolicProblem:
    """Margins and odds as `TableDistribution` takes them, but with symbols allowed, and by default."""
    margins, labels, _ = read_problem(row_sums, col_sums, None)
    if margins.shape[0] * margins.shape[1] > MAX_TABLE_CELLS:
        raise TooLargeError(f"the table is past the limit of {MAX_TABLE_CELLS:,} cells for symbolic work")
    odds = to_expressions(None if p is None else labels.align(p, "p")[0], "p", margins.shape)
    for i, row in enumerate(odds):
        for j, cell in enumerate(row):
            if cell.is_number and cell.is_negative:
                raise InputError(f"{cell_name('p', i, j)} is negative")
    return SymbolicProblem(margins.row_sums, margins.col_sums, odds)


def as_rational(number: mpq) -> sympy.Rational:
    """`sympify` may turn an mpq into a Float, and `Rational` would repeat the gcd."""
    return sympy.Rational.from_coprime_ints(int(number.numerator), int(number.denominator))
