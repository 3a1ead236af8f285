"""Blocks of primes as tasks, here or on the user's executor."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.crt import PRIMES_PER_LEAF, Leaf, make_leaves
from hgm.contiguity.walk import PivotNotFree, Walk
from hgm.engines.walk.job import Job
from hgm.runtime.context import Context
from hgm.runtime.progress import progress_bar

# A task's pulse is an array that it shares with the caller: it adds rank * primes to pulse[DONE] at each step,
# and may give up once pulse[STOP] is set.
STOP, DONE = 0, 1
_PULSE_LENGTH = 16  # keeps the tasks' pulses on different cache lines
_POLL_SECONDS = 0.2
_LEAST_REMOTE_TASKS = 8
_MOST_TASKS = 2000
_LEAST_THREADED_SECONDS = 0.001  # starting the threads takes about a third of this
_HOPELESS = 4  # so many bad primes and no good one: a minor is 0 over the integers


@dataclass(frozen=True)
class Residues:
    """x[walk.readout.entries], a column for each of the primes that divide no needed minor."""

    primes: list[int]
    values: Array


@dataclass(frozen=True)
class Engine:
    residues: Callable[[Sequence[int], Array], Residues]  # of primes and a pulse
    ceiling: int  # of the primes
    lanes: int  # a task takes a multiple of so many primes
    task_seconds: float
    releases_gil: bool


def run_tasks(job: Job, engine: Engine, primes: list[int], context: Context) -> list[Leaf]:
    count = math.ceil(job.seconds / engine.task_seconds)
    if context.executor is not None:
        return _run_on(
            context.executor, job.walk, engine, _deal(primes, max(count, _LEAST_REMOTE_TASKS), engine), context
        )
    if job.seconds < _LEAST_THREADED_SECONDS:
        return run_task(engine, job.walk, primes, np.zeros(_PULSE_LENGTH))
    cores = context.cores if engine.releases_gil else 1
    with ThreadPoolExecutor(cores) as pool:
        return _run_on(pool, job.walk, engine, _deal(primes, -(-count // cores) * cores, engine), context)


def run_task(engine: Engine, walk: Walk, primes: list[int], pulse: Array) -> list[Leaf]:
    residues = engine.residues(primes, np.require(pulse, requirements="W"))  # a cluster may deliver it read-only
    if not residues.primes and len(primes) >= _HOPELESS:
        raise PivotNotFree
    return list(make_leaves(residues.primes, walk.readout.add_up(residues.values)))


def _deal(primes: list[int], count: int, engine: Engine) -> list[list[int]]:
    count = min(count, _MOST_TASKS)
    grain = PRIMES_PER_LEAF if len(primes) >= 8 * count * PRIMES_PER_LEAF else engine.lanes
    grains = -(-len(primes) // grain)
    cuts = sorted({grain * (grains * task // count) for task in range(count + 1)})
    return [primes[start:end] for start, end in pairwise(cuts)]


def _run_on(executor: Executor, walk: Walk, engine: Engine, tasks: list[list[int]], context: Context) -> list[Leaf]:
    work = np.array(list(map(len, tasks)), dtype=float) * sum(leg.rank * leg.steps for leg in walk.legs)
    pulses = np.zeros((len(tasks), _PULSE_LENGTH))
    futures: list[Future[list[Leaf]]] = []
    leaves, shown = [], 0.0
    try:
        futures.extend(executor.submit(run_task, engine, walk, *task) for task in zip(tasks, pulses))
        with progress_bar(context.progress, work.sum(), "primes") as advance:
            for index, future in enumerate(futures):
                finished = False
                while not finished:
                    finished = bool(wait([future], _POLL_SECONDS).done)
                    done = work[: index + finished].sum() + pulses[index + finished :, DONE].sum()
                    advance(done - shown)
                    shown = done
                leaves += future.result()
    finally:  # after Ctrl-C or an error, leave nothing running
        for future in futures:
            future.cancel()
        pulses[:, STOP] = 1
    return leaves
