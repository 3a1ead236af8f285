"""Margins, odds and tables as users pass them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gmpy2 import mpq, mpz

from hgm.arithmetic.arrays import Array
from hgm.errors import InputError, TooLargeError
from hgm.problem.margins import Margin
from hgm.problem.problem import MAX_TOTAL, Problem
from hgm.tables.labels import Labels, align_odds
from hgm.tables.numbers import cell_name, is_float, to_count, to_list, to_non_negative_matrix, to_rows
from hgm.tables.totals import without_totals


def read_margins(row_sums: Any, col_sums: Any) -> tuple[Margin, Margin]:
    rows, cols = _read_margin(row_sums, "row"), _read_margin(col_sums, "column")
    if sum(rows) != sum(cols):
        raise InputError(f"the row sums add up to {mpz(sum(rows))} but the column sums to {mpz(sum(cols))}")
    return rows, cols


def _read_margin(sums: Any, kind: str) -> Margin:
    values = to_list(sums, f"the {kind} sums")
    if not values:
        raise InputError(f"the {kind} sums are empty")
    return tuple(to_count(value, f"{kind} sum {i + 1}") for i, value in enumerate(values))


def read_problem(row_sums: Any, col_sums: Any, p: Any) -> tuple[Problem, Labels, bool]:
    """Validate users' input. Also tell whether p held a float."""
    row_sums, col_sums = (list(sums) if isinstance(sums, Iterator) else sums for sums in (row_sums, col_sums))
    p, labels = align_odds(row_sums, col_sums, p)
    rows, cols = read_margins(row_sums, col_sums)
    if sum(rows) > MAX_TOTAL:
        raise TooLargeError(f"the total of the table is past the limit of {MAX_TOTAL:.0e}")
    if p is None:
        return Problem(rows, cols, ((mpq(1),) * len(cols),) * len(rows)), labels, False
    cells = to_rows(p, "p")
    if (len(cells), len(cells[0])) != (len(rows), len(cols)):
        raise InputError(f"p is {len(cells)}x{len(cells[0])} but the margins are {len(rows)}x{len(cols)}")
    has_float = any(is_float(value) for row in cells for value in row)
    return Problem(rows, cols, to_non_negative_matrix(cells, "p")), labels, has_float


def read_counts(table: Any, shape: tuple[int, int]) -> list[list[int]]:
    rows = to_rows(table, "the table")
    if (len(rows), len(rows[0])) != shape:
        raise InputError(f"the table is {len(rows)}x{len(rows[0])} but the margins are {shape[0]}x{shape[1]}")
    return [[to_count(u, cell_name("the table", i, j)) for j, u in enumerate(row)] for i, row in enumerate(rows)]


def read_stack(tables: Any, labels: Labels, totals: str | None = None) -> Array:
    """Counts of shape (..., m, n), in the order of the labels: int64, or Python integers if one is too large."""
    if isinstance(tables, np.ndarray):
        is_stack = tables.ndim > 2
        if (
            tables.dtype == np.int64
            and tables.shape[-2:] == (len(labels.rows), len(labels.cols))
            and (tables >= 0).all()
        ):
            return tables
    else:
        is_stack = isinstance(tables, list | tuple) and bool(tables) and np.array(tables[0], dtype=object).ndim > 1
    if is_stack:
        return np.array([read_stack(table, labels) for table in tables])
    cells = read_counts(labels.align(without_totals(tables), "the table"), (len(labels.rows), len(labels.cols)))
    return np.array(cells, dtype=np.int64 if max(map(max, cells)) < 2**63 else object)
