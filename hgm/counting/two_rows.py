"""Two rows: the coefficient of t^r in the product of (1 - t^(c+1)) / (1 - t) over the columns c.

The numerator is expanded up to t^r, and each term a t^s adds a C(r - s + n - 1, n - 1). Where it has too many terms,
it is kept as two factors, which meet in the middle.
"""

import math
from collections import Counter
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import comb, divexact, mpz
from numpy.typing import NDArray

from hgm.counting.margins import count_bits
from hgm.counting.sizes import TILTS, log_count_within_limit
from hgm.problem.margins import Margin
from hgm.runtime.limits import Plan, capped, capped_exp
from hgm.runtime.turns import Advance

Factors = list[tuple[int, int]]  # (w, k) for (1 - t^w)^k
Terms = list[tuple[int, Any]]  # (s, a) for a t^s, by descending s
_LIMB_BITS = 40
_BLOCK = 4096  # terms between reports of progress


class _Expansion(NamedTuple):
    """The cheaper way to expand some factors."""

    seconds: float
    terms: float
    bytes: float
    dense: bool
    in_runs: bool = False  # most exponents follow one another, so one binomial gives the next


class _Route(NamedTuple):
    seconds: float
    bytes: float
    parts: list[tuple[Factors, _Expansion]]


def plan(rows: Margin, cols: Margin, cores: int) -> Plan:
    if len(rows) != 2:
        return Plan("two-rows", math.inf, math.inf)
    route = _route(rows, cols)
    return Plan("two-rows", route.seconds, route.bytes, "meeting in the middle" if len(route.parts) == 2 else "")


def count(rows: Margin, cols: Margin, cores: int, advance: Advance) -> int:
    r, route = rows[0], _route(rows, cols)

    def share(seconds: float) -> Advance:
        return lambda done: advance(done * seconds / route.seconds)

    parts = [(_expand_dense if how.dense else _expand_sparse)(part, r, share(how.seconds)) for part, how in route.parts]
    rest = share(route.seconds - sum(how.seconds for _, how in route.parts))
    d = len(cols) - 1
    return _sum_terms(parts[0], r, d, rest) if len(parts) == 1 else _sum_pairs(parts[0], parts[1], r, d, rest)


def _expand_dense(factors: Factors, r: int, advance: Advance) -> Terms:
    """Shift and subtract, on coefficients held as signed limbs. A column adds at most a bit, so carries can wait."""
    widths = sorted(width for width, power in factors for _ in range(power))
    limbs, spare, length = [np.zeros(min(r, sum(widths)) + 1, np.int64)], np.zeros(min(r, sum(widths)) + 1, np.int64), 1
    limbs[0][0] = 1
    for done, width in enumerate(widths, 1):
        length = min(length + width, len(spare))
        for i, limb in enumerate(limbs):
            spare[:width] = limb[:width]
            np.subtract(limb[width:length], limb[: length - width], out=spare[width:length])
            limbs[i], spare = spare, limb
        if done % (61 - _LIMB_BITS) == 0:
            if np.abs(limbs[-1][:length]).max() >> _LIMB_BITS:
                limbs.append(np.zeros_like(spare))
            for low, high in pairwise(limbs):
                high[:length] += low[:length] >> _LIMB_BITS
                low[:length] &= 2**_LIMB_BITS - 1
        advance(1 / len(widths))
    terms: Terms = []
    for first in range(0, length, _BLOCK):
        block = reduce(
            lambda high, low: (high << _LIMB_BITS) + low,
            (x[first : first + _BLOCK].astype(object) for x in limbs[::-1]),
        )
        terms += [(s, a) for s, a in enumerate(block.tolist(), first) if a]
    return terms[::-1]


