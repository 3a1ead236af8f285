"""The cost model. Times are seconds on one core of the machine named in docs/performance.md."""

import math
from dataclasses import dataclass

from hgm.arithmetic.costs import gcd_seconds, product_seconds
from hgm.arithmetic.parallel import LEAST_THREADED_BITS
from hgm.engines.walk.routes import Route

_LONGEST_POLYNOMIAL = 32
_LEAST_BLOCK_BITS = 4000  # shorter products cost less than the calls that make them
_CACHED_STATE_BYTES = 400_000  # a state that fits the second-level cache


@dataclass(frozen=True)
class Cost:
    seconds: float  # wall time
    bytes: float
    walk_seconds: float = 0.0  # the part that is dealt out as tasks, on one core


@dataclass(frozen=True)
class Size:
    """What the cost depends on, beside the route."""

    bits: float  # of the integers to find
    outputs: int
    entry_bits: float  # of a typical entry of the integer odds
    cores: int


def rough_bit_seconds(routes: list[Route]) -> float:
    """The time of the walk and the gcds, for each bit of the result."""
    return 2e-11 * min(route.work for route in routes) + 1e-7


def least_cost(k: int, rank: int, steps: int) -> Cost:
    """The kernel's cost with short odds, where each step adds about a bit to the result."""
    return Cost(1e-10 * k * rank * steps * (1 + steps / 36), (32.0 * vector_lanes(rank) + 16 * k) * rank)


def long_integer_cores(size: Size) -> int:
    return size.cores if size.bits >= LEAST_THREADED_BITS else 1


def moment_bytes(cells: int, bits: float, variance: bool, covariance: bool) -> float:
    """A mean is two integers of `bits`, and a second moment is twice as long."""
    return cells * bits / 4 * (1 + 2 * variance + 2 * covariance * cells)


def spreading_cost(shape: tuple[int, int], columns: int, bits: float, variance: bool, covariance: bool) -> Cost:
    """From the fractions of a merged table of this shape to those of its `columns`. Each sum takes a gcd."""
    m, groups = shape
    sums = (variance + covariance * m) * m * (columns + groups)
    size = moment_bytes(m * columns, bits, variance, covariance) * (2 if variance and not covariance else 1)
    return Cost(sums * gcd_seconds(2 * bits) + 1.5e-9 * size, size)


def vector_prime_ceiling(k: int, columns: int, total: int, bits: float = 0) -> tuple[int, bool]:
    """The largest primes that keep a step exact in doubles, and whether the exponents must be reduced too.

    With |x| <= q, each z is at most 2 N q, and y at most (2k + 1) N q, which must stay below 2^52. The primes
    in the upper half of the range hold about 0.7 ceiling bits, and the check for bad primes counts on using no others.
    """
    growth, wide = (2 * k + 1) * total, False
    if growth > 2**24 or growth * bits > 2**50:  # this would leave too few primes
        growth, wide = max((k + 1) * (k + columns + 2), 2**8), True
    quarter_bits = math.floor(4 * math.log2(0.99 * 2**52 / growth))  # few ceilings, so that lists of primes are reused
    return int(2 ** (quarter_bits / 4)), wide


def vector_lanes(rank: int) -> int:
    """Sixteen lanes hide the latency of a step. A state far past the cache runs as well on eight."""
    return 16 if rank < 100_000 else 8


def vector_cost(route: Route, size: Size) -> Cost:
    k, rank = route.k, route.legs[-1][0]
    ceiling, wide = vector_prime_ceiling(k, len(route.walked), sum(route.problem.row_sums), size.bits)
    lanes = vector_lanes(rank)
    blocks = math.ceil((size.bits / math.log2(ceiling) + 2) / lanes)
    per_prime = 0.0
    for leg_rank, steps in route.legs:
        in_cache = 32 * lanes * leg_rank < _CACHED_STATE_BYTES
        entry = (0.26e-9 + 0.15e-9 * k) * (1 if in_cache else 1.3 if leg_rank < 10_000 else 2) * (1.8 if wide else 1)
        per_prime += (leg_rank + 1) * (steps + 3) * entry + 4e-8 + 3e-11 * k * size.entry_bits
    block_bytes = 32.0 * lanes * rank + 16.0 * k * rank
    walk = blocks * lanes * (per_prime + 1e-7 * size.outputs)
    busy = min(size.cores, blocks)
    rest = _lift_cost(size)
    wall = 3e-4 + walk / blocks * math.ceil(blocks / busy) + 4e-10 * block_bytes
    return Cost(wall + rest.seconds, busy * block_bytes + rest.bytes, walk)


def modular_prime_ceiling(k: int) -> int:
    """Small enough that the readout can add k + 1 residues in 64 bits."""
    return 1 << (63 - (k + 1).bit_length())


