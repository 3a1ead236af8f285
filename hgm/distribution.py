"""The distribution of a table with fixed margins."""

import math
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from gmpy2 import mpfr, mpq

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import Product
from hgm.arithmetic.values import as_float, as_fraction, as_log
from hgm.engines.choose import METHODS, plan_moments, run_within_limits
from hgm.engines.gradient import gradient
from hgm.engines.marginal import all_counts, cell_weights, collapsed
from hgm.engines.underflow import restored_mean, restored_second_moments
from hgm.errors import InputError, NoTableError, Remedy, TooLargeError, option
from hgm.problem.moments import DEFAULT_RTOL, FLOAT_ERROR, FLOAT_VARIANCE_ERROR, Moments, Wanted
from hgm.problem.probabilities import LogProbabilities, can_occur
from hgm.problem.problem import MAX_TOTAL
from hgm.problem.support import varying_cells
from hgm.problem.weights import weight
from hgm.report.estimates import as_probability
from hgm.report.frames import Frame, crossed
from hgm.report.layout import Grid, Report, Reportable
from hgm.report.numbers import format_decimal, format_number, is_short
from hgm.report.strict_json import as_plain
from hgm.runtime.arguments import read_probability, require_one_of
from hgm.runtime.arithmetic import default_arithmetic
from hgm.runtime.context import DEFAULT_MAX_SECONDS, Context
from hgm.runtime.plan import Plan
from hgm.tables.arguments import read_problem
from hgm.tables.counts import read_stack

