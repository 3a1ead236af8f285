"""Two rows: the coefficient of t^r in the product of (1 - t^(c+1)) / (1 - t) over the columns c.

The numerator is expanded up to t^r, and each term a t^s adds a C(r - s + n - 1, n - 1). Where it has too many terms,
it is kept as two factors, which meet in the middle.
"""

import math
from collections import Counter
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import comb, divexact, mpz
from numpy.typing import NDArray

from hgm.counting.margins import count_bits
from hgm.counting.plans import CALL_SECONDS, length_factor, plan_at_once
from hgm.counting.sizes import TILTS, log_count_within_limit
from hgm.problem.margins import Margin
from hgm.runtime.context import Context
from hgm.runtime.limits import capped, capped_exp
from hgm.runtime.plan import Cost, Plan
from hgm.runtime.progress import Advance

Factors = list[tuple[int, int]]  # (w, k) for (1 - t^w)^k
Terms = list[tuple[int, Any]]  # (s, a) for a t^s, by descending s
_LIMB_BITS = 40
_BLOCK = 4096  # terms between reports of progress
_OPERATION_SECONDS = 1.2e-7  # Python takes one short integer through one step of a formula
_NUMPY_GAIN, _FLINT_GAIN = 300, 15  # the limbs that numpy subtracts, and that FLINT multiplies, in that time


class _Product(NamedTuple):
    """A product of factors, and the cheaper way to expand it."""

    cost: Cost
    terms: float
    dense: bool
    in_runs: bool = False  # most exponents follow one another, so one binomial gives the next


def prepare(rows: Margin, cols: Margin, context: Context, to_beat: float) -> Plan[int] | None:
    if len(rows) != 2:
        return None
    r, n, bits = rows[0], len(cols), count_bits(rows, cols)
    operation = _OPERATION_SECONDS * length_factor(bits)
    factors = sorted(Counter(total + 1 for total in cols if total < r).items())
    rising, falling = _products(factors, r), _products(factors[::-1], r)[::-1]
    whole = rising[-1]
    per_term = 3 if whole.in_runs else 3 + n / 12  # a fresh binomial has n factors, which GMP multiplies
    best, parts = whole.cost + Cost(whole.terms * per_term * operation, 0), [(factors, whole)]
    for cut in range(1, len(factors)):
        low, high = rising[cut], falling[cut]
        terms = low.terms + high.terms
        seconds = n * (5 * CALL_SECONDS + 2 * terms * operation)
        if low.cost.seconds + high.cost.seconds + seconds < best.seconds:
            best = low.cost + high.cost + Cost(seconds, terms * (150 + bits * 3 / 8))
            parts = [(factors[:cut], low), (factors[cut:][::-1], high)]
    detail = "meeting in the middle" if len(parts) == 2 else ""
    return plan_at_once("two-rows", best, partial(_count, parts, r, n - 1, best.seconds), context, detail)


def _count(parts: list[tuple[Factors, _Product]], r: int, d: int, seconds: float, advance: Advance) -> int:
    def share(part_seconds: float) -> Advance:
        return lambda done: advance(done * part_seconds / seconds)

    terms = [(_expand_dense if how.dense else _expand_sparse)(part, r, share(how.cost.seconds)) for part, how in parts]
    rest = share(seconds - sum(how.cost.seconds for _, how in parts))
    return _sum_terms(terms[0], r, d, rest) if len(terms) == 1 else _sum_pairs(terms[0], terms[1], r, d, rest)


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


def _products(factors: Factors, r: int) -> list[_Product]:
    """Of the first 0, 1, 2, ... factors."""
    products = [_Product(Cost(0, 0), 1.0, False)]
    if not factors:
        return products
    ratios = np.array([[max(width / r, 1e-100)] for width, _ in factors]) * TILTS
    choices = np.array([[min(power, r // width) + 1] for width, power in factors])
    log_sums: NDArray[np.float64] = np.log(np.expm1(-ratios * choices) / np.expm1(-ratios)).cumsum(axis=0)
    degrees = accumulate(width * power for width, power in factors)
    columns, step, multiplying, shifting = 0, 0, 0.0, 0.0
    for (width, power), log_choices, degree in zip(factors, log_count_within_limit(log_sums), degrees):
        columns, step = columns + power, math.gcd(step, width)
        length = capped(min(degree, r) + 1)
        # Sums of j widths lie in an interval, which is short when the widths are close together.
        most = min(columns, r // min(width, factors[0][0]))
        clustered = (most + 1) * (1 + capped(abs(width - factors[0][0]) // step) * most * (1 / 2 - most / columns / 3))
        terms = min(capped_exp(log_choices), capped(min(degree, r) // step + 1), clustered)
        in_runs = step == 1 and min(length, clustered) < 2 * terms and terms > 2 * (most + 1)
        limbs = 1 + min(columns / 2, most * math.log2(columns + 1)) / _LIMB_BITS  # signs cancel about half the bits
        choices_here, size = min(power, r // width) + 1, terms * (130 + 8 * limbs)
        multiplying += 4 * CALL_SECONDS + products[-1].terms * choices_here * limbs / _FLINT_GAIN * _OPERATION_SECONDS
        shifting += power * limbs * (CALL_SECONDS + length / _NUMPY_GAIN * _OPERATION_SECONDS)
        # Either result is then read into Python: term by term from FLINT, or limb by limb from numpy.
        sparse = multiplying + 4 * terms * _OPERATION_SECONDS
        dense = shifting + length * limbs / 2 * _OPERATION_SECONDS
        if dense < sparse:
            products.append(_Product(Cost(dense, size + length * 8 * (limbs + 2)), terms, True, in_runs))
        else:
            products.append(_Product(Cost(sparse, size + terms * 40 * limbs), terms, False, in_runs))
    return products
