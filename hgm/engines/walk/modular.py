"""The matrix factorials modulo one prime at a time, with python-flint's nmod_mat."""

import math
from contextlib import nullcontext
from functools import partial

import numpy as np
from flint import fmpz_mat, nmod_mat
from gmpy2 import mpz

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.costs import OPERATION_SECONDS
from hgm.arithmetic.multimodular import lifting_cost, prime_count
from hgm.contiguity.factorial import MatrixFactorial, matrix_factorials
from hgm.contiguity.step import start_state
from hgm.contiguity.walk import Walk
from hgm.engines.walk.job import Job
from hgm.engines.walk.residues import find_integers
from hgm.engines.walk.step_products import StepProducts
from hgm.runtime.context import Context
from hgm.runtime.plan import Plan
from hgm.runtime.processes import PROCESS_BYTES, START_SECONDS, ProcessPool, process_count
from hgm.runtime.progress import Advance
from hgm.runtime.tasks import Monitor

_WORD_SECONDS = 1e-9  # for FLINT to multiply and add, or to reduce, one word of a matrix
_WORDS_PER_CALL = 150  # what a call from Python costs
_TASK_SECONDS = 5.0  # each task builds the integer matrices anew
_STEPS_PER_REPORT = 128


def prime_ceiling(k: int) -> int:
    """Small enough that the readout can add k + 1 residues in 64 bits."""
    return 1 << (63 - (k + 1).bit_length())


def prepare(job: Job, context: Context) -> Plan[list[mpz]]:
    """python-flint holds the GIL, so a run that is long enough to pay for starting processes uses them."""
    route, ceiling = job.route, prime_ceiling(job.route.k)
    primes = prime_count(job.bits, ceiling)
    building = sum((2 * route.k + 6) * rank**2 + 500 for rank, _ in route.legs) * OPERATION_SECONDS
    walking = primes * _words_per_prime(job, primes) * _WORD_SECONDS
    processes = 1
    if context.executor is None and walking > 2 * START_SECONDS:
        processes = min(process_count(context), primes, math.ceil(walking / START_SECONDS))
    tasks = processes * math.ceil(walking / max(_TASK_SECONDS, 10 * building) / processes)

    def run() -> list[mpz]:
        with ProcessPool(processes) if processes > 1 else nullcontext(1) as workers:
            return find_integers(job, partial(residues, job.walk), ceiling, context, workers, tasks)

    lifting, lifting_work = lifting_cost(job.bits, job.outputs, context)
    seconds = building + walking / processes + (processes > 1) * START_SECONDS + lifting.seconds
    matrices = route.rank * (150.0 * route.rank + route.k**2 * route.denominator_bits(len(route.legs) - 1))
    size = processes * (matrices + (processes > 1) * PROCESS_BYTES) + 16.0 * route.rank * primes + lifting.bytes
    return Plan(seconds, size, "modular", building + walking + lifting_work, run)


def _words_per_prime(job: Job, primes: int) -> float:
    """A step, or a block of steps, makes two calls. Each passes over a matrix, whose entries may be long."""
    words = 2.0 * _WORDS_PER_CALL * job.outputs * (job.route.k + 1)
    for j, (rank, steps) in enumerate(job.route.legs):
        length, limbs = _block_length(rank, primes), job.route.denominator_bits(j) / 64
        words += 20 * _WORDS_PER_CALL + rank**2 * (15 + limbs)
        words += steps * (2 * _WORDS_PER_CALL + 1.5 * rank**2 if length == 1 else 6 * rank + rank**2 * (limbs + 0.4))
    return words


def _block_length(rank: int, primes: int) -> int:
    """How many steps to multiply out over the integers, which pays when many primes share the rank^3 cost."""
    return 1 if rank > 10 or primes < rank**2 else 256 // rank


def residues(walk: Walk, primes: list[int], monitor: Monitor) -> tuple[list[int], Array]:
    factorials = matrix_factorials(walk)
    good = [prime for prime in primes if all(factorial.denominator % prime for factorial in factorials)]
    start = fmpz_mat(walk.k + 1, 1, start_state(np.array(walk.legs[0].row_sums)).tolist())
    states, work = [nmod_mat(start, prime) for prime in good], walk.work * len(primes)
    for factorial in factorials:
        states = _run_leg(factorial, states, good, lambda entries: monitor.advance(entries / work))
    values = [[int(state[entry, 0]) for state in states] for entry in walk.readout.entries.tolist()]
    return good, walk.readout.add_up(np.array(values, dtype=np.int64))


def _run_leg(factorial: MatrixFactorial, states: list[nmod_mat], primes: list[int], advance: Advance) -> list[nmod_mat]:
    products, lefts, leg = StepProducts(factorial), factorial.lefts, factorial.leg
    length = _block_length(leg.rank, len(primes))
    if length > 1:  # a block is multiplied out once, and serves every prime
        for piece in products.split(lefts, length):
            block = products.product(piece)
            states = [nmod_mat(block, prime) * state for prime, state in zip(primes, states)]
            advance(leg.rank * len(piece) * len(primes))
    else:
        states = [_run_steps(products, lefts, prime, state, advance) for prime, state in zip(primes, states)]
    last = fmpz_mat(leg.finish(factorial.step, factorial.pencil()[0]).tolist())
    denominator = factorial.denominator
    return [nmod_mat(last, prime) * state * pow(denominator, -leg.steps, prime) for prime, state in zip(primes, states)]


def _run_steps(products: StepProducts, lefts: range, prime: int, state: nmod_mat, advance: Advance) -> nmod_mat:
    slope = nmod_mat(products.slope, prime)
    matrix = slope * lefts.start + nmod_mat(products.constant, prime)
    for piece in products.split(lefts, _STEPS_PER_REPORT):
        for _ in piece:
            state = matrix * state
            matrix -= slope
        advance(state.nrows() * len(piece))
    return state
