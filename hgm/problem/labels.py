"""The names of rows and columns: finding them, matching p by them, and telling totals by them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from gmpy2 import mpq

from hgm.errors import InputError
from hgm.problem.numbers import cell_name, to_rational, to_rows
from hgm.report.numbers import format_decimal

Names = tuple[str, ...]

_TOTAL = re.compile(
    r"\W*((grand|row|col|column|sub)[\W_]*)?(totals?|sums?|margins?)(\W*\(.*\))?\W*"
    r"|(?P<may_be_category>all|overall)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Labels:
    rows: Names
    cols: Names

    @property
    def cells(self) -> Names:
        """A name for each cell, row by row."""
        return tuple(f"{row}:{col}" for row in self.rows for col in self.cols)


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


def align_odds(row_sums: Any, col_sums: Any, p: Any) -> tuple[Any, Labels]:
    """Put p in the order of the margins where both have labels, and find the labels of the problem."""
    rows, cols = _index_of(row_sums), _index_of(col_sums)
    p_rows, p_cols = (p.index, p.columns) if hasattr(p, "columns") and hasattr(p, "index") else (None, None)
    if p_rows is not None:
        cells = to_rows(p, "p")
        straight = _same_labels(rows, p_rows) or _same_labels(cols, p_cols)
        if not straight and _same_labels(rows, p_cols) and _same_labels(cols, p_rows):
            cells, p_rows, p_cols = [list(column) for column in zip(*cells)], p_cols, p_rows
        row_order, col_order = _order(rows, p_rows, "row"), _order(cols, p_cols, "column")
        p = [[cells[i][j] for j in col_order] for i in row_order]
    return p, Labels(_best_names(row_sums, rows, p_rows), _best_names(col_sums, cols, p_cols))


def without_totals(table: Any) -> Any:
    """A DataFrame without its rows and columns of labelled totals. Any other table is returned as it is."""
    if not hasattr(table, "iloc") or not hasattr(table, "columns"):
        return table
    if not any(names_a_total(label) for label in [*table.index, *table.columns]):
        return table
    cells = [
        [to_rational(value, cell_name("the table", i, j)) for j, value in enumerate(row)]
        for i, row in enumerate(to_rows(table, "the table"))
    ]
    remedy = "drop it, or rename it if it is a category"
    rows = lines_of_data(list(table.index), cells, "row", remedy)
    cols = lines_of_data(list(table.columns), list(zip(*(cells[i] for i in rows))), "column", remedy)
    return table.iloc[rows, cols]


def names_a_total(label: Any) -> bool:
    return _match_total(label) is not None


def lines_of_data(labels: Sequence[Any], lines: Sequence[Sequence[mpq]], kind: str, remedy: str) -> list[int]:
    """The positions of the rows (or columns) that are not labelled totals. A total that does not add up is refused."""
    totals = {i: match for i, label in enumerate(labels) if (match := _match_total(label))}
    data = [i for i in range(len(lines)) if i not in totals]
    if not data:
        raise InputError(f"every {kind} is labelled as a total; {remedy}")
    sums = [sum(cells) for cells in zip(*(lines[i] for i in data))]
    for i, match in totals.items():
        wrong = [j for j, (stated, true) in enumerate(zip(lines[i], sums)) if not _agree(stated, true)]
        if wrong and match["may_be_category"] and 2 * len(wrong) > sum(map(any, zip(lines[i], sums))):
            data.append(i)  # as in None, Some, All: mostly unlike the sums, so no total with a slip in it
        elif wrong:
            stated, true = (format_decimal(line[wrong[0]], 15) for line in (lines[i], sums))
            raise InputError(f"{kind} {match[0]!r} has {stated} where the other {kind}s add up to {true}; {remedy}")
    return sorted(data)


def _agree(stated: mpq, true: mpq) -> bool:
    """Equal, but for the rounding of sums of floats."""
    return bool(stated == true or (true.denominator != 1 and abs(stated - true) * 10**9 <= abs(true)))


def _match_total(label: Any) -> re.Match[str] | None:
    return _TOTAL.fullmatch(str(label[0] if isinstance(label, tuple) else label).strip())  # a MultiIndex holds tuples


def _names(index: Iterable[Any]) -> Names:
    return tuple(" ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in index)


def _numbers(size: int) -> Names:
    return _names(range(1, size + 1))


def _index_of(sums: Any) -> Any:
    return sums.labels if isinstance(sums, LabelledSums) else sums.index if hasattr(sums, "iloc") else None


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


def _order(index: Any, p_index: Any, kind: str) -> Sequence[int]:
    """For each row (or column) of the table, its position in p."""
    if not _same_labels(index, p_index) and (_is_unlabelled(index) or _is_unlabelled(p_index)):
        return range(len(p_index))
    wanted, found = _keys(index), _keys(p_index)
    if wanted == found:
        return range(len(found))
    for keys, names, others, fault in [(wanted, index, found, "has no"), (found, p_index, wanted, "has an extra")]:
        for key, name in zip(keys, _names(names)):
            if key not in others:
                raise InputError(f"p {fault} {kind} {name!r}; give it the table's labels, or none to match by position")
            if keys.count(key) > 1:
                raise InputError(f"the {kind} label {name!r} is repeated, so p cannot be matched by label")
    return [found.index(key) for key in wanted]


def _best_names(sums: Any, index: Any, p_index: Any) -> Names:
    if not _is_unlabelled(index) or _same_labels(index, () if p_index is None else p_index):
        return _names(index)
    if not _is_unlabelled(p_index):
        return _names(p_index)
    return _numbers(len(sums) if hasattr(sums, "__len__") and getattr(sums, "shape", None) != () else 0)
