"""Products of consecutive matrices of a matrix factorial, over the integers."""

from collections.abc import Iterator

import numpy as np
from flint import fmpz, fmpz_mat, fmpz_poly
from gmpy2 import mpz

from hgm.arithmetic.arrays import Array
from hgm.contiguity.factorial import MatrixFactorial, polynomial_length
from hgm.runtime.progress import Advance


class StepProducts:
    """Multiplies denominator * M(t) over ranges of t."""

    def __init__(self, factorial: MatrixFactorial) -> None:
        slope, constant = factorial.pencil()
        self.slope, self.constant = fmpz_mat(slope.tolist()), fmpz_mat(constant.tolist())
        self._rank, self._denominator = len(slope), fmpz(factorial.denominator)
        self._length, self._polynomials = 1, []
        if (length := polynomial_length(self._rank, len(factorial.lefts))) > 1:
            block = np.frompyfunc(lambda low, high: fmpz_poly([low, high]), 2, 1)(constant, slope)
            while self._length < length:  # a block of steps as a matrix of polynomials in its first t
                later = np.frompyfunc(lambda entry: entry(fmpz_poly([-self._length, 1])), 1, 1)(block)
                block, self._length = later.dot(block), 2 * self._length
            self._polynomials = list(block.flat)

    def split(self, lefts: range, length: int) -> Iterator[range]:
        """Cut a range into pieces of about this length that `product` takes efficiently."""
        length = max(1, round(length / self._length)) * self._length
        return (lefts[start : start + length] for start in range(0, len(lefts), length))

    def apply(self, lefts: range, length: int, y: Array, advance: Advance) -> Array:
        """M(lefts[-1]) ... M(lefts[0]) y, in blocks of about this length. Every state must be integral."""
        state = fmpz_mat(self._rank, 1, list(map(int, y)))
        for piece in self.split(lefts, length):
            state = self.product(piece) * state / self._denominator ** len(piece)
            advance(self._rank * len(piece))
        return np.array([mpz(int(value)) for value in state.entries()], dtype=object)

    def product(self, lefts: range) -> fmpz_mat:
        """M(lefts[-1]) ... M(lefts[0]), by binary splitting."""
        if len(lefts) == 1:
            return self.slope * lefts[0] + self.constant
        if len(lefts) == self._length:
            return fmpz_mat(self._rank, self._rank, [entry(lefts[0]) for entry in self._polynomials])
        middle = -(-len(lefts) // (2 * self._length)) * self._length if len(lefts) > self._length else len(lefts) // 2
        return self.product(lefts[middle:]) * self.product(lefts[:middle])
