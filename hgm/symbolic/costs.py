"""Estimates of symbolic work. Times are seconds on one core of the machine named in docs/performance.md."""

import math
from dataclasses import dataclass

from hgm.runtime.limits import Plan


@dataclass(frozen=True)
class Sizes:
    k: int
    n: int

    @classmethod
    def of(cls, k, n, alpha, x):
        return cls(k, n)


def subsets(total: int, size: int) -> float:
    """The binomial coefficient, capped at 1e60 so that a huge one costs nothing to find."""
    size = min(size, total - size)
    return 0.0 if size < 0 else 1e60 if size > 200 else float(min(math.comb(min(total, 10**60), size), 10**60))


def contiguity_plan(s):
    r = subsets(s.k + s.n + 2, s.k)
    return Plan("symbolic", r * 1e-3, r * 1e4)
