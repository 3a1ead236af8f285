"""hgm's own Monte Carlo figures for the count, Z and E[U], each beside its exact value."""

import math
from collections.abc import Iterator

from numpy.random import Generator

from hgm.checking.draws import compare_cell_means
from hgm.checking.estimates import compare_count, compare_positive
from hgm.checking.exact import ExactValues
from hgm.checking.result import Comparison
from hgm.counting.estimate import estimate_count
from hgm.errors import TooLargeError
from hgm.runtime.context import Context
from hgm.runtime.limits import Plan
from hgm.sampling.constant import ConstantEstimator
from hgm.sampling.draw import draw_tables, plan_draws

DEFAULT_SAMPLES = 10_000
_LEAST_SAMPLES = 100
_LEAST_COUNT_SAMPLES = 2000  # fewer skewed weights do not give a standard error that holds in the far tails
_DEFAULT_SECONDS = 10.0  # on one core, so that the number of workers does not change the result


def simulate_count(exact: ExactValues, samples: int | None, rng: Generator) -> Iterator[Comparison]:
    count, context = exact.count, exact.context
    result = estimate_count(
        exact.problem.row_sums,
        exact.problem.col_sums,
        method="importance",
        samples=max(samples or DEFAULT_SAMPLES, _LEAST_COUNT_SAMPLES),
        rng=rng,
        workers=context.workers,
        progress=context.progress,
        max_seconds=context.max_seconds,
    )
    if not result.reliable:
        raise TooLargeError(f"its estimate is not reliable: {result.reason}")
    yield compare_count(count, result.log_estimate, result.relative_stderr)


def simulate_z(exact: ExactValues, samples: int | None, rng: Generator) -> Iterator[Comparison]:
    log_z, estimator = exact.log_z, ConstantEstimator(exact.problem)
    wanted = max(samples, _LEAST_SAMPLES) if samples else None
    samples = _affordable(wanted, estimator.draw_seconds, exact.context)
    yield compare_positive("Z", log_z, *estimator.estimate_log(samples, rng, exact.context))


def simulate_means(exact: ExactValues, samples: int | None, rng: Generator) -> Iterator[Comparison]:
    _ = exact.moments  # refuse before drawing
    draw_seconds = plan_draws(exact.problem, DEFAULT_SAMPLES, exact.context).seconds / DEFAULT_SAMPLES
    draws = draw_tables(exact.problem, _affordable(samples, draw_seconds, exact.context), rng, exact.context)
    return compare_cell_means(exact, draws)


def _affordable(samples: int | None, draw_seconds: float, context: Context) -> int:
    """The user's number of samples, or else the default, cut down where draws are slow."""
    if samples is None:
        budget = min(_DEFAULT_SECONDS, (context.max_seconds or math.inf) / 2)
        slow = DEFAULT_SAMPLES * draw_seconds > budget
        samples = max(_LEAST_SAMPLES, int(budget / draw_seconds)) if slow else DEFAULT_SAMPLES
    plan = Plan("rejection", samples * draw_seconds / context.cores, 0)
    plan.require(context.max_seconds, f"{samples:,} exact draws", "raise max_seconds")
    return samples
