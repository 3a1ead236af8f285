"""The one reader of counts. Files, lists, arrays, DataFrames and subjects all become a Table or Strata here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.errors import InputError, Remedy, option
from hgm.report.numbers import format_decimal
from hgm.runtime.arguments import require_one_of
from hgm.tables.choices import CHOICES
from hgm.tables.labels import Axis, Labels, axes_of, is_labelled_matrix, may_name_a_total, names_a_total, numbered
from hgm.tables.numbers import Number, cell_name, to_non_negative, to_rows
from hgm.tables.patterns import is_scale, lists_subjects, share_of_grid
from hgm.tables.table import Strata, Table
from hgm.tables.totals import find_totals

_AS_IT_STANDS = "pass its .to_numpy() if every cell is a count"


def read_counts(table: Any, totals: str | None = None, name: str = "the table") -> Table:
    """Lists and arrays are taken as they are. A DataFrame loses its totals, and is refused if it may be no table."""
    if totals is not None:
        require_one_of(CHOICES["totals"], totals, "totals")
    if isinstance(table, Strata):
        raise InputError(f"{name} is a stack of {len(table)} strata", "pass one of them, such as strata[0]")
    if isinstance(table, Table) and totals is None:
        return table
    rows, is_frame = to_rows(table, name), hasattr(table, "iloc")
    if is_frame:
        _require_numbers(table)
        rows = [
            [None if gap else value for value, gap in zip(*line)]
            for line in zip(rows, table.isna().to_numpy().tolist())
        ]
    cells = [
        [
            value if (type(value) is int and value >= 0) or (value is None and is_frame)
            else to_non_negative(value, cell_name(name, i, j))
            for j, value in enumerate(row)
        ]
        for i, row in enumerate(rows)
    ]  # fmt: skip
    axes = (
        axes_of(table) if is_labelled_matrix(table) else (numbered("row", len(rows)), numbered("column", len(rows[0])))
    )
    if not is_frame and totals is None:
        return Table(tuple(map(tuple, cells)), axes[0].labels, axes[1].labels)
    if is_frame and table.columns.name is None:  # crosstab and pivot_table name the columns' variable
        _require_counts(list(zip(*cells)), *axes, table.index.name is None and table.index.dtype.kind == "i")
    variables = (
        [_variable(table.index), _variable(table.columns)] if is_frame else getattr(table, "variables", [None] * 2)
    )
    result = assemble(np.array(cells, dtype=object), axes, variables, totals)
    assert isinstance(result, Table)
    return result


def read_stack(tables: Any, labels: Labels, totals: str | None = None, name: str = "the table") -> Array:
    """Counts of shape (..., m, n), in the order of the labels: int64, or Python integers if one is too large."""
    if type(tables) is np.ndarray and tables.shape[-2:] == labels.shape and tables.dtype.kind in "iuf" and not totals:
        is_whole = tables.dtype.kind != "f" or (tables == np.floor(tables)).all()
        if is_whole and tables.min(initial=0) >= 0 and float(tables.max(initial=0)) < 2**53:
            return tables.astype(np.int64, copy=False)
    if is_stack(tables):
        return np.array([read_stack(table, labels, totals, name) for table in tables])
    cells = np.array(read_cells(tables, labels, totals, name), dtype=object)
    for i, j in np.argwhere(cells % 1):
        raise InputError(f"{cell_name(name, i, j)} is not a whole number: {format_decimal(cells[i, j], 17)}")
    return cells.astype(np.int64) if cells.max() < 2**63 else cells


def read_cells(table: Any, labels: Labels, totals: str | None = None, name: str = "the table") -> list[list[Number]]:
    """One table's cells, in the order of the labels. If it has their shape, it has no totals."""
    if totals is None and hasattr(table, "iloc") and sorted(table.shape) == sorted(labels.shape):
        table = labels.align(table, name)[0]
    return labels.align(read_counts(table, totals, name), name)[0]


def is_stack(tables: Any) -> bool:
    if isinstance(tables, list | tuple):
        return bool(tables) and np.array(tables[0], dtype=object).ndim > 1
    return len(getattr(tables, "shape", ())) > 2


