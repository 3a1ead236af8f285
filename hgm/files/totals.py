"""Rows and columns of totals, which are never counted as data."""

import math
from collections.abc import Sequence
from typing import Any

from gmpy2 import mpq

from hgm.errors import InputError
from hgm.files.table import Table
from hgm.tables.totals import lines_of_data, names_a_total

_UNLIKELY = 50  # a line with a label of its own adds up by design if chance would do it less than once in so many


def drop_totals(table: Table, totals: str | None, are_counts: bool) -> Table:
    """Drop the last row or column as `totals` says. By default, drop labelled totals and refuse unlabelled ones."""
    m, n = table.shape
    if totals is not None:
        return _select(table, range(m - (totals in ("row", "both"))), range(n - (totals in ("column", "both"))))
    remedy = "correct it, or say which are totals with --totals none, row, column or both"
    table = _select(table, lines_of_data(table.index, table.cells, "row", remedy), range(n))
    table = _select(
        table, range(len(table.index)), lines_of_data(table.columns, list(zip(*table.cells)), "column", remedy)
    )
    if are_counts:
        by_row = _rarity(table.cells, table.index) if len(table.index) == m else 0
        by_column = _rarity(list(zip(*table.cells)), table.columns) if len(table.columns) == n else 0
        if (by_row and by_column) or max(by_row, by_column) > _UNLIKELY:
            which = "both" if by_row and by_column else "row" if by_row else "column"
            lines = "row and the last column are the sums" if which == "both" else f"{which} is the sum"
            raise InputError(f"the last {lines} of the others; give --totals {which} to drop totals, or --totals none")
    return table


def drop_margins(odds: Table, shape: tuple[int, int]) -> Table:
    """Drop labelled totals from odds that are too many. They need not add up: odds are often rounded shares."""
    if sorted(odds.shape) == sorted(shape):
        return odds
    rows, cols = (
        [i for i, label in enumerate(axis) if not names_a_total(label)] for axis in (odds.index, odds.columns)
    )
    return _select(odds, rows, cols)


def _rarity(lines: Sequence[Sequence[mpq]], labels: Sequence[Any]) -> mpq:
    """0 unless the last line is the sum of two or more others; then about how many other values it could have had."""
    *parts, last = lines
    if sum(map(any, parts)) < 2 or [sum(cells) for cells in zip(*parts)] != list(last):
        return 0
    if len(last) > 1 and (isinstance(labels, range) or not labels[-1]):
        return math.inf  # no label speaks for its being a category
    return math.prod(value + 1 for value in last)


def _select(table: Table, rows: Sequence[int], cols: Sequence[int]) -> Table:
    if not (rows and cols):
        raise InputError("nothing is left without its totals")
    index, columns = (
        labels[: len(kept)] if isinstance(labels, range) else tuple(labels[i] for i in kept)
        for labels, kept in [(table.index, rows), (table.columns, cols)]
    )
    return Table(tuple(tuple(table.cells[i][j] for j in cols) for i in rows), index, columns)
