"""The exact values of one problem, each computed once and only if it is wanted."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from gmpy2 import mpfr

from hgm.arithmetic.arrays import Array
from hgm.counting.exact import count_tables
from hgm.engines.choose import evaluate
from hgm.errors import TooLargeError
from hgm.problem.moments import Moments, Wanted
from hgm.problem.problem import Problem
from hgm.runtime.context import Context
from hgm.tables.labels import Labels

MEAN_ERROR = 1e-12  # relative, as float mode promises
VARIANCE_ERROR = 1e-9
UNDETECTABLE = 1e-100  # no run can tell a smaller figure from 0, and its square would underflow


@dataclass(frozen=True)
class ExactValues:
    problem: Problem
    labels: Labels
    context: Context
    wants_variances: bool
    skipped: list[str] = field(default_factory=list)  # the values for which a bound had to stand in

    @cached_property
    def count(self) -> int:
        return self.count_with(self.problem.row_sums, self.problem.col_sums, self.upper)

    @property
    def upper(self) -> Array:
        return np.where(np.array(self.problem.odds, dtype=bool), self.problem.total, 0)

    def count_with(self, rows: object, cols: object, upper: object = None) -> int:
        run = self.context
        return count_tables(
            rows, cols, upper=upper, workers=run.workers, progress=run.progress, max_seconds=run.max_seconds
        )

    @cached_property
    def moments(self) -> Moments:
        if self.wants_variances:
            with suppress(TooLargeError):
                return evaluate(self.problem, Wanted(exact=False, variance=True), self.context)
        return evaluate(self.problem, Wanted(exact=False), self.context)

    @property
    def log_z(self) -> mpfr:
        return self.moments.z.log()

    @cached_property
    def variances(self) -> Array:
        """Where they are too slow to find, an upper bound: the binomial's, as a cell is a sum of 0-or-1 variables."""
        if self.moments.var is not None:
            variances: Array = np.maximum(self.moments.var, 0.0)
            return variances
        self.skipped.append("the exact variances: they would pass the limits, so E[U] is judged with an upper bound")
        mean, most = self.moments.mean, np.minimum.outer(self.problem.row_sums, self.problem.col_sums)
        bound: Array = mean * np.maximum(1 - mean / np.maximum(most, 1), MEAN_ERROR)
        return bound

    def cell_name(self, i: int, j: int) -> str:
        return f"U[{self.labels.rows[i]},{self.labels.cols[j]}]"
