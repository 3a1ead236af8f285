"""The sparse walk modulo many primes at once, as SIMD lanes on all cores."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from math import comb

import numpy as np
from gmpy2 import mpz

from hgm.contiguity.subsets import subset_table
from hgm.contiguity.walk import Walk
from hgm.exact.engines.job import Job
from hgm.exact.engines.lanes import lane_array
from hgm.exact.engines.multimodular import Engine, Residues, multiply_modulo_primes
from hgm.exact.engines.vector_kernel import JOIN_PIVOT, LIMB_BITS, run_walk
from hgm.exact.planning.costs import vector_lanes, vector_prime_ceiling
from hgm.problem.moments import Array
from hgm.runtime.settings import Settings

_TASK_SECONDS = 0.03


def multiply(job: Job, settings: Settings) -> list[mpz]:
    walk = job.walk
    ceiling, wide = vector_prime_ceiling(walk.k, len(walk.columns), sum(walk.row_sums))
    lanes = vector_lanes(walk.legs[-1].rank)
    engine = Engine(partial(residues, lanes=lanes, wide=wide), ceiling, lanes, _TASK_SECONDS, releases_gil=True)
    return multiply_modulo_primes(job, settings, engine)


def residues(walk: Walk, primes: Sequence[int], stop: Array, *, lanes: int, wide: bool) -> Residues:
    k, joined, wanted = walk.k, len(walk.columns) - 1, walk.readout.entries
    vectors = [*walk.columns, *(vector for leg in walk.legs for vector in (leg.source, leg.target))]
    vectors[len(walk.columns) :] = set(vectors) - set(walk.columns)
    number = {vector: index for index, vector in enumerate(vectors)}
    legs = [
        (
            number[leg.source],
            number[leg.target],
            leg.joined,
            leg.left,
            leg.steps,
            JOIN_PIVOT * (leg.then == "join pivot"),
        )
        for leg in walk.legs
    ]
    row_sums = np.array([leg.row_sums for leg in walk.legs], dtype=float)
    alpha = np.outer([1.0, -1.0], [0] * (k + 1) + list(walk.col_sums))  # the kernel fills in each leg's rows

    subsets = subset_table(k + 1 + joined, k)
    ranks = [comb(k + 1 + j, k) for j in range(joined + 2)]
    tables = subsets.members, subsets.faces, np.flatnonzero(subsets.members[:, 0] <= k), np.array(ranks)
    rank, face_count = ranks[-2], ranks[-1] - ranks[-2]
    sizes = len(vectors) * (k + 1), rank, rank, rank, face_count, face_count
    work = tuple(lane_array(size, lanes) for size in sizes)

    blocks = lane_array(len(primes) // lanes, lanes)
    blocks["lanes"].flat = primes
    out = lane_array(len(blocks) * (len(wanted) + 1), lanes)
    limbs = _limbs([entry for vector in vectors for entry in vector])
    run_walk(blocks, limbs, np.array(legs), row_sums, alpha, tables, wide, work, wanted, out, stop)
    values = out["lanes"].reshape(len(blocks), -1, lanes).transpose(1, 0, 2).reshape(-1, len(primes))
    good = values[-1] == 0
    return Residues(list(compress(primes, good.tolist())), values[:-1, good].astype(np.int64))


def _limbs(numbers: list[int]) -> Array:
    """A row of digits for each number, most significant first."""
    size = LIMB_BITS // 8
    count = max(numbers).bit_length() // LIMB_BITS + 1
    data = b"".join(number.to_bytes(count * size) for number in numbers)
    return np.frombuffer(data, f">u{size}").reshape(-1, count).astype(float)
