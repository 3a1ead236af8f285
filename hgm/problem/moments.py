"""What every method computes."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from hgm.problem.product import Product

Array = NDArray[Any]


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
