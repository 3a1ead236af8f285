"""The compiled loops that draw cells, and that look ahead from a partial table. `proposal.py` gives the formulas."""

import math

import numpy as np
from numpy.random import Generator

from hgm.arithmetic.arrays import Array
from hgm.runtime.jit import inlined, kernel
from hgm.significance.monte_carlo.interpolation import cubic, linear
from hgm.significance.monte_carlo.records import BLOCK, COLUMN, LATER_ROWS, LOG_WEIGHT, Lookup, Population

_FEWEST_BINS, _MOST_BINS = 24, 2048
_NARROWEST_BIN = 4  # narrower bins are slower than single counts


@kernel
def fill(
    steps: Array, first: int, end: int, lookup: Lookup, population: Population, trace: Array, rng: Generator
) -> int:
    """Fill in the cells from `first` to `end`, and count the values looked up. A dead end gets the weight 0.

    `trace` gets a row of counts for each cell, unless it has no rows.
    """
    (left, sums), laws, mass, functions = population, lookup.laws, lookup.mass, lookup.functions
    heights, areas, work = np.empty(_MOST_BINS * _NARROWEST_BIN), np.empty(_MOST_BINS + 1), 0
    for index in range(first, end):
        step = steps[index]
        if step["column_sum"]:
            _open_column(steps, index, left)
        grid, cell, row = lookup.grids[step["functions"]], laws[step["cell"]], laws[step["row_rest"]]
        column, block = laws[step["column_rest"]], laws[step["block"]]
        for p in range(left.shape[1]):
            if sums[LOG_WEIGHT, p] == -np.inf:
                continue
            r, k = left[step["row"], p], left[COLUMN, p]
            spare = left[LATER_ROWS, p] - r - k
            count, span, probability = k if step["cells_left"] == 1 else r, 0, 1.0
            if step["is_free"]:
                count = max(cell["low"], r - row["high"], k - column["high"], block["low"] - spare)
                span = min(cell["high"], r - row["low"], k - column["low"], block["high"] - spare) - count
            if span > 0:
                width = max(min(step["width"], span // _FEWEST_BINS), span // _MOST_BINS + 1)
                width, knots = (1, span + 1) if width < _NARROWEST_BIN else (width, span // width + 2)
                for b in range(knots):
                    heights[b] = 1.0
                work += _multiply(heights, knots, width, span, mass, cell, count, 1)
                work += _multiply(heights, knots, width, span, mass, row, r - count, -1)
                work += _multiply(heights, knots, width, span, mass, column, k - count, -1)
                work += _multiply(heights, knots, width, span, mass, block, spare + count, 1)
                if width == 1:
                    offset, total = _pick(heights, knots, rng.random())
                    probability = heights[offset] / total
                else:
                    offset, probability = _pick_in_bins(heights, areas, width, span, rng.random(), rng.random())
                count += offset
            if span < 0 or not (grid["low"] <= count <= grid["high"] and probability > 0):
                sums[LOG_WEIGHT, p] = -np.inf
                continue
            left[step["row"], p], left[COLUMN, p] = r - count, k - count
            left[LATER_ROWS, p], left[BLOCK, p] = spare + k, spare + count
            if len(trace):
                trace[index - first, p] = count
            if span:
                sums[LOG_WEIGHT, p] -= math.log(probability)
            for which in range(len(sums)):
                sums[which, p] += cubic(functions, grid, count, which)
    return work


@inlined
def _open_column(steps: Array, first: int, left: Array) -> None:
    for p in range(left.shape[1]):
        left[COLUMN, p], left[LATER_ROWS, p] = steps[first]["column_sum"], 0
    for index in range(first, first + steps[first]["cells_left"]):
        row, supply = steps[index]["row"], steps[index]["supply"]
        for p in range(left.shape[1]):
            left[row, p] += supply
            left[LATER_ROWS, p] += left[row, p]


@inlined
def _multiply(heights: Array, knots: int, width: int, span: int, mass: Array, law: Array, count: int, sign: int) -> int:
    """Multiply the heights by a law, read up or down from this count. Return the work, in plain look-ups."""
    start, shift, offset = int(law["start"]), int(law["shift"]), count - law["origin"]
    if width == 1 and not shift:
        for k in range(knots):
            heights[k] *= mass[np.uint64(start + offset + sign * k)]
        return knots
    for k in range(knots):
        heights[k] *= linear(mass, start, shift, offset + sign * min(k * width, span))
    return 3 * knots


@inlined
def _pick(heights: Array, size: int, uniform: float) -> tuple[int, float]:
    """An index in proportion to the heights, and their sum."""
    total = 0.0
    for k in range(size):
        total += heights[k]
    rest, index = uniform * total, 0
    while index < size - 1 and rest >= heights[np.uint64(index)]:
        rest -= heights[np.uint64(index)]
        index += 1
    return index, total


@inlined
def _pick_in_bins(
    heights: Array, areas: Array, width: int, span: int, first: float, second: float
) -> tuple[int, float]:
    """A count up to `span` and its probability, from a density that is linear between the heights."""
    bins, half = span // width + 1, 0.5 / width
    for b in range(bins):  # a count fills the unit interval after it, so the density starts half a count early
        areas[b] = (heights[b] * (0.5 + half) + heights[b + 1] * (0.5 - half)) * min(width, span + 1 - b * width)
    b, total = _pick(areas, bins, first)
    size = min(width, span + 1 - b * width)
    rise = min(max((heights[b + 1] - heights[b]) * size / (2 * areas[b] + 1e-300), -1), 1)
    # In the bin, the distribution function at the share s of its size is (1 - rise) s + rise s^2.
    share = 2 * second / (1 - rise + math.sqrt((1 - rise) ** 2 + 4 * rise * second) + 1e-300)
    offset = min(int(size * share), size - 1)
    return b * width + offset, areas[b] / total * (1 + rise * ((2 * offset + 1) / size - 1)) / size


@kernel
def look_ahead(indices: Array, lookup: Lookup, left: Array) -> Array:
    """The tilted log weight of the cells to come, and their expected part of T. Each row of `left` has a law."""
    ahead, mass, moments = np.zeros((2, left.shape[1])), lookup.mass, lookup.moments
    for i in np.flatnonzero(indices):
        law, sign = lookup.laws[indices[i]], -1 if i == len(left) + LATER_ROWS else 1
        for p in range(left.shape[1]):
            if law["low"] <= left[i, p] <= law["high"]:
                offset = left[i, p] - law["origin"]
                probability = linear(mass, law["start"], law["shift"], offset) + 1e-300
                ahead[0, p] += sign * math.log(probability)
                ahead[1, p] += sign * linear(moments, law["start"], law["shift"], offset) / probability
            else:
                ahead[0, p] = -np.inf
    return ahead
