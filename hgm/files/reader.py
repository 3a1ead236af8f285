"""The one reader of counts and odds."""

from collections.abc import Sequence
from typing import Any

from gmpy2 import mpq

from hgm.errors import InputError
from hgm.files.body import find_body
from hgm.files.cells import read_lines
from hgm.files.forms import Layout, arrange
from hgm.files.numerals import decimal_mark, is_numeral, respell
from hgm.files.options import CHOICES
from hgm.files.source import Source, errors_named_after, read_source
from hgm.files.table import Table
from hgm.files.totals import drop_margins, drop_totals
from hgm.runtime.arguments import require_one_of
from hgm.tables.numbers import to_rational
from hgm.tables.totals import names_a_total

MAX_BYTES = 2_000_000


def read_table(
    source: Source,
    *,
    odds: bool = False,
    shape: tuple[int, int] | None = None,
    labels: str | None = None,
    form: str | None = None,
    totals: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table from CSV, TSV, space-aligned text or xlsx, exactly.

    The layout is worked out from the file. Where a file can be read in two ways, an InputError names the
    command-line flag that settles it, and the keyword here has the same name.

    Parameters
    ----------
    source : path or open file
    odds : bool
        The cells are odds, not counts. Then ``1,234`` is not taken for 1234, and long form must list every cell.
    shape : (int, int), optional
        The shape expected, which tells numeric labels, and the margins of odds, from data.
    labels : {"both", "rows", "columns", "none"}, optional
        Which axes have labels.
    form : {"wide", "long"}, optional
        A matrix, or lines of row, column and count.
    totals : {"both", "row", "column", "none"}, optional
        Whether the last row and the last column are totals, to be dropped.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252.
    sheet : str, optional
        The name of the sheet, in a workbook that has several.

    Returns
    -------
    Table
        It has `index`, `columns`, `row_sums` and `col_sums`, and `numpy.asarray` gives its cells.

    Examples
    --------
    >>> import io
    >>> table = read_table(io.StringIO("arm;cured;ill;Total\\ndrug;7;3;10\\nplacebo;2;8;10"))
    >>> table
             cured  ill
    drug         7    3
    placebo      2    8
    >>> table.col_sums
    (9, 11)
    """
    for name, value in {"labels": labels, "form": form, "totals": totals, "decimal": decimal}.items():
        if value is not None:
            require_one_of(CHOICES[name], value, name)
    with errors_named_after(source):
        lines, separator = read_lines(read_source(source, MAX_BYTES), encoding, sheet)
        layout = arrange(find_body(lines), form, labels, shape)
        written = [cell for row in layout.cells for cell in row if cell]
        table = _to_table(layout, decimal or decimal_mark(written, separator, not odds), odds)
        return drop_margins(table, shape) if odds and shape and not totals else drop_totals(table, totals, not odds)


def _to_table(layout: Layout, mark: str, odds: bool) -> Table:
    index: Sequence[Any] = tuple(layout.rows) if layout.rows else range(1, len(layout.cells) + 1)
    columns: Sequence[Any] = tuple(layout.cols) if layout.cols else range(1, len(layout.cells[0]) + 1)

    def read(i: int, j: int) -> mpq:
        cell, place = layout.cells[i][j], f"row {index[i]!r}, column {columns[j]!r}"
        if not cell and names_a_total(index[i]) and names_a_total(columns[j]):  # the grand total is often left out
            return sum(read(i, k) for k in range(len(columns)) if not names_a_total(columns[k]))
        if cell is None and not odds:
            return mpq(0)
        if not cell:
            raise InputError(f"{place} is {'not listed' if cell is None else 'empty'}; write 0 if that is meant")
        spelled = respell(cell, mark)
        if spelled is None:
            under = f" with the decimal mark {mark!r}" * is_numeral(cell)
            raise InputError(f"{place} is {cell[:40]!r}, not a number{under}")
        if (value := to_rational(spelled, place)) < 0:
            raise InputError(f"{place} is negative: {cell[:40]}")
        return value

    return Table(tuple(tuple(read(i, j) for j in range(len(columns))) for i in range(len(index))), index, columns)