def modular_block_length(rank: int, primes: int) -> int:
    """How many steps to multiply out over the integers, which pays when many primes share the rank^3 cost."""
    return 1 if rank > 10 or primes < rank**2 else 256 // rank


def modular_cost(route: Route, size: Size) -> Cost:
    primes = math.ceil(size.bits / math.log2(modular_prime_ceiling(route.k))) + 2
    walk = 3e-7 * size.outputs * (route.k + 1) * primes
    for j, (rank, steps) in enumerate(route.legs):
        limbs = _denominator_bits(route, size, j) / 64
        walk += 2e-4 + 6e-7 * route.k * rank**2 + primes * (6e-6 + rank**2 * 3e-8 + 6e-9 * rank * route.k**2 * limbs)
        if modular_block_length(rank, primes) == 1:
            walk += primes * steps * (4e-7 + 2e-9 * rank**2)
        else:
            walk += primes * steps * (1e-8 * rank + 1e-9 * rank**2 * (limbs + 0.4))
    rank, rest = route.legs[-1][0], _lift_cost(size)
    matrices = 150.0 * rank**2 + rank * route.k**2 * _denominator_bits(route, size, len(route.legs) - 1)
    return Cost(walk + rest.seconds, matrices + 16.0 * rank * primes + rest.bytes, walk)


def _lift_cost(size: Size) -> Cost:
    tree = product_seconds(size.bits) * (1 + 0.25 * math.log2(size.bits / 64 + 1)) + size.bits * 1.5e-9
    seconds = tree * (4 + size.outputs / long_integer_cores(size)) + size.bits * 4e-8
    return Cost(seconds, size.bits * (0.3 * size.outputs + 6))


def polynomial_length(rank: int, steps: int) -> int:
    """How many steps to multiply out as polynomials in t, whose values are then the leaves of binary splitting.

    Doubling a block costs rank^3 products and halves the leaves. A leaf costs rank^2 evaluations.
    """
    length = 1
    while length < _LONGEST_POLYNOMIAL and length**2 * rank**3 < steps:
        length *= 2
    return length if 2 * length > rank**2 else 1


def split_leg(
    k: int, rank: int, steps: int, left: int, state_bits: float, ratio_bits: float, denominator_bits: float
) -> tuple[float, int]:
    """The time of one leg over the integers, and how many steps to multiply out before applying them to the state."""
    growth = math.log2(left + 2) + ratio_bits / 2
    middle_bits = state_bits + steps * growth / 2
    single = steps * (8e-6 + 3e-6 * k + rank * (k + 1.5) * (2.5e-7 + middle_bits * 3e-11))
    # A block's entries grow by this much a step. Building and applying it balance at middle_bits / rank.
    block_growth = growth + denominator_bits
    length = max(2, min(steps, int(max(middle_bits / rank, _LEAST_BLOCK_BITS) / block_growth)))
    block_bits = length * block_growth
    leaf = polynomial_length(rank, steps)
    build = length / leaf * (2e-6 + 2e-8 * rank**3 + (leaf > 1) * 6e-7 * rank**2)
    build += rank**3 * product_seconds(block_bits / 2) * (1 + 0.2 * math.log2(length))
    apply = 5e-6 + (rank**2 + 2 * rank) * product_seconds(block_bits) * max(middle_bits / block_bits, 0.3)
    blocked = (
        1e-4
        + 3e-6 * rank**3 * math.log2(leaf)
        + 6e-7 * k * rank**2
        + (1.2 if rank == 2 else 1.4) * steps / length * (build + apply)
    )
    return (single, 1) if single <= blocked else (blocked, length)


def split_cost(route: Route, size: Size) -> Cost:
    left, rank = sum(route.problem.row_sums), route.legs[-1][0]
    state_bits = _pivot_bits(route, size) * min(left, sum(steps for _, steps in route.legs))
    seconds = 3e-7 * rank * (route.k + 1) * len(route.legs)
    for j, (leg_rank, steps) in enumerate(route.legs):
        denominator_bits = _denominator_bits(route, size, j)
        seconds += 1e-4 + split_leg(route.k, leg_rank, steps, left, state_bits, size.entry_bits, denominator_bits)[0]
        state_bits += steps * (math.log2(left) + size.entry_bits / 2)
    seconds += 2 * (size.outputs + 1) * product_seconds(state_bits)
    return Cost(seconds, rank * (route.k + 4) * (state_bits / 8 + 60) + 60.0 * rank * len(route.legs) + 2 * state_bits)


def _pivot_bits(route: Route, size: Size) -> float:
    return size.entry_bits if route.pivot == "real" else route.auxiliary_bits


def _denominator_bits(route: Route, size: Size, j: int) -> float:
    """The lcm of the minors det(pivot, R) in leg j, where a typical R holds k j / (k + 1 + j) columns."""
    columns = route.k * j / (route.k + 1 + j)
    return 0.7 * route.legs[j][0] * (_pivot_bits(route, size) + columns * size.entry_bits)
