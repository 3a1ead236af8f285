"""What the two modular engines share: choosing primes, running blocks of them, and a checked lift."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

import numpy as np
from gmpy2 import mpz

from hgm.contiguity.walk import PivotNotFree, Walk
from hgm.errors import VerificationError
from hgm.exact.engines.crt import PRIMES_PER_LEAF, Leaf, ProductTree, make_leaves
from hgm.exact.engines.job import Job
from hgm.exact.engines.primes import primes_below
from hgm.exact.threads import map_long_integers
from hgm.problem.moments import Array
from hgm.runtime.progress import progress_bar
from hgm.runtime.settings import Settings
from hgm.runtime.threads import map_on_executor, map_on_threads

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
    residues: Callable[[Sequence[int], Array], Residues]  # may give up once its last argument, stop[0], is set
    ceiling: int  # of the primes
    lanes: int  # a task takes a multiple of so many primes
    task_seconds: float
    releases_gil: bool


def multiply_modulo_primes(job: Job, settings: Settings, engine: Engine) -> list[mpz]:
    ceiling, lanes = engine.ceiling, engine.lanes
    cores = settings.cores if engine.releases_gil else 1
    above, below = job.scale.fraction()
    supply = primes_below(ceiling)
    if ceiling <= 2 * sum(job.walk.row_sums):  # primes this small can divide the factorials in `below`
        supply = (prime for prime in supply if below % prime)
    elif large := [base.numerator for base, _ in job.scale.powers if base > ceiling // 2]:
        bases = math.prod(large)
        supply = (prime for prime in supply if bases % prime)

    count = max(math.ceil(job.seconds / engine.task_seconds), 1)
    if settings.executor is not None:
        count = max(count, _LEAST_REMOTE_TASKS)
    elif job.seconds > _LEAST_THREADED_SECONDS:
        count = -(-count // cores) * cores

    leaves: list[Leaf] = []
    while (missing := _missing_bits(job, leaves, ceiling)) > 0:
        primes = _take(supply, missing, ceiling, lanes)
        leaves += _run_tasks(job, engine, _deal(primes, min(count, _MOST_TASKS), lanes), settings, cores)
    return _checked_lift(job, leaves, above, below, settings)


def _missing_bits(job: Job, leaves: list[Leaf], ceiling: int) -> float:
    """The modulus must pass twice the bound, and then hold one spare prime."""
    return job.bits + 2 + math.log2(ceiling) - sum(math.log2(int(leaf.modulus)) for leaf in leaves)


def _take(supply: Iterator[int], bits: float, ceiling: int, lanes: int) -> list[int]:
    primes: list[int] = []
    while bits > 0:
        primes += (batch := list(islice(supply, math.ceil(bits / math.log2(ceiling) / lanes) * lanes)))
        bits -= len(batch) * math.log2(batch[-1])
    return primes


def _deal(primes: list[int], count: int, lanes: int) -> list[list[int]]:
    grain = PRIMES_PER_LEAF if len(primes) >= 8 * count * PRIMES_PER_LEAF else lanes
    grains = -(-len(primes) // grain)
    cuts = sorted({grain * (grains * task // count) for task in range(count + 1)})
    return [primes[start:end] for start, end in pairwise(cuts)]


def _run_tasks(job: Job, engine: Engine, tasks: list[list[int]], settings: Settings, cores: int) -> list[Leaf]:
    stop = np.zeros(1, np.uint8)
    run = partial(run_task, engine, job.walk, stop)
    if settings.executor is None:
        long_and_compiled = engine.releases_gil and job.seconds > engine.task_seconds
        results = map_on_threads(run, tasks, cores, on_exit=partial(stop.fill, 1) if long_and_compiled else None)
    else:
        results = map_on_executor(run, tasks, settings.executor)
    leaves = []
    with closing(results), progress_bar(settings.progress, len(tasks), "primes") as advance:
        for result in results:
            leaves += result
            advance(1)
    return leaves


def run_task(engine: Engine, walk: Walk, stop: Array, primes: list[int]) -> list[Leaf]:
    residues = engine.residues(primes, stop)
    if not residues.primes and len(primes) >= _HOPELESS:
        raise PivotNotFree
    return list(make_leaves(residues.primes, walk.readout.add_up(residues.values)))


def _checked_lift(job: Job, leaves: list[Leaf], above: mpz, below: mpz, settings: Settings) -> list[mpz]:
    tree = ProductTree([leaf.modulus for leaf in leaves], above, below)
    tasks = list(zip(zip(*(leaf.values for leaf in leaves)), job.multipliers))
    values = map_long_integers(lambda task: tree.lift(*task), tasks, job.bits, settings)
    # The primes but one fix an integer within the bound. The lift is that integer only if the spare prime agrees.
    if any(value.bit_length() > job.bits + 1 for value in values):
        raise VerificationError("the residues disagree with the spare prime: a worker or its hardware is faulty")
    return values
