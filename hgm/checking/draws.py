"""Judge independent draws, which should be weighted by p or uniform."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from numpy.random import Generator

from hgm.checking.exact import MEAN_ERROR, UNDETECTABLE, VARIANCE_ERROR, ExactValues
from hgm.checking.result import Comparison
from hgm.checking.significance import beyond, binomial_exponent, binomial_p, gamma_p, poisson_p, z_score
from hgm.counting.exact import plan_count
from hgm.errors import TooLargeError
from hgm.problem.problem import Problem
from hgm.problem.weights import weight
from hgm.runtime.plan import Cost
from hgm.runtime.progress import progress_bar
from hgm.sampling.streams import Tables
from hgm.sampling.uniform import uniform_tables

_MOST_REPEATS = 300  # tables whose frequency is examined
_PILOT_TABLES = 100
_TAIL = 0.25  # the probability of a tail of this size is sensitive to the cell's variance as well as to its mean


def compare_support(problem: Problem, draws: Tables, weighted: bool) -> Comparison:
    """No draw may miss the margins, or have a count that is negative or lies where p is 0."""
    allowed = np.array([[bool(odds) or not weighted for odds in row] for row in problem.odds])
    most = np.minimum.outer(problem.row_sums, problem.col_sums) * allowed
    valid = ((draws >= 0) & (draws <= most)).all(axis=(1, 2))
    valid &= (draws.sum(axis=2) == problem.row_sums).all(axis=1) & (draws.sum(axis=1) == problem.col_sums).all(axis=1)
    wrong = len(draws) - int(valid.sum())
    name = "impossible tables" + (f" (first: draw {valid.argmin() + 1})" if wrong else "")
    return Comparison(name, 0.0, float(wrong), 0.0, z_score(wrong, 0.0), float(not wrong))


def compare_cell_means(exact: ExactValues, draws: Tables) -> Iterator[Comparison]:
    means, variances, n = exact.moments.mean, exact.variances, len(draws)
    gaps = (draws - means).mean(axis=0)
    for i, j in np.ndindex(means.shape):
        mean, variance = float(means[i, j]), float(variances[i, j])
        gap, stderr = beyond(float(gaps[i, j]), MEAN_ERROR * mean + UNDETECTABLE), math.sqrt(variance / n)
        estimate = float(draws[:, i, j].mean())
        p_value = poisson_p(gap * n, variance * n)
        yield Comparison(f"E[{exact.cell_name(i, j)}]", mean, estimate, stderr, z_score(gap, stderr), p_value)


def compare_cell_variances(exact: ExactValues, draws: Tables) -> Iterator[Comparison]:
    """The mean of (U - E U)^2. For a cell of variance v, its variance is at most 2 v^2 + v."""
    if exact.moments.var is None:
        raise TooLargeError("the exact variances would pass the limits")
    means, variances, n = exact.moments.mean, exact.variances, len(draws)
    squares = ((draws - means) ** 2).mean(axis=0)
    for i, j in np.ndindex(means.shape):
        if (v := float(variances[i, j])) > UNDETECTABLE:
            estimate, mean_error = float(squares[i, j]), MEAN_ERROR * float(means[i, j])
            gap = beyond(estimate - v, VARIANCE_ERROR * v + mean_error * (2 * math.sqrt(estimate) + mean_error))
            stderr = math.sqrt((2 * v * v + v) / n)
            p_value = gamma_p(gap, stderr**2, (2 * v + 5) / n)  # the scale matches a Poisson cell's skewness
            yield Comparison(f"Var[{exact.cell_name(i, j)}]", v, estimate, stderr, z_score(gap, stderr), p_value)


def compare_weighted_repeats(exact: ExactValues, draws: Tables) -> Iterator[Comparison]:
    def log_probability(table: Tables) -> float:
        term = weight(exact.problem, table.tolist())
        assert term is not None
        return float((term / exact.moments.z).log())

    return _compare_repeats(draws, log_probability)


def compare_uniform_repeats(exact: ExactValues, draws: Tables) -> Iterator[Comparison]:
    return _compare_repeats(draws, lambda table: -math.log(exact.count))


def _compare_repeats(draws: Tables, log_probability: Callable[[Tables], float]) -> Iterator[Comparison]:
    """The most over-drawn table, which exposes a wrong joint distribution whose cells are each right.

    A table's p-value is divided by its probability. Those add up to 1, so this allows for all tables, seen or not.
    """
    n, found = len(draws), []
    for key, hits in Counter(table.tobytes() for table in draws).most_common(_MOST_REPEATS):
        if hits > 1:
            table = np.frombuffer(key, dtype=np.int64).reshape(draws.shape[1:])
            log = min(0.0, log_probability(table) + VARIANCE_ERROR)
            exponent = binomial_exponent(hits, n, log) if hits > n * math.exp(log) else 0.0
            found.append((min(0.0, -exponent - log), -exponent, log, hits, key))
    if found:
        log_p, _, log, hits, key = min(found)
        first = next(number for number, table in enumerate(draws, 1) if table.tobytes() == key)
        yield _compare_share(f"P(U = draw {first})", hits, n, math.exp(log), math.exp(log_p))


def compare_uniform_tails(exact: ExactValues, draws: Tables, rng: Generator) -> Iterator[Comparison]:
    """One tail of each cell. The tables with U_ij >= k match those with k taken from row i and column j."""
    rows, cols, context = exact.problem.row_sums, exact.problem.col_sums, exact.context
    plan = plan_count(rows, cols, workers=context.workers)
    pairs = {(row, col) for row in rows for col in cols if row and col}  # cells with equal margins are alike
    Cost(plan.seconds * len(pairs), plan.bytes).require(context.max_seconds, "the exact counts")
    pilot = uniform_tables(rows, cols, _PILOT_TABLES, rng, workers=context.workers, max_seconds=context.max_seconds)

    @cache
    def tail(row: int, col: int) -> tuple[int, float]:
        i, j = rows.index(row), cols.index(col)
        values = pilot[:, i, j]
        levels = np.unique(values)[1:] if np.ptp(values) else [min(values[0] + 1, row, col)]
        k = int(min(levels, key=lambda level: abs((values >= level).mean() - _TAIL)))
        count = exact.count_with([*rows[:i], row - k, *rows[i + 1 :]], [*cols[:j], col - k, *cols[j + 1 :]])
        advance(1)
        return k, count / exact.count

    with progress_bar(context.progress, len(pairs), "Counting tails") as advance:
        for i, j in np.ndindex(exact.problem.shape):
            if rows[i] and cols[j]:
                k, probability = tail(rows[i], cols[j])
                hits = int((draws[:, i, j] >= k).sum())
                p_value = binomial_p(hits, len(draws), probability)
                yield _compare_share(f"P({exact.cell_name(i, j)} >= {k})", hits, len(draws), probability, p_value)


def _compare_share(name: str, hits: int, trials: int, probability: float, p_value: float) -> Comparison:
    stderr = math.sqrt(probability * (1 - probability) / trials)
    return Comparison(name, probability, hits / trials, stderr, z_score(hits / trials - probability, stderr), p_value)
