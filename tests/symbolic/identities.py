"""Proofs that two products of sympy matrices are equal, by clearing denominators and multiplying polynomials."""

import math
from collections import Counter

import numpy as np
import sympy
from flint import fmpq, fmpq_mpoly_ctx


def same_products(left, right):
    names = sorted({str(symbol) for matrix in (*left, *right) for symbol in matrix.free_symbols})
    ring, fast = sympy.QQ[tuple(sympy.symbols(names))], fmpq_mpoly_ctx.get(names)

    def polynomial(expression):
        terms = ring.from_sympy(expression).items()
        return fast.from_dict({powers: fmpq(int(c.numerator), int(c.denominator)) for powers, c in terms})

    def cleared(matrix):
        fractions, factors = [sympy.fraction(entry) for entry in matrix], Counter()
        for _, below in fractions:
            factors |= Counter(dict(below.as_powers_dict()))
        common = math.prod(polynomial(base) ** int(power) for base, power in factors.items())
        entries = [polynomial(above) * (common / polynomial(below)) for above, below in fractions]
        return np.fromiter(entries, dtype=object).reshape(matrix.shape), common

    def product(matrices):
        (above, below), *rest = map(cleared, matrices)
        for matrix, denominator in rest:
            above, below = above.dot(matrix), below * denominator
        return above, below

    (a, b), (c, d) = product(left), product(right)
    shared = b.gcd(d)
    return a.shape == c.shape and all(u * (d / shared) == v * (b / shared) for u, v in zip(a.flat, c.flat))
