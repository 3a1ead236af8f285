"""The matrix that a fit must reproduce as its mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gmpy2 import mpfr, mpq

from hgm.arithmetic.arrays import Array
from hgm.errors import InputError, TooLargeError
from hgm.problem.forest import Cycle, Forest
from hgm.problem.margins import Margin
from hgm.problem.problem import MAX_TOTAL
from hgm.tables.numbers import cell_name, to_non_negative_matrix, to_rows

SMALLEST_CELL = 1e-250  # leaves the iteration room above the smallest double
_ROUNDING = 1e-9  # how far, relative to itself, a cell may move to make the margins whole


@dataclass(frozen=True)
class Observed:
    """Non-negative `mpq` cells whose margins are exactly whole."""

    cells: Array
    row_sums: Margin
    col_sums: Margin

    @cached_property
    def values(self) -> Array:
        return self.cells.astype(float)

    @cached_property
    def support(self) -> Array:
        return self.values > 0

    @cached_property
    def forest(self) -> Forest:
        return Forest.heaviest(self.values)

    @cached_property
    def is_two_by_two(self) -> bool:
        """Whether there are two rows and two columns, not counting empty ones."""
        return all(sum(map(bool, sums)) == 2 for sums in (self.row_sums, self.col_sums))

    @cached_property
    def is_whole(self) -> bool:
        return all(cell.denominator == 1 for cell in self.cells.flat)

    def room(self, cycle: Cycle) -> tuple[mpq, mpq]:
        """How many times the cycle can be taken from the cells, and how many times added."""
        down, up = (min(self.cells[cell] for cell, sign in cycle.items() if sign == side) for side in (1, -1))
        return down, up

    def moved(self, cycle: Cycle, amount: mpq) -> "Observed":
        cells = self.cells.copy()
        for cell, sign in cycle.items():
            cells[cell] += sign * amount
        return replace(self, cells=cells)


def read_observed(table: Any) -> Observed:
    cells = np.array(to_non_negative_matrix(to_rows(table, "the table"), "the table"), dtype=object)
    sums = [*cells.sum(axis=1), *cells.sum(axis=0)]
    m = len(cells)
    if sum(sums[:m]) > MAX_TOTAL:
        raise TooLargeError(f"the total of the table is past the limit of {MAX_TOTAL:.0e}")
    whole = [int(round(total)) for total in sums]  # noqa: RUF046 (round gives an mpz)
    observed = Observed(cells, tuple(whole[:m]), tuple(whole[m:]))
    if not observed.is_whole:
        for i, j in np.argwhere((cells > 0) & (cells < SMALLEST_CELL)):
            raise InputError(f"{cell_name('the table', i, j)} is positive but below the limit of {SMALLEST_CELL:.0e}")
    return observed if sums == whole else _remove_rounding(observed, sums, whole)


def _remove_rounding(observed: Observed, sums: list[mpq], whole: list[int]) -> Observed:
    """Make the margins whole by moving the largest cells, which leaves the small ones all their digits."""
    cells, forest = observed.cells.copy(), observed.forest
    excess = [total - count for total, count in zip(sums, whole)]
    for node, (parent, cell) in reversed(forest.links.items()):
        if abs(excess[node]) <= _ROUNDING * cells[cell]:
            cells[cell] -= excess[node]
            excess[parent] -= excess[node]
            excess[node] = mpq(0)
    if not any(excess):
        return replace(observed, cells=cells)
    m = len(cells)
    worst = max(range(len(sums)), key=lambda node: abs(sums[node] - whole[node]))
    place = f"row {worst + 1}" if worst < m else f"column {worst - m + 1}"
    total, miss = f"{float(sums[worst]):.15g}", mpfr(sums[worst] - whole[worst])
    found = f"adds up to {total}" if float(total) != whole[worst] else f"is {miss:.1e} off {whole[worst]}"
    raise InputError(f"the margins of the table must be whole numbers, but {place} {found}")
