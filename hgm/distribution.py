"""The distribution of a table with fixed margins."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np
from gmpy2 import mpfr, mpq

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import Product
from hgm.arithmetic.values import as_float, as_fraction, as_log
from hgm.engines.choose import METHODS, plan_moments, run_within_limits
from hgm.engines.gradient import gradient
from hgm.errors import InputError, NoTableError, TooLargeError, option
from hgm.problem.moments import Moments, Wanted
from hgm.problem.support import underflowed_cells
from hgm.problem.weights import weight
from hgm.report.layout import Grid, Report, Reportable
from hgm.report.numbers import format_decimal, format_number, is_short
from hgm.runtime.arguments import require_one_of
from hgm.runtime.context import DEFAULT_MAX_SECONDS, Context
from hgm.runtime.plan import Plan
from hgm.tables.arguments import read_problem, read_stack
from hgm.tables.numbers import cell_name

# Quadrature gives logarithms an absolute error near 1e-14, so below these sizes it cannot give their digits.
_SMALL_LOG_Z = 0.5
_SMALL_LOGPMF = 1e-4
_QUICK_SECONDS = 2.0


class TableDistribution(Reportable):
    """Fisher's noncentral hypergeometric distribution of a table U: P(u) = p^u / (u! Z), given the margins.

    Parameters
    ----------
    row_sums, col_sums : sequences of non-negative integers, with equal totals
    p : matrix of non-negative numbers, optional
        The odds: ints, fractions, decimals, strings such as "1/3", or floats. None is independence.
        A labelled p is matched by label to labelled margins.
    exact : bool, optional
        By default results are exact (`gmpy2.mpq`) unless p holds a float. A float is read as the decimal
        that it prints as.
    method : {"auto", "modular", "vector", "split", "quadrature"}
    workers : int, optional
        Cores to use; by default all that the process may use.
    executor : concurrent.futures.Executor, optional
        Runs the blocks of primes of the exact methods.
    progress : bool
        Show a progress bar on standard error during long work.
    max_seconds : float or None
        Work estimated to take longer raises TooLargeError.

    Examples
    --------
    >>> d = TableDistribution([4, 5], [2, 4, 3], [[1, "1/2", "1/3"], [1, 1, 1]])
    >>> d.z()
    mpq(4483,124416)
    >>> print(d.mean()[0, 0])
    5648/4483
    """

    def __init__(
        self,
        row_sums: Any,
        col_sums: Any,
        p: Any = None,
        *,
        exact: bool | None = None,
        method: str = "auto",
        workers: int | None = None,
        executor: Executor | None = None,
        progress: bool = False,
        max_seconds: float | None = DEFAULT_MAX_SECONDS,
    ) -> None:
        require_one_of(METHODS, method, "method")
        if exact is not None and not isinstance(exact, bool | np.bool_):
            raise InputError(f"exact must be True, False or None, not {exact!r}")
        if exact and method == "quadrature":
            raise InputError("quadrature gives floats, not exact values", option("method", "auto"))
        if executor is not None and method in ("split", "quadrature"):
            raise InputError(f"the {method} method has no blocks of primes for an executor", option("method", "auto"))
        self.problem, self.labels, has_float = read_problem(row_sums, col_sums, p)
        self.exact = not has_float and method != "quadrature" if exact is None else bool(exact)
        self.context = Context(method, workers, executor, progress, max_seconds)
        self._plans: dict[Wanted, Plan[Moments]] = {}
        self._results: dict[Wanted, Moments] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_plans": {}}  # a plan holds closures, which pickle refuses

    def z(self) -> mpq | float | mpfr:
        """The sum of p^u / u! over all tables; 0 if none fits. A float too small or large for a double is an mpfr."""
        return self._number(self._z(), "Z", "use log_z()")

    def rounded_z(self) -> float | mpfr:
        """Z as float mode gives it, which is quick even where the exact Z is too long to write out."""
        z = self._z()
        return as_float(z, "Z", "use log_z()") if z else 0.0

    def constant_term(self) -> mpq | float | mpfr:
        """Z times the factorials of the column sums: the coefficient of t^l in prod_j (sum_i p_ij t_i)^J_j."""
        z = self._z()
        return self._number(z and z * Product(above=self.problem.col_sums), "the constant term", "use log_z()")

    def log_z(self) -> float:
        """The natural logarithm of Z, finite however small Z is; -inf if no table fits."""
        return self._log(lambda z: z, _SMALL_LOG_Z) if self._z() else -math.inf

    def mean(self) -> Array:
        """E[U_ij], of shape (m, n)."""
        return self._in_range(self._moments().mean, "the mean")

    def cov(self) -> Array:
        """Cov[U_ij, U_ab], of shape (m, n, m, n)."""
        moments = self._moments(Wanted(self.exact, covariance=True))
        self._in_range(moments.var, "the variance")
        return np.array(moments.cov)

    def var(self) -> Array:
        """Var[U_ij], of shape (m, n)."""
        return self._in_range(self._moments(Wanted(self.exact, variance=True)).var, "the variance")

    def gradient(self) -> Array:
        """dZ/dp_ij, of shape (m, n). Zeros in p cost one more evaluation for each line that holds them."""
        moments = self._moments() if self._z() else None
        return gradient(self.problem, moments, self.context, exact=self.exact)

    def pmf(self, table: Any) -> Any:
        """The probability of a table, or of each in a stack of tables. A table off the margins has probability 0."""

        def of_weight(weight: Product | None) -> mpq | float | mpfr:
            chance = self._number(weight and weight / self._moments().z, "the probability", "use logpmf()")
            return chance if self.exact else min(chance, 1.0)

        return self._map_weights(table, of_weight)

    def logpmf(self, table: Any) -> Any:
        """The natural logarithm of `pmf`, as a float; -inf for a table that cannot occur."""

        def of_weight(weight: Product | None) -> float:
            return min(self._log(lambda z: weight / z, _SMALL_LOGPMF), 0.0) if weight else -math.inf

        return self._map_weights(table, of_weight)

    def rvs(self, size: Any = None, rng: Any = None, *, method: str = "exact", steps: int | None = None) -> Array:
        """Independent draws with exactly this law, of shape (*size, m, n).

        Where no exact sampler is quick enough, method="markov" gives approximate draws from a chain of `steps` steps.
        """
        from hgm.sampling.draw import draw_tables

        return draw_tables(self.problem, size, rng, self.context, method, steps)

    def plan(self, covariance: bool = False) -> Plan[Moments]:
        """What `mean` (or `cov`) will run, with estimated `seconds` and `bytes`. It computes nothing heavy."""
        wanted = Wanted(self.exact, covariance=bool(covariance))
        try:
            return self._plan(wanted)
        except NoTableError:
            return Plan(0.0, 0.0, "closed form", 0.0, lambda: self._moments(wanted), "no table fits")

    def report(self) -> Report:
        problem = self.problem
        rows = [
            [
                *(format_number(odds) if is_short(odds) and self.exact else format_decimal(odds) for odds in row),
                str(count),
            ]
            for row, count in zip(problem.odds, problem.row_sums)
        ]
        rows.append([*map(str, problem.col_sums), str(problem.total)])
        title = f"TableDistribution ({'exact' if self.exact else 'float'}): odds p and margins"
        return [Grid(title, [*self.labels.rows, "sum"], [*self.labels.cols, "sum"], rows)]

    def _plan(self, wanted: Wanted) -> Plan[Moments]:
        if wanted not in self._plans:
            self._plans[wanted] = plan_moments(self.problem, wanted, self.context)
        return self._plans[wanted]

    def _moments(self, wanted: Wanted | None = None) -> Moments:
        """Exact results serve any call that they cover. Floats are kept apart, since their last bits differ."""
        wanted = wanted or Wanted(self.exact)
        if wanted not in self._results:
            moments = self._results[wanted] = run_within_limits(self._plan(wanted), wanted, self.context)
            if wanted.exact:
                self._results[Wanted(True)] = self._results[Wanted(True, wanted.second_moments)] = moments
        return self._results[wanted]

    def _in_range(self, values: Array | None, what: str) -> Array:
        """A copy of the means or variances. One that a double cannot hold is refused rather than given as 0."""
        copy = np.array(values)
        if not self.exact and len(cells := np.argwhere(underflowed_cells(self.problem, copy))):
            raise TooLargeError(f"{cell_name(what, *cells[0])} is under 2e-308, too small for a double; use exact=True")
        return copy

    def _z(self) -> Product | None:
        try:
            return self._moments().z
        except NoTableError:
            return None

    def _number(self, product: Product | None, what: str, instead: str) -> mpq | float | mpfr:
        if product is None:
            return mpq(0) if self.exact else 0.0
        return as_fraction(product, self.context, what, instead) if self.exact else as_float(product, what, instead)

    def _log(self, of_z: Callable[[Product], Product], small: float) -> float:
        """The logarithm of a multiple of Z or 1/Z. One near 0 takes its digits from the exact Z, if that is quick."""
        log, exact = as_log(of_z(self._moments().z)), Wanted(exact=True)
        if self.exact or abs(log) >= small or self.context.method == "quadrature":
            return log
        plan = self._plan(exact)
        quick = plan.work < _QUICK_SECONDS and plan.fits(self.context.max_seconds)
        return as_log(of_z(self._moments(exact).z)) if quick else log

    def _map_weights(self, tables: Any, function: Callable[[Product | None], Any]) -> Any:
        def apply(counts: Array) -> Any:
            if counts.ndim > 2:
                return np.array(list(map(apply, counts)))
            return function(weight(self.problem, counts.tolist()))

        return apply(read_stack(tables, self.labels))
