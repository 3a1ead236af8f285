"""The integer that the engines find in place of Z, and a rigorous bound on it."""

import math
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq, mpz

from hgm.arithmetic.product import Product
from hgm.engines.walk.scaling import IntegerProblem, common_power

_MOST_ITERATIONS = 200
_ITERATION_SECONDS = 1e-4  # an iteration that saves less than this is unlikely to be followed by one that pays
_ROUNDING = 1e-14  # allowed for each addition, relative to the largest term: 90 times a double's error


@dataclass(frozen=True)
class Target:
    """Z(P) / unit is an integer below 2^bits. Each table's term is an integer too, hence so are moments times it."""

    unit: Product
    bits: int


def integer_target(problem: IntegerProblem, factors: set[mpz], bit_seconds: float) -> Target:
    """`bit_seconds` is what the walk costs for each bit of the bound, which says how tight to make it."""
    # J!/u! and l!/u! are both products of multinomials, so J! Z and l! Z are both integers. Take the smaller.
    if _log_factorials(problem.row_sums) < _log_factorials(problem.col_sums):
        problem = problem.transposed()
    content = [(factor, common_power(problem, factor)) for factor in factors]
    log_content = math.fsum(exponent * math.log(int(factor)) for factor, exponent in content)
    unit = Product(
        powers=tuple((mpq(factor), power) for factor, power in content if power), inverse_factorials=problem.col_sums
    )
    least_gain = max(_ITERATION_SECONDS / bit_seconds, 10)
    return Target(unit, math.ceil(_log_bound(problem, log_content * (1 - _ROUNDING), least_gain) / math.log(2)) + 1)


def _log_factorials(counts: tuple[int, ...]) -> float:
    return sum(math.lgamma(count + 1) for count in counts)


@np.errstate(under="ignore")
def _log_bound(problem: IntegerProblem, log_content: float, least_gain: float) -> float:
    """J! Z <= prod_j (sum_i P_ij t_i)^J_j / t^l at every t > 0. Proportional fitting finds a good t."""
    logs = np.array([[math.log(odds) if odds else -math.inf for odds in column] for column in problem.columns])
    rows, cols = np.array(problem.row_sums, dtype=float), np.array(problem.col_sums, dtype=float)
    total = sum(problem.row_sums)
    log_rows, log_cols = np.log(rows), np.log(cols)
    log_sums, best = np.logaddexp.reduce(logs, axis=1), math.inf
    for _ in range(_MOST_ITERATIONS):
        log_t = log_rows - np.logaddexp.reduce(logs + (log_cols - log_sums)[:, None])
        log_sums = np.logaddexp.reduce(logs + log_t, axis=1)
        slack = _ROUNDING * (len(rows) + len(cols)) * total * (1 + max(map(abs, [*log_t.tolist(), *log_sums.tolist()])))
        bound = float(cols @ log_sums - rows @ log_t) + slack - log_content
        if bound > 0.998 * best - least_gain:  # no longer worth an iteration
            return min(best, bound)
        best = bound
    return best
