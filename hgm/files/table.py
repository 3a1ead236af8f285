"""A table with labels, small enough to do without pandas."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from hgm.report.layout import Report, Reportable
from hgm.report.matrices import number_grid
from hgm.tables.labels import LabelledSums, labels_of


@dataclass(frozen=True, repr=False)
class Table(Reportable):
    """Exact cells with the labels of their rows and columns. An axis without labels has a range from 1."""

    cells: tuple[tuple[mpq, ...], ...]
    index: Sequence[Any]
    columns: Sequence[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.index), len(self.columns)

    @property
    def row_sums(self) -> LabelledSums:
        return LabelledSums(_plain(map(sum, self.cells)), self.index)

    @property
    def col_sums(self) -> LabelledSums:
        return LabelledSums(_plain(map(sum, zip(*self.cells))), self.columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """int64 if the cells fit; otherwise objects, which keeps them exact."""
        fits = all(value.denominator == 1 and value < 2**63 for row in self.cells for value in row)
        return np.array(list(map(_plain, self.cells)), dtype=(np.int64 if fits else object) if dtype is None else dtype)

    def report(self) -> Report:
        labels = labels_of(self, self.shape)
        return [number_grid("", labels.rows, labels.cols, self.cells)]


def _plain(values: Iterable[mpq]) -> list[int | mpq]:
    return [int(value) if value.denominator == 1 else value for value in values]
