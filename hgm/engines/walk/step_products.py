"""Products of consecutive matrices of a matrix factorial, over the integers."""

from collections.abc import Iterator

import numpy as np
from flint import fmpz_mat, fmpz_poly

from hgm.contiguity.factorial import MatrixFactorial

_LONGEST_POLYNOMIAL = 32


def polynomial_length(rank: int, steps: int) -> int:
    """How many steps to multiply out as polynomials in t, whose values are then the leaves of binary splitting.

    Doubling a block costs rank^3 products and halves the leaves. A leaf costs rank^2 evaluations.
    """
    length = 1
    while length < _LONGEST_POLYNOMIAL and length**2 * rank**3 < steps:
        length *= 2
    return length if 2 * length > rank**2 else 1


class StepProducts:
    """Multiplies denominator * M(t) over ranges of t."""

    def __init__(self, factorial: MatrixFactorial) -> None:
        slope, constant = factorial.pencil()
        self.slope, self.constant = fmpz_mat(slope.tolist()), fmpz_mat(constant.tolist())
        self._rank = len(slope)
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

    def product(self, lefts: range) -> fmpz_mat:
        """M(lefts[-1]) ... M(lefts[0]), by binary splitting."""
        if len(lefts) == 1:
            return self.slope * lefts[0] + self.constant
        if len(lefts) == self._length:
            return fmpz_mat(self._rank, self._rank, [entry(lefts[0]) for entry in self._polynomials])
        middle = -(-len(lefts) // (2 * self._length)) * self._length if len(lefts) > self._length else len(lefts) // 2
        return self.product(lefts[middle:]) * self.product(lefts[:middle])
