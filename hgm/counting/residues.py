"""Few rows, margins of any size: the count as a sum of iterated residues. See docs/counting.md for the formula.

Positions are filled one at a time, each with a row and a group of columns. A state is the rows used, the last row and
the columns left, and holds a vector over the suffixes of the terms.
"""

import math
from collections import Counter
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.counting.margins import count_bits
from hgm.counting.modular import Arithmetic, Pass, Passes
from hgm.counting.residue_terms import Terms, residue_terms
from hgm.problem.margins import Margin
from hgm.runtime.limits import Plan
from hgm.runtime.turns import Advance

States = dict[tuple[int, ...], tuple[Array, Array]]  # by rows used: vectors for each last row, and where P >= 0
_MOST_ROWS, _MOST_PAIRS = 8, 10**14  # past either, the count takes years


class _Sizes(NamedTuple):
    """Roughly how much there is to do. The lists go by position."""

    terms: float
    groups: float
    pairs: float  # of a group and a subgroup
    products: list[float]
    vectors: list[float]


class _Groups:
    """Every group of columns, equal columns being alike, numbered in mixed radix so that numbers subtract."""

    def __init__(self, cols: Margin) -> None:
        repeats = Counter(cols)
        self.radices = np.array([count + 1 for count in repeats.values()])
        self.sizes, self.sums = np.zeros(1, np.int64), np.zeros(1, np.int64 if sum(cols) < 2**63 else object)
        self.subgroups, symmetries = np.ones(1), np.ones(1, object)
        for total, count in repeats.items():
            taken = np.arange(count + 1)
            self.sizes = np.add.outer(taken, self.sizes).ravel()
            self.sums = np.add.outer(taken.astype(self.sums.dtype) * total, self.sums).ravel()
            self.subgroups = np.outer(taken + 1, self.subgroups).ravel()
            symmetries = np.outer(np.cumprod(taken.clip(1), dtype=object), symmetries).ravel()
        distinct, self.symmetry = np.unique(symmetries, return_inverse=True)
        self.symmetries: list[int] = distinct.tolist()  # orders of the symmetry groups, the whole group's last


def plan(rows: Margin, cols: Margin, cores: int) -> Plan:
    if len(rows) > _MOST_ROWS or math.prod(math.comb(count + 2, 2) for count in Counter(cols).values()) > _MOST_PAIRS:
        return Plan("residues", math.inf, math.inf)
    return _passes(rows, cols, cores).plan("residues")


def count(rows: Margin, cols: Margin, cores: int, advance: Advance) -> int:
    """Any order of the rows is right. The smallest comes last, where it rules out most groups of columns."""
    one_pass = partial(
        _one_pass, rows[::-1], residue_terms(len(rows), len(cols)), _Groups(cols), _sizes(len(rows), cols)
    )
    return _passes(rows, cols, cores).run(one_pass, advance)


def _binomials(tops: Array, highest: int, scales: Array, modulus: int) -> Array:
    """scale * C(top, e) along a new last axis e, as a polynomial in top, which may be negative."""
    table = np.empty((*tops.shape, highest + 1), tops.dtype)
    table[..., 0] = binomials = scales
    for e in range(highest):
        table[..., e + 1] = binomials = binomials * (tops - e) % modulus * pow(e + 1, -1, modulus) % modulus
    return table


