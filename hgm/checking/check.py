"""The cross-check: choose what to compare, and skip what is too large."""

from collections.abc import Callable, Iterable
from typing import Any

from numpy.random import Generator

from hgm.checking import draws as judge
from hgm.checking.estimates import compare_count, compare_logs, compare_means, compare_positive, log_of
from hgm.checking.exact import ExactValues
from hgm.checking.inputs import read_draws, read_figure, read_floats, read_means, read_quantity
from hgm.checking.result import Comparison, CrossCheck
from hgm.checking.simulation import DEFAULT_SAMPLES, simulate_count, simulate_means, simulate_z
from hgm.distribution import TableDistribution
from hgm.errors import InputError, TooLargeError
from hgm.runtime.arguments import positive_integer, read_probability, read_rng, require_one_of
from hgm.runtime.arithmetic import default_arithmetic
from hgm.runtime.context import DEFAULT_MAX_SECONDS
from hgm.sampling.streams import Tables

LAWS = ("weighted", "uniform")
Parts = dict[str, Callable[[], Iterable[Comparison]]]


@default_arithmetic()
def crosscheck(
    row_sums: Any,
    col_sums: Any,
    p: Any = None,
    rng: Any = None,
    *,
    samples: int | None = None,
    estimate: Any = None,
    stderr: Any = None,
    quantity: str | None = None,
    cell: tuple[Any, Any] | None = None,
    draws: Any = None,
    law: str = "weighted",
    alpha: float = 0.001,
    workers: int | None = None,
    progress: bool = False,
    max_seconds: float | None = DEFAULT_MAX_SECONDS,
) -> CrossCheck:
    """Set Monte Carlo figures beside the exact ones, and say whether they agree.

    By default hgm estimates the number of tables, Z and E[U] itself. Given `estimate` or `draws`, it judges those.

    Parameters
    ----------
    row_sums, col_sums, p
        As for `TableDistribution`. The count is of the tables that have no count where p is 0.
    rng : None, int or numpy.random.Generator
        The same seed gives the same result, whatever the number of workers.
    samples : int, optional
        Draws for each of hgm's own estimates: by default 10,000, or fewer for a table that is large or hard to draw.
        With an estimate of means whose standard errors are all 0, the number of draws behind it.
    estimate, stderr : numbers, or matrices of shape (m, n), optional
        Your own figure and its standard error.
    quantity : {"count", "z", "log_count", "log_z", "mean"}, optional
        What `estimate` is of. By default a matrix is the mean, and a number is Z if p is given, or else the count.
    cell : (row, column), optional
        The cell, by positions from 0 or by labels, of which a single `estimate` is the mean.
    draws : integers of shape (..., m, n), optional
        Independent tables from your own sampler. Thin a Markov chain first, or pass its estimate and stderr.
    law : {"weighted", "uniform"}
        What `draws` should follow: `TableDistribution(row_sums, col_sums, p)`, or all tables equally likely.
    alpha : float
        The probability of a false alarm, over all the comparisons together.
    workers, progress, max_seconds
        As for `TableDistribution`. The limit applies to each part, and a part that would pass it is skipped.

    Returns
    -------
    CrossCheck
        With `ok`, `comparisons`, `failures` and `skipped`. It prints as a table.

    Raises
    ------
    TooLargeError
        If nothing can be compared within the limits.

    Examples
    --------
    >>> import hgm
    >>> hgm.crosscheck([4, 5], [2, 4, 3], [[1, "1/2", "1/3"], [1, 1, 1]], rng=0).ok
    True
    >>> hgm.crosscheck([42, 38], [10] * 8, estimate=9.3e6, stderr=2e4)
    Exact beside Monte Carlo
             exact  estimate  stderr      z        p
    count  9162736   9300000   2e+04  +6.86  6.7e-12  FAIL
    <BLANKLINE>
    FAILED: 1 of 1 comparison (false alarm rate 0.001)
    """
    require_one_of(LAWS, law, "law")
    if law == "uniform" and (draws is None or p is not None or estimate is not None):
        raise InputError("the uniform law describes draws, so it needs draws, and goes with neither p nor an estimate")
    if (estimate is None) != (stderr is None):
        raise InputError("estimate and stderr must be given together")
    if estimate is None and (quantity is not None or cell is not None):
        raise InputError("quantity and cell describe an estimate, but none was given")
    alpha = read_probability(alpha, "alpha")
    samples = None if samples is None else positive_integer(samples, "samples")
    generator = read_rng(rng)
    given = TableDistribution(row_sums, col_sums, p, workers=workers, progress=progress, max_seconds=max_seconds)
    quantity = None if estimate is None else read_quantity(quantity, estimate, cell, p is not None)
    exact = ExactValues(given.problem, given.labels, given.context, draws is not None or quantity in (None, "mean"))

    parts: Parts = {}
    faults = []
    if quantity == "mean":
        figures = read_means(estimate, stderr, cell, given.labels)
        parts["the estimate"] = lambda: compare_means(exact, figures, samples or DEFAULT_SAMPLES)
    elif quantity:
        parts["the estimate"] = _total_part(exact, quantity, estimate, stderr)
    if draws is not None:
        tables = read_draws(draws, given.labels)
        support = judge.compare_support(exact.problem, tables, law == "weighted")
        if support.estimate:
            faults.append(support)
        else:
            parts |= _draw_parts(exact, tables, law, generator)
    elif quantity is None:
        parts = _own_parts(exact, samples, generator)
    return _run(exact, parts, faults, alpha)


