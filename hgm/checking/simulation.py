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
from hgm.runtime.limits import capped
from hgm.runtime.plan import Cost
from hgm.sampling.constant import ConstantEstimator
from hgm.sampling.draw import plan_draws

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
    log_z, estimator, context = exact.log_z, ConstantEstimator(exact.problem), exact.context
    samples = max(samples, _LEAST_SAMPLES) if samples else _default_samples(estimator.draw_seconds, context)
    Cost(capped(samples) * estimator.draw_seconds / context.cores, 0).require(context.max_seconds, "the exact draws")
    yield compare_positive("Z", log_z, *estimator.estimate_log(samples, rng, context))


def simulate_means(exact: ExactValues, samples: int | None, rng: Generator) -> Iterator[Comparison]:
    _ = exact.moments  # refuse before drawing
    plan = plan_draws(exact.problem, samples or DEFAULT_SAMPLES, rng, exact.context, exact=False)
    if not samples and (fewer := _default_samples(plan.work / DEFAULT_SAMPLES, exact.context)) < DEFAULT_SAMPLES:
        plan = plan_draws(exact.problem, fewer, rng, exact.context, exact=False)
    plan.require(exact.context.max_seconds, "the exact draws")
    return compare_cell_means(exact, plan.run())


def _default_samples(draw_seconds: float, context: Context) -> int:
    """The default number, cut down where draws are slow."""
    budget = min(_DEFAULT_SECONDS, (context.max_seconds or math.inf) / 2)
    slow = DEFAULT_SAMPLES * draw_seconds > budget
    return max(_LEAST_SAMPLES, int(budget / draw_seconds)) if slow else DEFAULT_SAMPLES