def _one_pass(rows: Margin, terms: Terms, groups: _Groups, sizes: _Sizes, how: Arithmetic) -> Pass:
    m, modulus = len(rows), how.modulus

    def reduced(numbers: Array) -> Array:
        residues: Array = numbers.astype(np.result_type(numbers, how.dtype), copy=False) % modulus
        return residues.astype(how.dtype, copy=False)

    # Equal columns are dealt out in a multinomial number of ways: each group brings its own factorials.
    weights = np.array([pow(symmetry, -1, modulus) for symmetry in groups.symmetries], how.dtype)[groups.symmetry]
    tops = reduced(groups.sums) + (m - 1) * groups.sizes - 1 - reduced(np.array(rows[:-1], object))[:, None]
    factors = _binomials(tops % modulus, terms.highest_order, weights, modulus)
    lengths = [position.lengths[groups.sizes] for position in terms.positions] + [np.ones_like(groups.sizes)]
    lengths[0][:-1] = 0  # at first all columns are left
    offsets = [np.cumsum(length) - length for length in lengths]

    states: States = {(): (reduced(terms.coefficients)[None], lengths[0] > 0)}
    for p, position in enumerate(terms.positions):
        before, states = states, {}
        work = groups.subgroups * (1 + lengths[p] / (1 + groups.sizes)) + lengths[p]
        chunks = np.split(np.arange(len(work)), np.flatnonzero(np.diff(np.cumsum(work) // how.chunk)) + 1)
        share = sizes.products[p] / sum(sizes.products) / (math.comb(m - 1, p + 1) * (p + 1) * len(chunks))
        for used in combinations(range(m - 1), p + 1):
            results = np.zeros((p + 1, lengths[p + 1].sum()), how.dtype)
            ahead = groups.sums <= groups.sums[-1] - sum(rows[row] for row in used)  # P_p >= 0, by the columns left
            states[used] = results, ahead
            unused = [row for row in range(m - 1) if row not in used] or [m - 1]
            for rank, row in enumerate(used):
                sources, was_ahead = before[used[:rank] + used[rank + 1 :]]
                wanted = np.where(ahead, row < unused[-1], row > unused[0])  # some row can follow
                for chunk in chunks:
                    how.loop(
                        chunk[was_ahead[chunk]] if p == 0 else chunk, rank if p else 1, was_ahead, wanted,
                        groups.radices, groups.sizes, position.bounds, position.orders, position.successors,
                        factors[row], sources, offsets[p], results[rank], offsets[p + 1], modulus,
                    )  # fmt: skip
                    yield share
    ((results, _),) = states.values()
    return int((results % modulus * weights % modulus).sum()) * groups.symmetries[-1] % modulus


def _fill_position(
    lefts: Array, earlier: int, ahead: Array, wanted: Array, radices: Array, sizes: Array, bounds: Array, orders: Array,
    successors: Array, factors: Array, sources: Array, source_offsets: Array, result: Array, result_offsets: Array,
    modulus: int,
) -> None:  # fmt: skip
    """Give one row to a position: for each group of columns left, take each subgroup and multiply by its binomials.

    `sources` has a line for each row that the position before may hold. The first `earlier` come before this row.
    Sums stay below the square of the modulus, which takes no division.
    """
    subgroups, square = np.zeros(len(sizes), np.int64), modulus * modulus
    vector = np.zeros((bounds[:, -1] - bounds[:, 0]).max(), sources.dtype)
    for left in lefts:
        # This row follows an earlier one when P >= 0, and otherwise a later one, with a sign.
        low, high, sign = (0, earlier, 1) if ahead[left] else (earlier, len(sources), -1)
        if low == high:
            continue
        size = sizes[left]
        for i in range(bounds[size, -1] - bounds[size, 0]):
            total = 0
            for line in range(low, high):
                total += sources[line, source_offsets[left] + i]
                total = total - square if total >= square else total
            vector[i] = (total if sign > 0 else square - total) % modulus
        found, stride = 1, 1
        for radix in radices:
            more = left // stride % radix * found
            for i in range(more):
                subgroups[found + i] = subgroups[i] + stride
            found += more
            stride *= radix
        for taken in subgroups[:found]:
            if wanted[left - taken]:
                first, stop = bounds[size, sizes[taken]], bounds[size, sizes[taken] + 1]
                sums, binomials = result[result_offsets[left - taken] :], factors[taken]
                places, degrees, values = successors[first:stop], orders[first:stop], vector[first - bounds[size, 0] :]
                for i in range(stop - first):
                    total = sums[places[i]] + binomials[degrees[i]] * values[i]
                    sums[places[i]] = total - square if total >= square else total


def _sizes(m: int, cols: Margin) -> _Sizes:
    n, groups, pairs = len(cols), np.ones(1), np.ones(1)  # by the number of columns left
    for count in Counter(cols).values():
        groups, pairs = np.convolve(groups, np.ones(count + 1)), np.convolve(pairs, np.arange(count + 1, 0, -1))
    left = np.arange(1.0, n + 2)

    def terms(rows: int, cols_and_one: Any) -> Any:
        return 1.3 * 0.285 ** (rows - 2) * cols_and_one ** (2 * rows - 3)  # fitted for 2 to 7 rows

    # With j positions to go, the order of the first is free as well, and few terms give it many columns.
    products, vectors = [(m - 1) * (2 * m - 3) * float(groups @ (terms(m, left) / left))], [terms(m, n + 1)]
    for p in range(1, m - 1):
        j, states = m - p, math.comb(m - 1, p) * p
        vectors.append(states * j / 3 * float(groups @ (terms(j, left) * left)))
        products.append(states / p * (j - 1) * (2 * j - 3) * j / 6 * float(pairs @ (terms(j, left) * (1 + n / left))))
    return _Sizes(terms(m, n + 1), float(groups.sum()), float(pairs.sum()), products, vectors)


def _passes(rows: Margin, cols: Margin, cores: int) -> Passes:
    m, n, bits = len(rows), len(cols), count_bits(rows, cols)
    sizes = _sizes(m, cols)
    calls, binomials = (m - 1) * 2 ** (m - 2), sizes.groups * (m - 1) ** 2 * n
    products, entries, pairs = sum(sizes.products), sum(sizes.vectors), (calls - m + 1) * sizes.pairs
    overhead = 2e-4 + calls * 1.5e-5 + m * n * 5e-6 + sizes.groups * 2**m * 2e-8
    return Passes(
        _fill_position,
        bits,
        prime_bits=31,
        invertible=m * n,
        setup_seconds=math.comb(n + m - 1, n) * m * m * (3e-6 + n * 3e-7)
        + sizes.terms * m * 2e-7
        + sizes.groups * 4e-7,
        plain_seconds=overhead + pairs * 5e-7 + (products / 4 + entries + binomials) * 5e-7 * (1 + bits / 1500) ** 1.7,
        compiled_seconds=overhead
        + pairs * 2e-9
        + products * 3e-10
        + (entries + binomials + 2 * m * sizes.terms) * 7e-9,
        setup_bytes=sizes.terms * 40 * m + sizes.groups * 100,
        numbers=entries + binomials,
        cores=cores,
    )