def _own_parts(exact: ExactValues, samples: int | None, rng: Generator) -> Parts:
    return {
        "the count": lambda: simulate_count(exact, samples, rng),
        "Z": lambda: simulate_z(exact, samples, rng),
        "E[U]": lambda: simulate_means(exact, samples, rng),
    }


def _draw_parts(exact: ExactValues, draws: Tables, law: str, rng: Generator) -> Parts:
    if law == "uniform":
        return {
            "the tails of the cells": lambda: judge.compare_uniform_tails(exact, draws, rng),
            "the repeated tables": lambda: judge.compare_uniform_repeats(exact, draws),
        }
    return {
        "E[U]": lambda: judge.compare_cell_means(exact, draws),
        "Var[U]": lambda: judge.compare_cell_variances(exact, draws),
        "the repeated tables": lambda: judge.compare_weighted_repeats(exact, draws),
    }


def _total_part(exact: ExactValues, quantity: str, estimate: Any, stderr: Any) -> Callable[[], list[Comparison]]:
    """The comparison of a user's count or Z, or of its logarithm."""
    if quantity.startswith("log_"):
        figure = read_floats(estimate, stderr)
        if quantity == "log_z":
            return lambda: [compare_logs("Z", exact.log_z, *figure)]
        return lambda: [compare_logs("count", log_of(exact.count), *figure)]
    value, error = read_figure(estimate, stderr)
    if value <= 0:
        raise InputError(f"the estimate of {'Z' if quantity == 'z' else 'the count'} must be positive")
    figure = log_of(value), read_floats(1, error / value, " relative to the estimate")[1]
    if quantity == "z":
        return lambda: [compare_positive("Z", exact.log_z, *figure)]
    return lambda: [compare_count(exact.count, *figure)]


def _run(exact: ExactValues, parts: Parts, faults: list[Comparison], alpha: float) -> CrossCheck:
    comparisons, skipped = list(faults), []
    for name, part in parts.items():
        try:
            comparisons += list(part())
        except TooLargeError as error:
            skipped.append(f"{name}: {error}")
    if skipped and not comparisons:
        raise TooLargeError(f"nothing can be compared; {skipped[0]}")
    return CrossCheck(tuple(comparisons), (*skipped, *exact.skipped), alpha)
