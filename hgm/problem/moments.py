"""What every method computes."""

from dataclasses import dataclass

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import Product


@dataclass(frozen=True)
class Wanted:
    """Which moments to compute beside Z and the means, and whether as fractions or as floats."""

    exact: bool
    variance: bool = False
    covariance: bool = False  # it brings the variances with it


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
