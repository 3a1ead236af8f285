"""Two rows: the coefficient of t^r in the product of (1 - t^(c+1)) / (1 - t) over the columns c.

The numerator is expanded up to t^r, and each term a t^s adds a C(r - s + n - 1, n - 1). Where it has too many terms,
it is kept as two factors, which meet in the middle.
"""

import math
from collections import Counter
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import comb, divexact, mpz
from numpy.typing import NDArray

from hgm.counting.margins import count_bits
from hgm.counting.sizes import TILTS, capped, capped_exp, log_count_within_limit
from hgm.problem.margins import Margin
from hgm.runtime.limits import Plan
from hgm.runtime.turns import Advance

Factors = list[tuple[int, int]]  # (w, k) for (1 - t^w)^k
Terms = list[tuple[int, Any]]  # (s, a) for a t^s, by descending s
_BLOCK = 4096  # terms between reports of progress


class _Expansion(NamedTuple):
    """The cheaper way to expand some factors."""

    seconds: float
    terms: float
    bytes: float
    dense: bool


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
    parts, share = [], 1.0
    for factors, expansion in route.parts:
        parts.append((_expand_dense if expansion.dense else _expand_sparse)(factors, r))
        advance(expansion.seconds / route.seconds)
        share -= expansion.seconds / route.seconds
    if len(parts) == 1:
        return _sum_terms(parts[0], r, len(cols) - 1, lambda done: advance(done * share))
    return _sum_pairs(parts[0], parts[1], r, len(cols) - 1, lambda done: advance(done * share))


def _expand_dense(factors: Factors, r: int) -> Terms:
    from flint import fmpz_poly

    def product(part: Factors) -> fmpz_poly:
        if len(part) > 1:
            left, right = product(part[::2]), product(part[1::2])
            return left.mul_low(right, min(r, left.degree() + right.degree()) + 1)
        ((width, power),) = part
        polynomial = fmpz_poly()
        for j in range(min(power, r // width), -1, -1):
            polynomial[j * width] = (-1) ** j * int(comb(power, j))
        return polynomial

    return [(s, int(a)) for s, a in enumerate(product(factors).coeffs()) if a][::-1]


def _expand_sparse(factors: Factors, r: int) -> Terms:
    from flint import fmpz_mpoly_ctx

    ring = fmpz_mpoly_ctx.get("t")
    product, cut = ring.constant(1), ring.from_dict({(r + 1,): 1})
    for width, power in factors:
        factor = {(j * width,): (-1) ** j * int(comb(power, j)) for j in range(min(power, r // width) + 1)}
        product = product * ring.from_dict(factor) % cut
    return [(int(s), int(a)) for (s,), a in zip(product.monoms(), product.coeffs())]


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
    whole, binomial_seconds = rising[-1], 5e-7 + 4e-8 * words**1.3
    runs = whole.terms > min(2 ** min(len(factors), 999), capped(r)) / 4  # most exponents follow one another
    per_term = 5e-7 + 3e-9 * words * (1 + n / 400) if runs else binomial_seconds
    routes = [_Route(whole.seconds + whole.terms * per_term, whole.bytes, [(factors, whole)])]
    for cut in range(1, len(factors)):
        low, high = rising[cut], falling[cut]
        terms = low.terms + high.terms
        seconds = low.seconds + high.seconds + n * (1e-5 + terms * (3e-7 + 4e-9 * words**1.4))
        if seconds < routes[-1].seconds:
            size = low.bytes + high.bytes + terms * (250 + 24 * words)
            routes.append(_Route(seconds, size, [(factors[:cut], low), (factors[cut:][::-1], high)]))
    return routes[-1]


def _expansions(factors: Factors, r: int) -> list[_Expansion]:
    """The cost of expanding the first 0, 1, 2, ... factors."""
    expansions = [_Expansion(2e-5, 1.0, 0.0, False)]
    if not factors:
        return expansions
    ratios = np.array([[max(width / r, 1e-100)] for width, _ in factors]) * TILTS
    choices = np.array([[min(power, r // width) + 1] for width, power in factors])
    log_sums: NDArray[np.float64] = np.log(np.expm1(-ratios * choices) / np.expm1(-ratios)).cumsum(axis=0)
    degrees = accumulate(width * power for width, power in factors)
    columns, step, sparse_seconds = 0, 0, 2e-5
    for (width, power), log_choices, degree in zip(factors, log_count_within_limit(log_sums), degrees):
        columns, step = columns + power, math.gcd(step, width)
        length = capped(min(degree, r) + 1)
        # Sums of j widths lie in an interval, which is short when the widths are close together.
        most = min(columns, r // min(width, factors[0][0]))
        clustered = (most + 1) * capped(1 + most * abs(width - factors[0][0]) // (6 * step))
        terms = min(capped_exp(log_choices), capped(min(degree, r) // step + 1), clustered)
        words = 1 + min(columns / 2, most * math.log2(columns + 1)) / 64
        sparse_seconds += 5e-6 + expansions[-1].terms * (min(power, r // width) + 1) * 2e-8 * words
        sparse = _Expansion(sparse_seconds + terms * 6e-7, terms, terms * (250 + 24 * words), False)
        dense_seconds = 2e-5 * len(expansions) + length * (4e-7 + 7e-8 * words * math.log2(len(expansions) + 1))
        expansions.append(min(sparse, _Expansion(dense_seconds, terms, length * (100 + 50 * words), True)))
    return expansions
