"""Few rows, margins of any size: the count as a sum of iterated residues. See docs/counting.md for the formula.

Positions are filled one at a time, each with a row and a group of columns. A state is the rows used, the next row and
the columns left, and holds a vector over the suffixes of the terms.
"""

import math
from collections import Counter
from functools import partial
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hgm.counting.margins import count_bits
from hgm.counting.modular import Arithmetic, Pass, Passes
from hgm.counting.residue_terms import Terms, residue_terms
from hgm.counting.sizes import capped, capped_exp
from hgm.problem.margins import Margin
from hgm.runtime.limits import Plan
from hgm.runtime.turns import Advance

Array = NDArray[Any]
_MOST_ROWS = 8  # with 9 rows there are over 1e11 terms


class _Groups:
    """Every group of columns, equal columns being alike, numbered in mixed radix so that numbers subtract."""

    def __init__(self, cols: Margin) -> None:
        repeats = Counter(cols)
        self.radices = np.array([count + 1 for count in repeats.values()])
        self.sizes, self.sums = np.zeros(1, np.int64), np.zeros(1, object)
        self.symmetries, self.subgroups = np.ones(1, object), np.ones(1)
        for total, count in repeats.items():
            taken = np.arange(count + 1)
            self.sizes = np.add.outer(taken, self.sizes).ravel()
            self.sums = np.add.outer(taken.astype(object) * total, self.sums).ravel()
            self.symmetries = np.outer(np.cumprod(taken.clip(1), dtype=object), self.symmetries).ravel()
            self.subgroups = np.outer(taken + 1, self.subgroups).ravel()


def plan(rows: Margin, cols: Margin, cores: int) -> Plan:
    if len(rows) > _MOST_ROWS:
        return Plan("residues", math.inf, math.inf)
    return _passes(rows, cols, cores).plan("residues")


def count(rows: Margin, cols: Margin, cores: int, advance: Advance) -> int:
    """Any order of the rows is right. The smallest comes last, where it rules out most groups of columns."""
    terms, groups = residue_terms(len(rows), len(cols)), _Groups(cols)
    tops = groups.sums + (len(rows) - 1) * groups.sizes - 1
    binomials = {row: _binomials(tops - row, terms.highest_order) for row in set(rows[1:])}
    return _passes(rows, cols, cores).run(partial(_one_pass, rows[::-1], terms, groups, binomials), advance)


def _binomials(tops: Array, highest: int) -> Array:
    """C(top, e) for e up to the highest, as a polynomial in top, which may be negative."""
    table = np.ones((len(tops), highest + 1), object)
    for e in range(highest):
        table[:, e + 1] = table[:, e] * (tops - e) // (e + 1)
    return table


