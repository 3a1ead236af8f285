"""The walk over the integers: binary splitting for long legs of low rank, single steps for the rest."""

from collections.abc import Callable

import gmpy2
import numpy as np
from flint import fmpz, fmpz_mat
from gmpy2 import mpq, mpz

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import Product
from hgm.contiguity.factorial import MatrixFactorial, matrix_factorials
from hgm.contiguity.step import start_state
from hgm.contiguity.walk import Walk
from hgm.engines.walk.blocks import Blocks
from hgm.engines.walk.costs import split_leg
from hgm.engines.walk.job import Job
from hgm.runtime.context import Context
from hgm.runtime.progress import progress_bar


def multiply(job: Job, context: Context) -> list[mpz]:
    walk = job.walk
    factorials = matrix_factorials(walk)
    lead = _integral_start(walk)
    y = start_state(np.array(walk.legs[0].row_sums)) * lead.fraction()[0]
    with progress_bar(context.progress, sum(leg.steps * leg.rank for leg in walk.legs), "walk") as advance:
        for factorial in factorials:
            y = _run_leg(factorial, y, advance)
    above, below = (job.scale / lead).fraction()
    sums = walk.readout.add_up(y[walk.readout.entries])
    return [gmpy2.divexact(value * (above * times), below) for value, times in zip(sums, job.multipliers)]


def _integral_start(walk: Walk) -> Product:
    """The part of the start's factor pivot^l that the walk can divide out. With it, every state is integral."""
    steps, first = sum(leg.steps for leg in walk.legs), walk.legs[0]
    entries = [odds or entry for odds, entry in zip(first.source, walk.legs[-1].source)]
    return Product(powers=tuple((mpq(entry), min(count, steps)) for entry, count in zip(entries, walk.row_sums)))


def _run_leg(factorial: MatrixFactorial, y: Array, advance: Callable[[float], object]) -> Array:
    leg, lefts = factorial.leg, factorial.lefts
    state_bits, ratio_bits = (max(mpz(value).bit_length() for value in values) for values in (y, factorial.above))
    denominator_bits = sum(value.bit_length() - 1 for value in set(abs(factorial.below)))
    _, length = split_leg(len(leg.source) - 1, leg.rank, leg.steps, leg.left, state_bits, ratio_bits, denominator_bits)
    if length == 1:
        for left in lefts:
            y = factorial.step(y // factorial.below * factorial.above, left)
            advance(leg.rank)
    else:
        blocks = Blocks(factorial)
        state = fmpz_mat(leg.rank, 1, list(map(int, y)))
        for piece in blocks.split(lefts, length):
            state = blocks.product(piece) * state / fmpz(factorial.denominator) ** len(piece)
            advance(leg.rank * len(piece))
        y = np.array([mpz(int(value)) for value in state.entries()], dtype=object)
    advance(leg.rank)
    return leg.finish(factorial.step, y // factorial.below * factorial.above)
