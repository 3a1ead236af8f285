"""Proofs of identities between sympy matrices, by clearing denominators and working with polynomials."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import matmul

import numpy as np
import sympy
from flint import fmpq, fmpq_mpoly_ctx


@dataclass
class Cleared:
    """A matrix of polynomials over one polynomial."""

    above: np.ndarray
    below: object

    def __matmul__(self, other):
        return Cleared(self.above.dot(other.above), self.below * other.below)

    def __add__(self, other):
        mine, theirs = self._cofactors(other)
        return Cleared(times(self.above, theirs) + times(other.above, mine), self.below * theirs)

    def __eq__(self, other):
        mine, theirs = self._cofactors(other)
        return np.array_equal(times(self.above, theirs), times(other.above, mine))

    def derivative(self, name):
        slope = self.below.derivative(name)
        quotient_rule = np.frompyfunc(lambda entry: entry.derivative(name) * self.below - entry * slope, 1, 1)
        return Cleared(quotient_rule(self.above), self.below**2)

    def _cofactors(self, other):
        shared = self.below.gcd(other.below)
        return self.below / shared, other.below / shared


def times(matrix, factor):
    return np.frompyfunc(lambda entry: entry * factor, 1, 1)(matrix)


def cleared(*matrices):
    names = sorted({str(symbol) for matrix in matrices for symbol in matrix.free_symbols})
    ring, fast = sympy.QQ[tuple(sympy.symbols(names))], fmpq_mpoly_ctx.get(names)

    def polynomial(expression):
        terms = ring.from_sympy(expression).items()
        return fast.from_dict({powers: fmpq(int(c.numerator), int(c.denominator)) for powers, c in terms})

    def clear(matrix):
        fractions, factors = [sympy.fraction(entry) for entry in matrix], Counter()
        for _, below in fractions:
            factors |= Counter(dict(below.as_powers_dict()))
        common = math.prod(polynomial(base) ** int(power) for base, power in factors.items())
        entries = [polynomial(above) * (common / polynomial(below)) for above, below in fractions]
        return Cleared(np.fromiter(entries, dtype=object).reshape(matrix.shape), common)

    return list(map(clear, matrices))


def same_products(left, right):
    matrices = cleared(*left, *right)
    return reduce(matmul, matrices[: len(left)]) == reduce(matmul, matrices[len(left) :])


def free_alpha(k, n):
    free = sympy.symbols(f"a_:{k + n + 1}")
    return [*free, -sum(free)]


def moved(alpha, i, by=1):
    return [value + by * ((plane == i) - (plane == 0)) for plane, value in enumerate(alpha)]


def values(alpha, x):
    names = {f"a_{plane}": value for plane, value in enumerate(alpha)}
    names |= {f"x_{i + 1}_{j + 1}": value for i, row in enumerate(x) for j, value in enumerate(row)}
    return {sympy.Symbol(name): sympy.Rational(value) for name, value in names.items()}