def _one_pass(rows: Margin, terms: Terms, groups: _Groups, binomials: dict[int, Array], how: Arithmetic) -> Pass:
    m, modulus = len(rows), how.modulus
    # Equal columns are dealt out in a multinomial number of ways: each group brings its own factorials.
    inverses = {symmetry: pow(symmetry, -1, modulus) for symmetry in set(groups.symmetries)}
    weights = np.array([inverses[symmetry] for symmetry in groups.symmetries], how.dtype)
    factors = {
        row: (table % modulus).astype(how.dtype) * weights[:, None] % modulus for row, table in binomials.items()
    }
    spent = groups.sums[-1] - groups.sums  # by the columns that are not left
    lengths = [position.lengths[groups.sizes] for position in terms.positions] + [np.ones_like(groups.sizes)]
    offsets = [np.cumsum(length) - length for length in lengths]
    shares = _shares(m, int(groups.sizes[-1]), len(groups.sizes), groups.subgroups.sum())

    start = (terms.coefficients.astype(np.result_type(terms.coefficients, how.dtype)) % modulus).astype(how.dtype)
    offsets[0] = np.zeros_like(groups.sizes)  # at first all columns are left, so there is one vector
    states = {((), row): (start, groups.sizes == groups.sizes[-1]) for row in range(m - 1)}
    for p, position in enumerate(terms.positions):
        following: dict[tuple[tuple[int, ...], int], tuple[Array, Array]] = {}
        share = shares[p] / sum(shares) / len(states)
        for used in combinations(range(m - 1), p + 1):
            ahead = spent >= sum(rows[row] for row in used)  # P_p >= 0
            unused = [row for row in range(m - 1) if row not in used] or [m - 1]
            for row in used:
                source, live = states.pop((tuple(other for other in used if other != row), row))
                wanted = np.where(ahead, row < unused[-1], row > unused[0])
                result = np.zeros(lengths[p + 1].sum(), how.dtype)
                lefts = np.flatnonzero(live)
                work = np.cumsum(groups.subgroups[lefts] * (1 + lengths[p][lefts] / (1 + groups.sizes[lefts])))
                chunks = np.split(lefts, np.flatnonzero(np.diff(work // how.chunk)) + 1)
                for chunk in chunks:
                    how.loop(
                        chunk, wanted, groups.radices, groups.sizes, position.bounds, position.orders,
                        position.successors, factors[rows[row]], source, offsets[p], result, offsets[p + 1], modulus,
                    )  # fmt: skip
                    yield share / len(chunks)
                result %= modulus
                for after in unused:  # the next row is later when P_p >= 0, and else earlier, with a sign
                    kept = ahead if row < after else ~ahead
                    vector, reached = following.setdefault((used, after), (np.zeros_like(result), np.zeros_like(kept)))
                    (np.add if row < after else np.subtract)(vector, result, vector, where=kept.repeat(lengths[p + 1]))
                    reached |= kept
        for vector, _ in following.values():
            vector %= modulus
        states = following
    ((vector, _),) = states.values()
    return int((vector * weights % modulus).sum()) * int(groups.symmetries[-1]) % modulus


def _fill_position(
    lefts: Array, wanted: Array, radices: Array, sizes: Array, bounds: Array, orders: Array, successors: Array,
    factors: Array, source: Array, source_offsets: Array, result: Array, result_offsets: Array, modulus: int,
) -> None:  # fmt: skip
    """For each group of columns left, give each of its subgroups to this position and multiply by its binomials."""
    subgroups, square = np.zeros(len(sizes), np.int64), modulus * modulus  # sums stay below it, with no division
    for left in lefts:
        found, stride = 1, 1
        for radix in radices:
            more = left // stride % radix * found
            for i in range(more):
                subgroups[found + i] = subgroups[i] + stride
            found += more
            stride *= radix
        size = sizes[left]
        shift = source_offsets[left] - bounds[size, 0]
        for taken in subgroups[:found]:
            if wanted[left - taken]:
                first, stop = bounds[size, sizes[taken]], bounds[size, sizes[taken] + 1]
                sums, binomials = result[result_offsets[left - taken] :], factors[taken]
                places, degrees, values = successors[first:stop], orders[first:stop], source[shift + first :]
                for i in range(stop - first):
                    total = sums[places[i]] + binomials[degrees[i]] * values[i]
                    sums[places[i]] = total - square if total >= square else total


def _suffixes(m: int, p: int, left: float, after: float) -> float:
    """About how many suffixes position p has, with `left` columns before it and `after` after it."""
    later = m - 1 - p
    log_size = math.lgamma(after + later) - math.lgamma(after + 1) - math.lgamma(later)  # the choices of later k
    # The last i orders add up to at most about i (i + 1) k - i, for k columns a position. The first order is forced.
    limits = [max(0.0, i * (i + 1) * after / later - i) for i in range(later)] + [later * (left - 1)] * (p > 0)
    return capped_exp(log_size + sum(math.log1p(high - low / 2) for low, high in pairwise(limits)))


def _shares(m: int, n: int, groups: float, pairs: float) -> list[float]:
    """About how many multiplications each position takes."""
    first = (m - 1) * groups * _suffixes(m, 0, n, n / 2) / 2
    later = (math.comb(m - 1, p) * (m - 1 - p) * pairs * _suffixes(m, p, 2 * n / 3, n / 3) / 3 for p in range(1, m - 1))
    return [first, *later]


def _passes(rows: Margin, cols: Margin, cores: int) -> Passes:
    m, n, bits = len(rows), len(cols), count_bits(rows, cols)
    repeats = Counter(cols).values()
    groups = capped(math.prod(count + 1 for count in repeats))
    pairs = capped(math.prod(math.comb(count + 2, 2) for count in repeats))
    products = sum(_shares(m, n, groups, pairs))
    terms = (n + 1) * _suffixes(m, 0, n, n * (m - 1) / m) / 2
    binomials = groups * (m - 1) ** 2 * n
    states = (m - 1) * 2 ** (m - 2)
    vectors = groups * n * sum(math.comb(m - 1, p) * (m - p) * _suffixes(m, p, n / 2, n / 3) for p in range(1, m - 1))
    words = 1 + bits / 400
    return Passes(
        _fill_position,
        bits,
        prime_bits=31,
        invertible=n,
        setup_seconds=capped(math.comb(n + m - 1, n)) * m * m * 4e-6 + terms * 5e-7 + binomials * 1e-7 * words,
        plain_seconds=states * 4e-5 + (products * 6e-7 + binomials * 1e-7) * words**1.5,
        compiled_seconds=states * 4e-5 + products * 2e-9 + vectors * 5e-9 + binomials * 3e-8 * words,
        setup_bytes=terms * 50 * m + binomials * (40 + bits / 10),
        numbers=vectors + binomials,
        cores=cores,
    )
