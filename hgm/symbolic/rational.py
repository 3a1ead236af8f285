"""Rational functions in lowest terms, on FLINT's multivariate polynomials, and their exchange with sympy."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import sympy
from flint import fmpq_mpoly, fmpq_mpoly_ctx, fmpz_mpoly, fmpz_mpoly_ctx
from sympy.printing.str import StrPrinter

from hgm.errors import InputError
from hgm.report.numbers import format_whole
from hgm.symbolic.sums import sum_of_products

_LONGEST_FACTORED = 200  # terms; factors do not make a longer numerator readable


class RationalFunction:
    """numerator / denominator, with no common factor. It mixes with integers."""

    __slots__ = ("denominator", "numerator")

    def __init__(self, numerator: fmpz_mpoly, denominator: fmpz_mpoly) -> None:
        self.numerator, self.denominator = numerator, denominator

    def __bool__(self) -> bool:
        return bool(self.numerator)

    def __neg__(self) -> "RationalFunction":
        return RationalFunction(-self.numerator, self.denominator)

    def __add__(self, other: "RationalFunction | int") -> "RationalFunction":
        if isinstance(other, int):
            return RationalFunction(self.numerator + self.denominator * other, self.denominator) if other else self
        shared = self.denominator.gcd(other.denominator)  # only its factors can cancel
        mine, theirs = self.denominator / shared, other.denominator / shared
        numerator = self.numerator * theirs + other.numerator * mine
        common = numerator.gcd(shared)
        return RationalFunction(numerator / common, mine * (other.denominator / common))

    __radd__ = __add__

    def __sub__(self, other: "RationalFunction | int") -> "RationalFunction":
        return self + -other

    def __mul__(self, other: "RationalFunction | int") -> "RationalFunction":
        if isinstance(other, int):
            if other in (1, -1):
                return self if other == 1 else -self
            other = RationalFunction(self.numerator * 0 + other, self.denominator**0)
        left, right = self.numerator.gcd(other.denominator), other.numerator.gcd(self.denominator)
        numerator = (self.numerator / left) * (other.numerator / right)
        return RationalFunction(numerator, (self.denominator / right) * (other.denominator / left))

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "RationalFunction":
        if exponent < 0:
            return RationalFunction(self.denominator**-exponent, self.numerator**-exponent)
        return RationalFunction(self.numerator**exponent, self.denominator**exponent)

    def __truediv__(self, other: "RationalFunction") -> "RationalFunction":
        return self * other**-1


class FunctionField:
    """The rational functions of whatever some expressions hold: symbols, and parts such as sqrt(2) or exp(s)."""

    def __init__(self, expressions: Iterable[sympy.Expr]) -> None:
        self._variables = list(dict.fromkeys(part for whole in expressions for part in variables(whole)))
        self._variables.sort(key=sympy.default_sort_key)
        self._ring = fmpz_mpoly_ctx.get(("v", max(1, len(self._variables))), "lex")
        self._generators = dict(zip(self._variables, self._ring.gens()))
        self._factored: dict[str, tuple[int, list[tuple[sympy.Expr, int]]]] = {}
        self._power = cache(lambda index, exponent: self._variables[index] ** int(exponent))
        self.one = RationalFunction(self._ring.constant(1), self._ring.constant(1))

    def read(self, expression: sympy.Expr) -> RationalFunction:
        if expression.is_Rational:
            return RationalFunction(self._ring.constant(expression.p), self._ring.constant(expression.q))
        if expression.is_Add:
            return sum(map(self.read, expression.args), self.one * 0)
        if expression.is_Mul:
            return math.prod(map(self.read, expression.args), start=self.one)
        if is_whole_power(expression):
            base = self.read(expression.base)
            if expression.exp < 0 and self.vanishes(base):
                raise InputError(f"{as_text(expression)} divides by zero")
            return base ** int(expression.exp)
        return RationalFunction(self._generators[expression], self.one.denominator)

    def write(self, function: RationalFunction) -> sympy.Expr:
        """One fraction, with its denominator and any short numerator factored."""
        if len(function.numerator) > _LONGEST_FACTORED:
            monomial = function.numerator.term_content()
            content, factors = self._factor(monomial)
            factors = [*factors, (self._polynomial(function.numerator / monomial), 1)]
        else:
            content, factors = self._factor(function.numerator)
        divisor, divisors = self._factor(function.denominator)
        powers = [base**power for base, power in factors] + [base**-power for base, power in divisors]
        return sympy.Mul(sympy.Rational(content, divisor), *powers)

    def vanishes(self, function: RationalFunction) -> bool:
        """FLINT takes sqrt(2) for one more variable, so sympy judges what holds such parts."""
        if not function or all(variable.is_Symbol for variable in self._variables):
            return not function
        return bool(self._polynomial(function.numerator).equals(0))

    def _factor(self, polynomial: fmpz_mpoly) -> tuple[int, list[tuple[sympy.Expr, int]]]:
        if polynomial.is_constant():
            return int(polynomial.leading_coefficient()), []
        key = str(polynomial)  # FLINT's polynomials do not hash
        if key not in self._factored:
            # Over the integers, python-flint 0.9 overflows when it sorts factors with long coefficients.
            content, factors = fmpq_mpoly_ctx.from_context(self._ring).from_dict(polynomial.to_dict()).factor()
            self._factored[key] = int(content), [(self._polynomial(factor), int(power)) for factor, power in factors]
        return self._factored[key]

    def _polynomial(self, polynomial: fmpz_mpoly | fmpq_mpoly) -> sympy.Expr:
        terms = [
            [sympy.Integer(int(coefficient)), *(self._power(index, e) for index, e in enumerate(exponents) if e)]
            for exponents, coefficient in polynomial.terms()
        ]
        return sum_of_products(terms, self._variables)


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Rational(self, number: sympy.Rational) -> str:
        return format_whole(number)

    _print_Integer = _print_Rational


def as_text(expression: sympy.Expr) -> str:
    """Like `str`, which refuses an expression that holds an integer of over 4,300 digits."""
    return str(_Printer().doprint(expression))


def variables(expression: sympy.Expr) -> Iterator[sympy.Expr]:
    """The parts that sums, products and whole powers put together, other than rational numbers."""
    if expression.is_Add or expression.is_Mul or is_whole_power(expression):
        for part in expression.args:
            yield from variables(part)
    elif not expression.is_Rational:
        yield expression


def is_whole_power(expression: sympy.Expr) -> Any:
    return expression.is_Pow and expression.exp.is_Integer