def assemble(
    cells: Array, axes: Sequence[Axis], variables: Sequence[str | None], totals: str | None, *, by_label: bool = False
) -> Table | Strata:
    """Exact cells without their totals. The axes are rows, columns and perhaps strata; None is an empty cell.

    An empty cell is 0 only if totals prove it, as those of a pivot table do.
    """
    blanks = [tuple(place) for place in np.argwhere(np.equal(cells, np.array(None))).tolist()]
    for place in blanks:
        cells[place] = 0
    for i, j, *_ in blanks:
        if may_name_a_total(axes[0].labels[i]) and may_name_a_total(axes[1].labels[j]):  # the grand total
            cells[i, j] = cells[i].sum() if cells[i].sum() == cells[:, j].sum() else 0
    found, add_up = find_totals(cells, axes, totals, by_label)
    for i, j, *_ in [] if add_up else blanks:
        if i not in found[0] and j not in found[1]:
            raise InputError(
                f"row {axes[0].labels[i]!r}, column {axes[1].labels[j]!r} is empty", "write 0 if that is meant"
            )
    return _select(
        cells, axes, [sorted(set(range(len(axis))) - set(lines)) for axis, lines in zip(axes, found)], variables
    )


def odds_without_totals(odds: Table, shape: tuple[int, int] | None) -> Table | Strata:
    """Drop lines by their labels alone, unless the shape needs them. The margins of odds need not add up."""
    if shape and sorted(shape) == sorted(odds.shape):
        return odds

    def is_total(label: Any) -> bool:
        return names_a_total(label) or label == "All"

    rows, cols = ([i for i, label in enumerate(axis) if not is_total(label)] for axis in (odds.index, odds.columns))
    return _select(np.array(odds.cells, dtype=object), axes_of(odds), [rows, cols], odds.variables)


def tabulating(phrase: str = "use {} if each line is a subject") -> Remedy:
    return Remedy(phrase, "hgm.tabulate", "--row and --col")


def _select(
    cells: Array, axes: Sequence[Axis], kept: list[list[int]], variables: Sequence[str | None]
) -> Table | Strata:
    """The lines that are not kept are totals."""
    if not all(kept):
        raise InputError("nothing is left without its totals", option("totals", "none"))
    dropped = tuple(
        f"the totals in {axis.kind} {axis.names[i]!r}"
        for axis, lines in zip(axes, kept)
        for i in sorted(set(range(len(axis))).difference(lines))
    )
    index, columns, *levels = (
        tuple(axis.labels[i] for i in lines) if axis.is_labelled else axis.labels[: len(lines)]
        for axis, lines in zip(axes, kept)
    )

    def table(matrix: Array) -> Table:
        return Table(tuple(map(tuple, matrix.tolist())), index, columns, (variables[0], variables[1]))

    cells = cells[np.ix_(*kept)]
    if not levels:
        return replace(table(cells), dropped=dropped)
    return Strata(tuple(map(table, np.moveaxis(cells, 2, 0))), tuple(levels[0]), variables[2], dropped)


def _variable(index: Any) -> str | None:
    return " ".join(str(name) for name in index.names if name is not None) or None


def _require_numbers(frame: Any) -> None:
    for label, column in frame.items() if frame.ndim == 2 else ():
        first = column.iloc[0]
        if isinstance(first, bool | np.bool_) or (isinstance(first, str) and not any(map(str.isdigit, first))):
            cause = f"column {label!r} holds {str(first)[:40]!r}, not a number"
            raise InputError(cause, "use set_index if it holds the rows' labels", tabulating())


def _require_counts(columns: Sequence[Sequence[Number | None]], rows: Axis, cols: Axis, is_numbered: bool) -> None:
    is_data_frame = cols.is_labelled and is_numbered
    if lists_subjects(columns, is_data_frame) or (is_data_frame and len(cols) > 2 and share_of_grid(columns[:-1]) == 1):
        raise InputError(
            "the DataFrame seems to list subjects or cells, one on each line", tabulating("use {}"), _AS_IT_STANDS
        )
    if cols.is_labelled and not rows.is_labelled and len(cols) > 2:
        first, second = ([float(min(value or 0, 10**15)) for value in column] for column in columns[:2])
        if is_scale(first, second) or cols.names[0] == "Unnamed: 0":
            raise InputError(f"column {cols.names[0]!r} may hold labels", "use set_index if so", _AS_IT_STANDS)