def _expand_sparse(factors: Factors, r: int, advance: Advance) -> Terms:
    from flint import fmpz_mpoly_ctx

    ring = fmpz_mpoly_ctx.get("t")
    product, cut = ring.constant(1), ring.from_dict({(r + 1,): 1})
    for width, power in factors:
        orders = range(min(power, r // width) + 1)
        product = product * ring.from_dict({(j * width,): (-1) ** j * int(comb(power, j)) for j in orders}) % cut
        advance(1 / len(factors))
    return [(int(product.monomial(i)[0]), int(product.coefficient(i))) for i in range(len(product))]


def _sum_terms(terms: Terms, r: int, d: int, advance: Advance) -> int:
    total, top, binomial = mpz(0), d, mpz(1)
    for first in range(0, len(terms), _BLOCK):
        for s, a in terms[first : first + _BLOCK]:
            previous, top = top, r - s + d
            binomial = divexact(binomial * top, top - d) if top == previous + 1 else comb(top, d)
            total += a * binomial
        advance(min(_BLOCK, len(terms) - first) / len(terms))
    return int(total)


def _sum_pairs(left: Terms, right: Terms, r: int, d: int, advance: Advance) -> int:
    """Vandermonde's C(x - u, d) = sum of C(x, d - i) C(-u, i) separates the two factors, leaving prefix sums."""
    tops = np.array([r - s + d for s, _ in left], object)
    shifts = np.array([u for u, _ in right[::-1]], object)
    reach = np.searchsorted(shifts, tops - d, side="right") - 1
    outer = np.array([a * comb(r - s + d, d) for s, a in left], object)
    inner = np.array([mpz(a) for _, a in right[::-1]], object)
    total = mpz(0)
    for i in range(d + 1):
        total += outer @ np.cumsum(inner)[reach]
        outer = outer * (d - i) // (tops - (d - i - 1))
        inner = inner * (-i - shifts) // (i + 1)
        advance(1 / (d + 1))
    return int(total)


def _route(rows: Margin, cols: Margin) -> _Route:
    r, n, words = rows[0], len(cols), count_bits(rows, cols) / 64
    factors = sorted(Counter(total + 1 for total in cols if total < r).items())
    rising, falling = _expansions(factors, r), _expansions(factors[::-1], r)[::-1]
    whole = rising[-1]
    per_term = 4e-7 + (3e-9 * words * (1 + n / 400) if whole.in_runs else 3e-8 * words**1.3)
    best = _Route(whole.seconds + whole.terms * per_term, whole.bytes, [(factors, whole)])
    for cut in range(1, len(factors)):
        low, high = rising[cut], falling[cut]
        terms = low.terms + high.terms
        seconds = low.seconds + high.seconds + n * (1e-5 + terms * (4.5e-7 + 5e-9 * words))
        if seconds < best.seconds:
            size = low.bytes + high.bytes + terms * (150 + 24 * words)
            best = _Route(seconds, size, [(factors[:cut], low), (factors[cut:][::-1], high)])
    return best


def _expansions(factors: Factors, r: int) -> list[_Expansion]:
    """The cost of expanding the first 0, 1, 2, ... factors."""
    expansions = [_Expansion(2e-5, 1.0, 0.0, False)]
    if not factors:
        return expansions
    ratios = np.array([[max(width / r, 1e-100)] for width, _ in factors]) * TILTS
    choices = np.array([[min(power, r // width) + 1] for width, power in factors])
    log_sums: NDArray[np.float64] = np.log(np.expm1(-ratios * choices) / np.expm1(-ratios)).cumsum(axis=0)
    degrees = accumulate(width * power for width, power in factors)
    columns, step, sparse_seconds, shift_seconds = 0, 0, 2e-5, 2e-5
    for (width, power), log_choices, degree in zip(factors, log_count_within_limit(log_sums), degrees):
        columns, step = columns + power, math.gcd(step, width)
        length = capped(min(degree, r) + 1)
        # Sums of j widths lie in an interval, which is short when the widths are close together.
        most = min(columns, r // min(width, factors[0][0]))
        clustered = (most + 1) * (1 + capped(abs(width - factors[0][0]) // step) * most * (1 / 2 - most / columns / 3))
        terms = min(capped_exp(log_choices), capped(min(degree, r) // step + 1), clustered)
        in_runs = step == 1 and min(length, clustered) < 2 * terms and terms > 2 * (most + 1)
        limbs = 1 + min(columns / 2, most * math.log2(columns + 1)) / _LIMB_BITS  # signs cancel about half the bits
        sparse_seconds += 1e-5 + expansions[-1].terms * (min(power, r // width) + 1) * 1.5e-8 * limbs
        shift_seconds += power * limbs * (2e-6 + length * 8e-10)
        size = terms * (130 + 8 * limbs)
        sparse = _Expansion(sparse_seconds + terms * 1e-6, terms, size + terms * 40 * limbs, False, in_runs)
        dense = _Expansion(shift_seconds + length * limbs * 1e-7, terms, size + length * 8 * (limbs + 2), True, in_runs)
        expansions.append(min(sparse, dense))
    return expansions
