"""Estimates by reduction: the schemes of Kijima and Matsui, and of Dyer and Greenhill."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hgm.counting.result import FEWEST_SAMPLES, CountEstimate
from hgm.counting.stages import Stage, rough_size
from hgm.runtime.context import Context
from hgm.runtime.limits import Plan, capped
from hgm.runtime.loops import Loop
from hgm.runtime.progress import progress_bar
from hgm.sampling import heat_bath
from hgm.sampling.streams import map_chunks

SWEEPS_APART = 8  # benchmarks/mixing.py shows what correlation is left
_STAGE_SECONDS = 1e-4
_THREADED_VISITS = 1e5  # a smaller task is mostly Python, which threads only slow down
_LARGEST_ERROR = 0.25  # past this the estimate is so skewed that estimate ± 2 stderr covers under 93%
_RESAMPLES = 100


def published_samples(first: Stage, stages: float, epsilon: float, delta: float) -> int:
    """M = 108 m R^2 ln(2 R / delta) / epsilon^2, for R stages."""
    confidence = math.log(max(1, 2 * stages)) - math.log(delta)
    return math.ceil(capped(108 * len(first.rows) * stages**2 * confidence / epsilon / epsilon))


def _visits(first: Stage, samples: int, sweeps: int) -> float:
    burn_in = heat_bath.default_sweeps(len(first.rows), len(first.cols))
    return rough_size(first)[1] * (capped(samples) * capped(sweeps) + burn_in)


def plan(method: str, first: Stage, samples: int, sweeps: int, cores: int) -> Plan:
    stages, cells = rough_size(first)[0], len(first.rows) * len(first.cols)
    one_at_a_time = method == "dyer-greenhill" and samples <= _chunk(first, sweeps)
    seconds = heat_bath.chain_seconds(_visits(first, samples, sweeps), 1 if one_at_a_time else cores)
    tables = min(samples, _chunk(first, sweeps)) + 3
    return Plan(method, seconds + stages * _STAGE_SECONDS, 8.0 * (cores * tables * cells + stages * len(first.cols)))


def _chunk(stage: Stage, sweeps: int) -> int:
    return max(1, heat_bath.tables_per_call(len(stage.rows), len(stage.cols), sweeps))


def _sample(stage: Stage, size: int, batch: int, sweeps: int, sweeper: Loop, rng: Generator) -> NDArray[np.int64]:
    """One run, in batches. Each line has, for every row, how often its cell reached the threshold; then its size."""
    tables = heat_bath.Chain(stage.rows, stage.cols, sweeper).successive(size, sweeps, rng)
    hits = np.column_stack([tables[:, :, -1] >= stage.threshold, np.ones(size, bool)])
    return np.add.reduceat(hits, np.arange(0, size, batch), dtype=np.int64)


def _relative_variance(batches: NDArray[np.int64], row: int) -> float:
    """Of a stage's share: the binomial one, or that of the batch means if correlation has made it larger."""
    hits, sizes = batches[:, row], batches[:, -1]
    u, m = int(hits.sum()), int(sizes.sum())
    binomial = max(m - u, 1) / ((u + 1) * (m + 1))  # no miss in m samples is no proof that there is none
    if len(batches) < 2:
        return binomial
    spread = float(np.square(hits - sizes * u / m).sum()) * len(batches) / (len(batches) - 1)
    return max(binomial, spread / (u + 1) ** 2)


def _selection_bias(batches: NDArray[np.int64], rng: Generator) -> float:
    """By how much, relatively, the row with most hits is expected to owe them to luck: a multiplier bootstrap."""
    hits, sizes = batches[:, :-1], batches[:, -1:]
    totals = hits.sum(axis=0)
    noise = rng.standard_normal((_RESAMPLES, len(batches))) @ (hits - sizes * totals / sizes.sum())
    luck = noise[np.arange(_RESAMPLES), (totals + noise).argmax(axis=1)].mean()
    return float(math.sqrt(2) * luck / totals.max())  # between tied rows the bootstrap sees 1 / sqrt(2) of it


def _sampler(
    first: Stage, samples: int, sweeps: int, rng: Generator, context: Context
) -> Callable[[list[Stage]], list[NDArray[np.int64]]]:
    """A function that samples some stages side by side, each in runs of a length that depends on the problem alone."""
    sweeper = heat_bath.choose_sweeper(_visits(first, samples, sweeps))
    runs = -(-samples // _chunk(first, sweeps))
    m, n = len(first.rows), len(first.cols)
    if not heat_bath.tables_per_call(m, n, sweeps) or samples * sweeps * m * n < _THREADED_VISITS:
        context = replace(context, workers=1)

    def sample(stages: list[Stage]) -> list[NDArray[np.int64]]:
        def work(task: range, child: Generator) -> NDArray[np.int64]:
            index, run = divmod(task.start, runs)
            return _sample(stages[index], (samples + run) // runs, math.isqrt(samples), sweeps, sweeper, child)

        parts = list(map_chunks(work, len(stages) * runs, 1, rng, context, "Sampling stages"))
        return [np.concatenate(parts[start : start + runs]) for start in range(0, len(parts), runs)]

    return sample


def kijima_matsui(first: Stage, samples: int, sweeps: int, rng: Generator, context: Context) -> CountEstimate:
    """The largest row at every stage, and (U + 1) / (M + 1) for the share."""
    *stages, last = first.all_stages()
    log_estimate, variance = math.log(last.known or 1), 0.0
    for stage, batches in zip(stages, _sampler(first, samples, sweeps, rng, context)(stages)):
        log_estimate -= math.log((batches[:, stage.largest_row].sum() + 1) / (samples + 1))
        variance += _relative_variance(batches, stage.largest_row)
    return _result("kijima-matsui", samples, len(stages), log_estimate, variance)


def dyer_greenhill(first: Stage, samples: int, sweeps: int, rng: Generator, context: Context) -> CountEstimate:
    """The row with most hits at every stage, and U / M for the share. The error includes the bias of that choice."""
    sample = _sampler(first, samples, sweeps, rng, replace(context, progress=False))
    stage, stages, log_estimate, variance, bias = first, 0, 0.0, 0.0, 0.0
    with progress_bar(context.progress, len(first.all_stages()) - 1, "Sampling stages") as advance:
        while not (known := stage.known):
            (batches,) = sample([stage])
            hits = batches[:, :-1].sum(axis=0)
            row = int(hits.argmax())
            log_estimate -= math.log(hits[row] / samples)
            variance += _relative_variance(batches, row)
            bias += _selection_bias(batches, rng)
            stage, stages = stage.reduced(row), stages + 1
            advance(1)
    return _result("dyer-greenhill", samples, stages, log_estimate + math.log(known), variance + bias**2)


def _result(method: str, samples: int, stages: int, log_estimate: float, log_variance: float) -> CountEstimate:
    error = math.sqrt(math.expm1(log_variance)) if log_variance < 700 else math.inf  # of a log-normal law
    reason = None
    if samples < FEWEST_SAMPLES:
        reason = f"{samples} samples a stage are too few to judge the error; use more"
    elif error > _LARGEST_ERROR:
        reason = 'the error is too large for a normal interval; use more samples, or method="importance"'
    return CountEstimate(method, samples, stages, log_estimate, error, reason)
