"""The names of rows and columns: finding them, and matching p by them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from hgm.errors import InputError
from hgm.tables.numbers import to_rows
from hgm.tables.totals import names_a_total

Names = tuple[str, ...]


@dataclass(frozen=True)
class Labels:
    rows: Names
    cols: Names
    given: tuple[Any, Any] = field(default=(None, None), compare=False, repr=False)  # each axis's index, if it has one

    @property
    def cells(self) -> Names:
        """A name for each cell, row by row."""
        return tuple(f"{row}:{col}" for row in self.rows for col in self.cols)

    def align(self, matrix: Any, name: str) -> Any:
        """Put a labelled matrix in this order. An axis that either side leaves without labels is taken as it is."""
        return _align(*self.given, matrix, name)[0]


class LabelledSums(tuple[Any, ...]):
    """Row or column sums that know their labels, as a Series does."""

    labels: Sequence[Any]

    def __new__(cls, sums: Iterable[Any], labels: Sequence[Any] = ()) -> Self:
        self = super().__new__(cls, sums)
        self.labels = labels
        return self


def labels_of(table: Any, shape: tuple[int, int]) -> Labels:
    """The `index` and `columns` of a DataFrame or of a table read from a file; otherwise numbers from 1."""
    if hasattr(table, "columns") and hasattr(table, "index"):
        return Labels(_names(table.index), _names(table.columns))
    return Labels(_numbers(shape[0]), _numbers(shape[1]))


def align_odds(row_sums: Any, col_sums: Any, p: Any, name: str = "p") -> tuple[Any, Labels]:
    """Put p in the order of the margins where both have labels, and find the labels of the problem."""
    rows, cols = _index_of(row_sums, "row"), _index_of(col_sums, "column")
    p, p_rows, p_cols = _align(rows, cols, p, name)
    given = _best_index(rows, p_rows), _best_index(cols, p_cols)
    row_names, col_names = (
        _numbers(_size(sums)) if index is None else _names(index) for sums, index in zip((row_sums, col_sums), given)
    )
    return p, Labels(row_names, col_names, given)


def _align(rows: Any, cols: Any, matrix: Any, name: str) -> tuple[Any, Any, Any]:
    """The matrix in the order of these rows and columns, and its own labels for each."""
    if not (hasattr(matrix, "columns") and hasattr(matrix, "index")):
        return matrix, None, None
    cells, own_rows, own_cols = to_rows(matrix, name), matrix.index, matrix.columns
    if _is_made_up(own_cols, "V{}", "[,{}]") and not _same_labels(cols, own_cols):  # R's names for a bare matrix
        own_cols = range(len(own_cols))
        if _is_made_up(own_rows, "{}", "[{},]") and not _same_labels(rows, own_rows):
            own_rows = range(len(own_rows))
    straight = _same_labels(rows, own_rows) or _same_labels(cols, own_cols)
    if not straight and _same_labels(rows, own_cols) and _same_labels(cols, own_rows):
        cells, own_rows, own_cols = [list(column) for column in zip(*cells)], own_cols, own_rows
    row_order, col_order = _order(rows, own_rows, "row", name), _order(cols, own_cols, "column", name)
    return [[cells[i][j] for j in col_order] for i in row_order], own_rows, own_cols


def _names(index: Iterable[Any]) -> Names:
    return tuple(" ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in index)


def _numbers(size: int) -> Names:
    return _names(range(1, size + 1))


def _size(sums: Any) -> int:
    return len(sums) if hasattr(sums, "__len__") and getattr(sums, "shape", None) != () else 0


def _index_of(sums: Any, kind: str) -> Any:
    if isinstance(sums, LabelledSums):
        return sums.labels
    if not hasattr(sums, "iloc"):
        return None
    if sums.ndim == 1 and sums.dtype.kind in "iuf":
        for label, value in sums.items():
            if names_a_total(label) and len(sums) > 2 and 0 < 2 * value == sums.sum():
                raise InputError(f"{kind} sum {label!r} is the total of the others; drop it, or rename a category")
    return sums.index


def _is_made_up(index: Any, *patterns: str) -> bool:
    return any(_names(index) == tuple(map(pattern.format, _numbers(len(index)))) for pattern in patterns)


def _is_unlabelled(index: Any) -> bool:
    """True also of the positions that pandas supplies, and of the range that a file without labels gets."""
    return (
        index is None
        or isinstance(index, range)
        or (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)
    )


def _keys(index: Any) -> list[str | float]:
    """Labels as they are compared: a spreadsheet may write 10 where pandas writes 10.0."""

    def key(name: str) -> str | float:
        is_number = re.fullmatch(r"-?\d{1,15}([.,]\d+)?", name)
        return float(name.replace(",", ".")) if is_number else name

    names = [name.strip() for name in _names(index)]
    folded = [name.casefold() for name in names]  # unless case matters, as in AA, Aa, aa
    return list(map(key, folded if len(set(folded)) == len(set(names)) else names))


def _same_labels(index: Any, other: Any) -> bool:
    if index is None or isinstance(index, range) or isinstance(other, range):
        return False
    return set(_keys(index)) == set(_keys(other))


def _order(index: Any, own: Any, kind: str, name: str) -> Sequence[int]:
    """For each row (or column) of the index, its position among a matrix's own labels. Extra totals are left out."""
    if not _same_labels(index, own) and (_is_unlabelled(index) or _is_unlabelled(own)):
        return range(len(own))
    wanted, found = _keys(index), _keys(own)
    if wanted == found:
        return range(len(found))
    for keys, labels, others, fault in [(wanted, index, found, "has no"), (found, own, wanted, "has an extra")]:
        for key, label in zip(keys, _names(labels)):
            if key not in others and not (keys is found and names_a_total(label)):
                raise InputError(
                    f"{name} {fault} {kind} {label!r}; give it the margins' labels, or none to match by position"
                )
            if keys.count(key) > 1:
                raise InputError(f"the {kind} label {label!r} is repeated, so {name} cannot be matched by label")
    return [found.index(key) for key in wanted]


def _best_index(index: Any, p_index: Any) -> Any:
    if not _is_unlabelled(index) or _same_labels(index, () if p_index is None else p_index):
        return index
    return None if _is_unlabelled(p_index) else p_index
