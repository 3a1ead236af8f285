"""The matrix factorials modulo one prime at a time, with python-flint's nmod_mat."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import partial

import numpy as np
from flint import fmpz_mat, nmod_mat
from gmpy2 import mpz

from hgm.arithmetic.arrays import Array
from hgm.contiguity.factorial import MatrixFactorial, matrix_factorials
from hgm.contiguity.step import start_state
from hgm.contiguity.walk import Walk
from hgm.engines.walk.blocks import Blocks
from hgm.engines.walk.costs import modular_block_length, modular_prime_ceiling
from hgm.engines.walk.job import Job
from hgm.engines.walk.multimodular import multiply_modulo_primes
from hgm.engines.walk.tasks import DONE, STOP, Engine, Residues
from hgm.runtime.context import Context

_TASK_SECONDS = 5.0  # each task builds the integer matrices anew
_STEPS_PER_REPORT = 128


def multiply(job: Job, context: Context) -> list[mpz]:
    engine = Engine(
        partial(residues, job.walk), modular_prime_ceiling(job.walk.k), 1, _TASK_SECONDS, releases_gil=False
    )
    return multiply_modulo_primes(job, context, engine)


def residues(walk: Walk, primes: Sequence[int], pulse: Array) -> Residues:
    factorials = matrix_factorials(walk)
    denominators = [factorial.denominator for factorial in factorials]
    good = [prime for prime in primes if all(denominator % prime for denominator in denominators)]
    start = fmpz_mat(walk.k + 1, 1, start_state(np.array(walk.legs[0].row_sums)).tolist())
    states = [nmod_mat(start, prime) for prime in good]
    for factorial in factorials:
        states = _run_leg(factorial, states, good, pulse)
    entries = walk.readout.entries.tolist()
    values = [[int(state[entry, 0]) for state in states] for entry in entries]
    return Residues(good, np.array(values, dtype=np.int64))


def _run_leg(factorial: MatrixFactorial, states: list[nmod_mat], primes: list[int], pulse: Array) -> list[nmod_mat]:
    blocks, lefts, leg = Blocks(factorial), factorial.lefts, factorial.leg
    length = modular_block_length(leg.rank, len(primes))
    if length > 1:  # a block is multiplied out once, and serves every prime
        for piece in blocks.split(lefts, length):
            block = blocks.product(piece)
            states = [nmod_mat(block, prime) * state for prime, state in zip(primes, states)]
            _report(pulse, leg.rank * len(piece) * len(primes))
    else:
        states = [_run_steps(blocks, lefts, prime, state, pulse) for prime, state in zip(primes, states)]
    last = fmpz_mat(leg.finish(factorial.step, factorial.pencil()[0]).tolist())
    denominator = factorial.denominator
    return [nmod_mat(last, prime) * state * pow(denominator, -leg.steps, prime) for prime, state in zip(primes, states)]


def _run_steps(blocks: Blocks, lefts: range, prime: int, state: nmod_mat, pulse: Array) -> nmod_mat:
    slope = nmod_mat(blocks.slope, prime)
    matrix = slope * lefts.start + nmod_mat(blocks.constant, prime)
    for piece in blocks.split(lefts, _STEPS_PER_REPORT):
        for _ in piece:
            state = matrix * state
            matrix -= slope
        _report(pulse, state.nrows() * len(piece))
    return state


def _report(pulse: Array, work: int) -> None:
    if pulse[STOP]:
        raise CancelledError
    pulse[DONE] += work
