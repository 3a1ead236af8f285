"""`fit` and its result."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hgm.arithmetic.arrays import Array
from hgm.errors import InputError, TooLargeError
from hgm.models.likelihood import Likelihood
from hgm.models.normalisation import normalise
from hgm.models.notes import write_notes
from hgm.models.observed import read_observed
from hgm.models.summary import tabulate_ratios
from hgm.problem.forest import Cell, Cycle
from hgm.report.layout import Grid, Report, Reportable
from hgm.runtime.arguments import read_probability, require_one_of
from hgm.runtime.arithmetic import default_arithmetic
from hgm.runtime.context import DEFAULT_MAX_SECONDS, Context
from hgm.tables.labels import Labels, labels_of
from hgm.tables.numbers import to_list
from hgm.tables.totals import without_totals

if TYPE_CHECKING:
    from hgm.distribution import TableDistribution

Pair = Sequence[int | str]

_ALTERNATIVES = "two-sided", "less", "greater"
_LARGEST_LOG = -np.log(np.finfo(float).tiny)


class ConfidenceInterval(NamedTuple):
    low: float
    high: float


@default_arithmetic()
def fit(
    table: Any,
    reference: Pair | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
    max_seconds: float | None = DEFAULT_MAX_SECONDS,
) -> "Fit":
    """Estimate the odds p of a table by maximum likelihood, conditional on its margins.

    The estimate solves E[U] = table. An empty cell has p = 0 exactly.

    Parameters
    ----------
    table : array_like or DataFrame
        Counts, or any non-negative matrix whose margins are whole numbers.
    reference : (row, column), optional
        The row and column of p that are 1, as positions from 0 or as labels. By default the last row and the
        first column; if those have an empty cell, others are chosen, and `Fit.notes` says which.
    workers : int, optional
        Cores to use; by default all that the process may use.
    progress : bool
        Show a progress bar on standard error during long work.
    max_seconds : float or None
        Refuse work estimated to take longer, here and in each method of the result. None lifts the limit.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import hgm
    >>> result = hgm.fit([[4, 7, 2], [32, 5, 6]])
    >>> result.p.round(4).tolist()
    [[1.0, 10.5557, 2.621], [1.0, 1.0, 1.0]]
    """
    context = Context(workers=workers, progress=progress, max_seconds=max_seconds)
    table = without_totals(table)
    observed = read_observed(table)
    labels = labels_of(table, observed.cells.shape)
    if reference is not None:
        row, col = _read_pair(reference, "reference")
        reference = _position(row, labels.rows, "row"), _position(col, labels.cols, "column")
    return Fit(Likelihood(observed, context), labels, reference)


class Fit(Reportable):
    """The result of `hgm.fit`. It prints as a table of odds ratios with their intervals.

    Methods name an odds ratio by `rows` (a, c) and `cols` (b, d), as positions from 0 or as labels. It is
    p[a, b] p[c, d] / (p[a, d] p[c, b]), whatever the reference.

    Attributes
    ----------
    p : ndarray
        The conditional estimates: 1 in the reference row and column, and 0 in the empty cells.
    table : ndarray
        The table, as floats.
    labels : Labels
        The names of its `rows` and `cols`.
    reference : (int, int)
        The reference row and column.
    """

    def __init__(self, likelihood: Likelihood, labels: Labels, reference: Cell | None) -> None:
        self._likelihood, self._observed = likelihood, likelihood.observed
        log_odds = likelihood.solution.log_odds
        self._normalisation = normalise(self._observed.support, reference)
        self._reference_was_given = reference is not None
        self.table: Array = self._observed.values.copy()
        self.labels = labels
        self.reference = self._normalisation.reference
        self.p = self._normalised(log_odds)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say why an odds ratio is 0, inf or NaN, and how p is scaled if not in the usual way."""
        return write_notes(self._observed, self._normalisation, self._reference_was_given, self.labels)

    @property
    @default_arithmetic()
    def log_likelihood(self) -> float:
        """The log-probability of the table at p, given its margins. For a real matrix, u! is Gamma(u + 1)."""
        return self._likelihood.maximum

    @cached_property
    def distribution(self) -> "TableDistribution":
        """The fitted distribution, whose mean is the table."""
        from hgm.distribution import TableDistribution
        from hgm.tables.labels import LabelledSums

        context = self._likelihood.context
        return TableDistribution(
            LabelledSums(self._observed.row_sums, self.labels.rows),
            LabelledSums(self._observed.col_sums, self.labels.cols),
            self.p,
            workers=context.workers,
            progress=context.progress,
            max_seconds=context.max_seconds,
        )

    @cached_property
    @default_arithmetic()
    def sample_odds(self) -> Array:
        """The unconditional estimates, which are cross-product ratios of the counts, scaled as p is."""
        return self._normalised(np.log(np.where(self._observed.support, self._observed.values, 1)))

    @cached_property
    @default_arithmetic()
    def standard_errors(self) -> Array:
        """The standard errors of log p: 0 where p is set to 1, and inf in the empty cells."""
        errors = np.where(self._observed.support, 0.0, np.inf)
        for cell, cycle in self._cycles().items():
            errors[cell] = self._likelihood.standard_error(cycle)
        return errors

    @default_arithmetic()
    def odds_ratio(self, rows: Pair = (0, 1), cols: Pair = (0, 1)) -> float:
        """The conditional estimate: 0, inf or NaN if a cell is empty above the line, below it, or both.

        Examples
        --------
        >>> import hgm
        >>> round(hgm.fit([[75, 285], [1, 1140]]).odds_ratio(), 6)
        298.972601
        >>> hgm.fit([[9, 0], [4, 2]]).odds_ratio()
        inf
        """
        return float(_exponential(self._likelihood.estimate(self._square(rows, cols))))

    @default_arithmetic()
    def standard_error(self, rows: Pair = (0, 1), cols: Pair = (0, 1)) -> float:
        """The standard error of a log odds ratio: inf where the ratio is 0 or inf, and NaN where it is NaN.

        Examples
        --------
        >>> import hgm
        >>> round(hgm.fit([[4, 7, 2], [32, 5, 6]]).standard_error(cols=(1, 0)), 2)
        0.78
        """
        return self._likelihood.standard_error(self._square(rows, cols))

    @default_arithmetic()
    def confidence_interval(
        self, rows: Pair = (0, 1), cols: Pair = (0, 1), confidence_level: float = 0.95, alternative: str = "two-sided"
    ) -> ConfidenceInterval:
        """An interval for an odds ratio: exact for a 2x2 table of counts, and otherwise by profile likelihood.

        Parameters
        ----------
        rows, cols : pairs
            The odds ratio.
        confidence_level : float
            Between 0 and 1.
        alternative : {"two-sided", "less", "greater"}
            "less" gives an upper limit only, and "greater" a lower limit only.

        Returns
        -------
        ConfidenceInterval
            The named tuple (low, high).

        Examples
        --------
        >>> import hgm
        >>> hgm.fit([[9, 0], [4, 2]]).confidence_interval()
        ConfidenceInterval(low=0.29848029949..., high=inf)
        """
        require_one_of(_ALTERNATIVES, alternative, "alternative")
        limits = self._likelihood.interval(
            self._square(rows, cols), read_probability(confidence_level, "confidence_level"), alternative
        )
        with np.errstate(over="ignore"):  # a real matrix's tiny cell can put a limit past every double
            return ConfidenceInterval(*np.exp(limits).tolist())

    @default_arithmetic()
    def profile_log_likelihood(self, odds_ratios: ArrayLike, rows: Pair = (0, 1), cols: Pair = (0, 1)) -> Array:
        """The greatest log-likelihood that is possible with an odds ratio held at each of the given values.

        Examples
        --------
        >>> import hgm
        >>> hgm.fit([[75, 285], [1, 1140]]).profile_log_likelihood([1]).round(6).tolist()
        [-109.398829]
        """
        try:
            ratios = np.asarray(odds_ratios, dtype=float)
        except (TypeError, ValueError):
            raise InputError("odds_ratios must be numbers") from None
        if not (ratios >= 0).all():
            raise InputError("odds_ratios must not be negative or NaN")
        with np.errstate(divide="ignore"):
            log_ratios = np.asarray(np.log(ratios))
        return self._likelihood.profile(self._square(rows, cols), log_ratios)

    @default_arithmetic()
    def report(self, confidence_level: float = 0.95, *, profile: bool | None = None) -> Report:
        """What `print` shows. `profile` asks for profile or Wald intervals; by default, profile ones if few."""
        level, labels = read_probability(confidence_level, "confidence_level"), self.labels
        (m, n), total = self.table.shape, sum(self._observed.row_sums)
        odds = [[f"{value:.6g}" for value in row] for row in self.p]
        row, col = self.reference
        against = f"against row {labels.rows[row]} and column {labels.cols[col]}"
        if not self._normalisation.is_cross:
            against = "against the cells where p is set to 1"
        parts: list[str | Grid] = [
            f"Conditional maximum likelihood for a {m}x{n} table, N = {total}: "
            f"log-likelihood {self.log_likelihood:.6g}",
            Grid(f"Odds p, {against}", labels.rows, labels.cols, odds),
        ]
        title = f"Odds ratios, {against}"
        cycles = [(f"{labels.rows[i]}, {labels.cols[j]}", cycle) for (i, j), cycle in self._cycles().items()]
        if (m, n) == (2, 2):
            title = f"Odds of column {labels.cols[0]} against column {labels.cols[1]}"
            cycles = [(f"row {labels.rows[0]} against row {labels.rows[1]}", self._square((0, 1), (0, 1)))]
        if cycles:
            parts += tabulate_ratios(self._likelihood, title, cycles, level, profile)
        return [*parts, *self.notes]

    def _normalised(self, log_odds: Array) -> Array:
        odds: Array = _exponential(self._normalisation.forest.cycle_sums(log_odds)) * self._observed.support
        return odds

    def _cycles(self) -> dict[Cell, Cycle]:
        """For each cell of p that is an odds ratio, its cycle."""
        forest = self._normalisation.forest
        return {(i, j): cycle for i, j in np.argwhere(~forest.mask).tolist() if (cycle := forest.cycle((i, j)))}

    def _square(self, rows: Pair, cols: Pair) -> Cycle:
        a, c = (_position(row, self.labels.rows, "row") for row in _read_pair(rows, "rows"))
        b, d = (_position(col, self.labels.cols, "column") for col in _read_pair(cols, "cols"))
        if a == c or b == d:
            raise InputError("an odds ratio needs two different rows and two different columns")
        return {(a, b): 1, (c, d): 1, (a, d): -1, (c, b): -1}


def _exponential(logs: ArrayLike) -> Array:
    """exp, which gives 0 and inf only where the data do."""
    logs = np.asarray(logs)
    if (np.isfinite(logs) & (np.abs(logs) > _LARGEST_LOG)).any():
        raise TooLargeError("an odds ratio is past the range of a double, 1e±307")
    return np.asarray(np.exp(logs))


def _read_pair(pair: Any, name: str) -> list[Any]:
    items = to_list(pair, name)
    if len(items) != 2:
        raise InputError(f"{name} must be a pair, but has length {len(items)}")
    return items


def _position(index: Any, names: Sequence[str], kind: str) -> int:
    if isinstance(index, str):
        if names.count(index) != 1:
            raise InputError(f"{'more than one' if index in names else 'no'} {kind} is labelled {index!r}")
        return names.index(index)
    if isinstance(index, bool) or not isinstance(index, Integral):
        raise InputError(f"a {kind} is given by its position or its label, not by {index!r}")
    if not -len(names) <= int(index) < len(names):
        hint = f"; give a label as a string, '{index}'" if str(index) in names else ""
        raise InputError(f"{kind} position {index} is out of range: the positions run from 0 to {len(names) - 1}{hint}")
    return int(index) % len(names)
