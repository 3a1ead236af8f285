"""What the two modular engines share: enough good primes, and a checked lift."""

import math
from collections.abc import Iterator
from itertools import islice

from gmpy2 import mpz

from hgm.arithmetic.crt import Leaf, ProductTree
from hgm.arithmetic.parallel import map_long_integers
from hgm.arithmetic.primes import primes_below
from hgm.engines.walk.job import Job
from hgm.engines.walk.tasks import Engine, run_tasks
from hgm.errors import VerificationError
from hgm.runtime.context import Context


def multiply_modulo_primes(job: Job, context: Context, engine: Engine) -> list[mpz]:
    above, below = job.scale.fraction()
    supply = primes_below(engine.ceiling)
    if engine.ceiling <= 2 * sum(job.walk.row_sums):  # primes this small can divide the factorials in `below`
        supply = (prime for prime in supply if below % prime)
    elif large := [base.numerator for base, _ in job.scale.powers if base > engine.ceiling // 2]:
        bases = math.prod(large)
        supply = (prime for prime in supply if bases % prime)

    # The modulus must pass twice the bound, and then hold one spare prime.
    needed = job.bits + 2 + math.log2(engine.ceiling)
    leaves: list[Leaf] = []
    while (missing := needed - sum(math.log2(int(leaf.modulus)) for leaf in leaves)) > 0:
        leaves += run_tasks(job, engine, _take(supply, missing, engine), context)

    tree = ProductTree([leaf.modulus for leaf in leaves], above, below)
    residues = list(zip(zip(*(leaf.values for leaf in leaves)), job.multipliers))
    values = map_long_integers(lambda pair: tree.lift(*pair), residues, job.bits, context)
    # The primes but one fix an integer within the bound. The lift is that integer only if the spare prime agrees.
    if any(value.bit_length() > job.bits + 1 for value in values):
        raise VerificationError("the residues disagree with the spare prime: a worker or its hardware is faulty")
    return values


def _take(supply: Iterator[int], bits: float, engine: Engine) -> list[int]:
    primes: list[int] = []
    while bits > 0:
        batch = list(islice(supply, math.ceil(bits / math.log2(engine.ceiling) / engine.lanes) * engine.lanes))
        primes += batch
        bits -= len(batch) * math.log2(batch[-1])
    return primes
