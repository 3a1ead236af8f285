"""The margins and odds that define one distribution."""

from dataclasses import dataclass
from typing import Self

from gmpy2 import mpq

from hgm.problem.margins import Margin, shifted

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

    def moved(self, i: int, b: int) -> Self:
        """With one count moved from row i to row b."""
        return type(self)(shifted(shifted(self.row_sums, i, -1), b, 1), self.col_sums, self.odds)

    def lowered(self, i: int, j: int) -> Self:
        """With one count taken from row i and column j. Its Z is dZ/dp_ij."""
        return type(self)(shifted(self.row_sums, i, -1), shifted(self.col_sums, j, -1), self.odds)
