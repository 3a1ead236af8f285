"""The margins and odds that define one distribution."""

from dataclasses import dataclass
from typing import Any, Self

from gmpy2 import mpq

from hgm.errors import InputError, TooLargeError
from hgm.problem.margins import Margin, read_margins, shifted
from hgm.problem.numbers import is_float, to_non_negative_matrix, to_rows

MAX_TOTAL = 10**15  # every count is then exact in a double

Odds = tuple[tuple[mpq, ...], ...]


@dataclass(frozen=True)
class Problem:
    row_sums: Margin
    col_sums: Margin
    odds: Odds

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_sums), len(self.col_sums)

    @property
    def total(self) -> int:
        return sum(self.row_sums)

    @property
    def columns(self) -> Odds:
        return tuple(zip(*self.odds))

    def transposed(self) -> Self:
        return type(self)(self.col_sums, self.row_sums, self.columns)

    def lowered(self, i: int, j: int) -> Self:
        """With one count taken from row i and column j. Its Z is dZ/dp_ij."""
        return type(self)(shifted(self.row_sums, i, -1), shifted(self.col_sums, j, -1), self.odds)


def read_problem(row_sums: Any, col_sums: Any, p: Any) -> tuple[Problem, bool]:
    """Validate users' input. Also tell whether p held a float."""
    rows, cols = read_margins(row_sums, col_sums)
    if sum(rows) > MAX_TOTAL:
        raise TooLargeError(f"the total of the table is past the limit of {MAX_TOTAL:.0e}")
    if p is None:
        return Problem(rows, cols, ((mpq(1),) * len(cols),) * len(rows)), False
    cells = to_rows(p, "p")
    if (len(cells), len(cells[0])) != (len(rows), len(cols)):
        raise InputError(f"p is {len(cells)}x{len(cells[0])} but the margins are {len(rows)}x{len(cols)}")
    has_float = any(is_float(value) for row in cells for value in row)
    return Problem(rows, cols, to_non_negative_matrix(cells, "p")), has_float