# Float logarithms have an absolute error near 1e-14, so below these sizes their digits come from the exact Z.
_SMALL_LOG_Z = 0.5
_SMALL_LOGPMF = 1e-4
_MOST_ENTRIES, _MOST_BITS = 10**6, 200_000  # in all the steps of its walk, and in that Z
_USE_LOG_Z = Remedy("use {}", "log_z()", "log Z")
_LIKELY = math.log(0.6)  # only one table can be more likely than this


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
    rtol : float, optional
        Give floats with at most this relative standard error, by the quickest method. Tables of any shape are then in
        reach. By default floats have 12 digits.
    method : {"auto", "modular", "vector", "split", "quadrature", "qmc"}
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
        rtol: float | None = None,
        method: str = "auto",
        workers: int | None = None,
        executor: Executor | None = None,
        progress: bool = False,
        max_seconds: float | None = DEFAULT_MAX_SECONDS,
    ) -> None:
        require_one_of(METHODS, method, "method")
        if exact is not None and not isinstance(exact, bool | np.bool_):
            raise InputError(f"exact must be True, False or None, not {exact!r}")
        self.rtol = None if rtol is None else read_probability(rtol, "rtol")
        if exact and self.rtol:
            raise InputError("rtol is the error of floats, so it does not go with exact values")
        if method == "qmc" and not self.rtol:
            raise InputError("quasi-Monte Carlo needs a tolerance", option("rtol", DEFAULT_RTOL))
        if exact and method == "quadrature":
            raise InputError("quadrature gives floats, not exact values", option("method", "auto"))
        if executor is not None and method in ("split", "quadrature", "qmc"):
            raise InputError(f"the {method} method has no blocks of primes for an executor", option("method", "auto"))
        self.problem, self.labels, has_float = read_problem(row_sums, col_sums, p)
        self.exact = not (has_float or self.rtol or method == "quadrature") if exact is None else bool(exact)
        self.context = Context(method, workers, executor, progress, max_seconds)
        self._plans: dict[Wanted, Plan[Moments]] = {}
        self._results: dict[Wanted, Moments] = {}
        self._mean: Array | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_plans": {}}  # a stored plan cannot run

    def z(self) -> mpq | float | mpfr:
        """The sum of p^u / u! over all tables; 0 if none fits. A float too small or large for a double is an mpfr."""
        return self._number(self._z(), "Z", _USE_LOG_Z)

    def rounded_z(self) -> float | mpfr:
        """Z as float mode gives it, which is quick even where the exact Z is too long to write out."""
        z = self._z()
        return as_float(z, "Z", _USE_LOG_Z) if z else 0.0

    def constant_term(self) -> mpq | float | mpfr:
        """Z times the factorials of the column sums: the coefficient of t^l in prod_j (sum_i p_ij t_i)^J_j."""
        z = self._z()
        return self._number(z and z * Product(factorials=self.problem.col_sums), "the constant term", _USE_LOG_Z)

    def log_z(self) -> float:
        """The natural logarithm of Z, finite however small Z is; -inf if no table fits."""
        return self._log(lambda z: z, _SMALL_LOG_Z) if self._z() else -math.inf

    def mean(self) -> Array:
        """E[U_ij], of shape (m, n). A float too small for a double is an mpfr, and the array then holds objects."""
        if self._mean is None:
            moments, rtol = self._moments(), self._wanted().rtol
            self._mean = moments.mean if self.exact else restored_mean(self.problem, moments, self.context, rtol)
        return self._mean.copy()

    def cov(self) -> Array:
        """Cov[U_ij, U_ab], of shape (m, n, m, n)."""
        return self._second_moments(self._wanted(covariance=True))

    def var(self) -> Array:
        """Var[U_ij], of shape (m, n)."""
        return self._second_moments(self._wanted(variance=True))

    def gradient(self) -> Array:
        """dZ/dp_ij, of shape (m, n). Zeros in p cost one more evaluation for each line that holds them."""
        z = self._z()
        return gradient(self.problem, Moments(z, self.mean()) if z else None, self.context, self._wanted())

    def relative_error(self, of: str = "mean") -> float:
        """The largest among the means, as a standard error. It is 0 for exact values, and at least 1e-12 for floats.

        `of` may also be "z", "gradient", "var" or "cov". The relative error of Z is the absolute error of `log_z` and
        of `logpmf`, until they are rounded to doubles. A covariance's error is taken relative to the product of the two
        standard deviations.
        """
        require_one_of(("mean", "z", "gradient", "var", "cov"), of, "of")
        if self.exact:
            return 0.0
        if of in ("z", "gradient") and not self._z():
            return self.rtol if self.rtol and of == "gradient" else FLOAT_ERROR
        moments = self._moments(self._wanted(variance=of == "var", covariance=of == "cov"))
        mean, z, second = moments.errors
        if of == "z":
            return max(z, FLOAT_ERROR)
        error, least = (mean, FLOAT_ERROR) if moments.var is None else (second, FLOAT_VARIANCE_ERROR)
        # Values that the engines give as 0 come from further evaluations, which may each use all of the tolerance.
        zeros = (moments.mean if moments.var is None else moments.var) < sys.float_info.min
        if self.rtol and zeros.any() and (of == "gradient" or (zeros & varying_cells(self.problem)).any()):
            least = max(least, self.rtol)
        return max(math.hypot(error, z) if of == "gradient" else error, least)

    @default_arithmetic()
    def pmf(self, table: Any, *, totals: str | None = None) -> Any:
        """The probability of a table, or of each in a stack of tables. A table off the margins has probability 0.

        `totals` says which lines of a DataFrame are totals, as in `fit`.
        """
        tables, axes, possible = self._read_tables(table, totals)
        if self.exact:
            values, left = np.full(len(tables), mpq(0)), possible
        else:
            values = np.exp(self._logpmf(tables, possible))
            left = possible & (values < sys.float_info.min)
        if left.any():
            values, z = values.astype(object), self._moments().z
            values[left] = [self._number(self._weight(u) / z, "the probability", "use logpmf()") for u in tables[left]]
        return values.reshape(axes) if axes else values.item()

    @default_arithmetic()
    def logpmf(self, table: Any, *, totals: str | None = None) -> Any:
        """The natural logarithm of `pmf`, as a float; -inf for a table that cannot occur."""
        tables, axes, possible = self._read_tables(table, totals)
        logs = self._logpmf(tables, possible)
        return logs.reshape(axes) if axes else logs.item()

    @default_arithmetic()
    def marginal(self, i: Any, j: Any) -> Array:
        """P(U_ij = 0), P(U_ij = 1), ..., up to the smaller of the cell's margins. `i` and `j` are labels or positions.

        With `rtol`, each is a separate evaluation, and may have about that relative error.

        >>> print(*TableDistribution([2, 3], [2, 1, 2]).marginal(0, 0))
        3/10 3/5 1/10
        """
        i, j = self.labels.cell((i, j), "the cell")
        if (small := collapsed(self.problem, i, j)) is None:
            z, likely = self._moments().z, round(float(self._moments().mean[i, j]))
            weights = cell_weights(self.problem, i, j, likely, self._wanted(), self.context)
            values = np.array([self._number(part and part / z, "the probability", "use rvs()") for part in weights])
            return values / float(values.sum()) if self.rtol else values  # the error of Z then drops out
        tables = all_counts(small, self.exact, self.context)
        cell = TableDistribution(small.row_sums, small.col_sums, small.odds, exact=self.exact, max_seconds=None)
        return np.asarray(cell.pmf(tables) if self.exact else list(map(as_probability, cell.logpmf(tables).tolist())))

    def rvs(self, size: Any = None, rng: Any = None, *, method: str = "exact", steps: int | None = None) -> Array:
        """Independent draws with exactly this distribution, of shape (*size, m, n).

        Where no exact sampler is quick enough, method="markov" gives approximate draws from a chain of `steps` steps.
        """
        from hgm.sampling.draw import draw_tables

        return draw_tables(self.problem, size, rng, self.context, method, steps, exact=self.exact)

    def plan(self, covariance: bool = False) -> Plan[Moments]:
        """What `mean` (or `cov`) will run, with estimated `seconds` and `bytes`. It computes nothing heavy."""
        wanted = self._wanted(covariance=bool(covariance))
        try:
            return self._plan(wanted)
        except NoTableError:
            return Plan(0.0, 0.0, "closed form", 0.0, lambda: self._moments(wanted), "no table fits")

    def to_dict(self, *, gradient: bool = False, cov: bool = False) -> dict[str, Any]:
        """What `hgm eval --json` prints. The moments are None if no table fits, and `z` is None if it is too long."""
        result: dict[str, Any] = dict.fromkeys(["z", "log_z", "mean", *["gradient"] * gradient, *["cov"] * cov])
        with suppress(NoTableError):
            if cov:  # first, because its exact walk gives the means too
                result["cov"] = self.cov()
            result["mean"] = self.mean()
        if gradient:
            result["gradient"] = self.gradient()
        with suppress(TooLargeError):
            result["z"] = self.z()
        result["log_z"] = self.log_z()
        if self.rtol:
            result["relative_error"] = None if result["mean"] is None else self.relative_error()
            given = ["z", *(name for name in ("mean", "gradient", "cov") if result.get(name) is not None)]
            result["relative_errors"] = {name: self.relative_error(name) for name in given}
        return as_plain({**result, "row_labels": self.labels.rows, "col_labels": self.labels.cols})

    def to_frame(self) -> Any:
        """A pandas DataFrame with a line for each cell: its odds and its mean, as floats."""
        columns = {"p": np.array(self.problem.odds, dtype=float).ravel(), "mean": self.mean().astype(float).ravel()}
        return Frame(crossed([("row", self.labels.rows), ("column", self.labels.cols)]), columns).to_pandas()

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
        mode = "exact" if self.exact else f"float, rtol={self.rtol:g}" if self.rtol else "float"
        title = f"TableDistribution ({mode}): odds p and margins"
        return [Grid(title, [*self.labels.rows, "sum"], [*self.labels.cols, "sum"], rows)]

    def _wanted(self, *, variance: bool = False, covariance: bool = False) -> Wanted:
        return Wanted(self.exact, variance, covariance, self.rtol or 0.0)

    def _second_moments(self, wanted: Wanted) -> Array:
        moments = self._moments(wanted)
        if self.exact:
            return np.array(moments.cov if wanted.covariance else moments.var)
        return restored_second_moments(self.problem, moments, self.context, wanted.rtol)

    def _plan(self, wanted: Wanted) -> Plan[Moments]:
        if wanted not in self._plans:
            self._plans[wanted] = plan_moments(self.problem, wanted, self.context)
        return self._plans[wanted]

    def _moments(self, wanted: Wanted | None = None) -> Moments:
        """Exact results serve any call that they cover. Floats are kept apart, since their last bits differ."""
        wanted = wanted or self._wanted()
        if wanted not in self._results:
            moments = self._results[wanted] = run_within_limits(self._plan(wanted), self.problem, wanted, self.context)
            if wanted.exact:
                self._results[Wanted(True)] = self._results[Wanted(True, wanted.second_moments)] = moments
        return self._results[wanted]

    def _z(self) -> Product | None:
        try:
            return self._moments().z
        except NoTableError:
            return None

    def _number(self, product: Product | None, what: str, instead: str | Remedy) -> mpq | float | mpfr:
        if product is None:
            return mpq(0) if self.exact else 0.0
        return as_fraction(product, self.context, what, instead) if self.exact else as_float(product, what, instead)

    def _log(self, of_z: Callable[[Product], Product], small: float) -> float:
        """The logarithm of a multiple of Z or 1/Z. One near 0 takes its digits from the exact Z, if that is short."""
        log = as_log(of_z(self._moments().z))
        if self.exact or self.rtol or abs(log) >= small or self.context.method == "quadrature":
            return log
        return as_log(of_z(self._short_z)) if self._short_z else log

    @cached_property
    def _short_z(self) -> Product | None:
        """The exact Z, if the table's size shows that it takes a few seconds at most."""
        (m, n), total = self.problem.shape, self.problem.total
        longest = max((odds.numerator * odds.denominator).bit_length() for row in self.problem.odds for odds in row)
        bits = total * (longest + 20)  # each count brings an odds and a factor of a factorial
        if bits > _MOST_BITS or total * math.comb(m + n - 2, m - 1) > _MOST_ENTRIES:
            return None
        return self._plan(Wanted(exact=True)).run().z

    def _read_tables(self, tables: Any, totals: str | None) -> tuple[Array, tuple[int, ...], Array]:
        """One flat stack, the axes that it had, and which of its tables can occur."""
        stack = read_stack(tables, self.labels, totals)
        flat = stack.reshape(-1, *self.problem.shape)
        if flat.dtype == object:
            flat = np.minimum(flat, MAX_TOTAL + 1).astype(np.int64)
        return flat, stack.shape[:-2], can_occur(self.problem, flat)

    def _logpmf(self, tables: Array, possible: Array) -> Array:
        logs = np.full(len(tables), -math.inf)
        if possible.any():
            logs[possible] = self._log_probabilities(tables if possible.all() else tables[possible])
        if (likely := logs > _LIKELY).any():  # a logarithm near 0 needs more than doubles to keep its digits
            term = self._weight(tables[likely.argmax()])
            logs[likely] = min(self._log(lambda z: term / z, _SMALL_LOGPMF), 0.0)
        return logs

    @cached_property
    def _log_probabilities(self) -> LogProbabilities:
        return LogProbabilities(self.problem, self._moments())

    def _weight(self, table: Array) -> Product:
        term = weight(self.problem, table.tolist())
        assert term is not None
        return term
