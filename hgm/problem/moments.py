"""What every method computes."""

from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import Product


@dataclass(frozen=True)
class Wanted:
    """Which moments to compute beside Z and the means, and whether as fractions or as floats."""

    exact: bool
    variance: bool = False
    covariance: bool = False  # it brings the variances with it

    @property
    def second_moments(self) -> bool:
        return self.variance or self.covariance

    def array(self, values: object) -> Array:
        """Rationals, in the arithmetic that was asked for."""
        return np.array(values, dtype=object if self.exact else float)

    def zeros(self, m: int, n: int) -> tuple[Array, Array | None, Array | None]:
        """A mean of 0, and a covariance and a variance of 0 where they were asked for."""
        mean = np.full((m, n), self.array(mpq(0)))
        cov = np.full((m, n, m, n), mean[0, 0]) if self.covariance else None
        return mean, cov, mean.copy() if self.second_moments else None


@dataclass(frozen=True)
class Moments:
    """Z, E[U] of shape (m, n) and, if asked for, Cov[U] of shape (m, n, m, n) and Var[U].

    Arrays hold `mpq` or float64.
    """

    z: Product
    mean: Array
    cov: Array | None = None
    var: Array | None = None

    def transposed(self) -> "Moments":
        cov = None if self.cov is None else self.cov.transpose(1, 0, 3, 2)
        return Moments(self.z, self.mean.T, cov, None if self.var is None else self.var.T)
