"""`read_table`, which runs the steps of this folder in turn."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from hgm.errors import InputError, TooLargeError, option
from hgm.files import long, sheets
from hgm.files.body import find_body
from hgm.files.cells import lines_of_text, tidy
from hgm.files.numerals import decimal_mark, read_number
from hgm.files.source import Source, decode, errors_named_after, read_source
from hgm.files.wide import Matrix, read_matrix
from hgm.runtime.arguments import require_one_of
from hgm.tables.choices import CHOICES
from hgm.tables.counts import assemble, odds_without_totals, tabulating
from hgm.tables.labels import Axis, numbered
from hgm.tables.numbers import Number
from hgm.tables.table import Strata, Table
from hgm.tables.tabulate import Key, cross, natural_orders

_MAX_UNNAMED_BYTES = 2_000_000  # of a file whose layout must be worked out

FindMark = Callable[[Sequence[str]], str]


def read_table(
    source: Source,
    *,
    row: str | None = None,
    col: str | None = None,
    by: str | None = None,
    weight: str | None = None,
    odds: bool = False,
    shape: tuple[int, int] | None = None,
    labels: str | None = None,
    form: str | None = None,
    totals: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table | Strata:
    """Read a table from CSV, TSV, space-aligned text or xlsx, exactly.

    The layout is worked out from the file. Where a file can be read in two ways, an InputError names the
    command-line flag that settles it, and the keyword here has the same name.

    Parameters
    ----------
    source : path or open file
    row, col, by, weight : str, optional
        The file has one line for each subject, and these headings name its columns, as in `tabulate`.
    odds : bool
        The cells are odds, not counts. Then ``1,234`` is not taken for 1234, and long form must list every cell.
    shape : (int, int), optional
        The shape expected, which tells numeric labels, and the margins of odds, from data.
    labels : {"both", "rows", "columns", "none"}, optional
        Which axes have labels.
    form : {"wide", "long"}, optional
        A matrix, or lines of row, column, perhaps stratum, and count.
    totals : {"both", "row", "column", "none"}, optional
        Whether a row and a column hold totals, to be dropped.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252.
    sheet : str, optional
        The name of the sheet, in a workbook that has several.

    Returns
    -------
    Table, or Strata if there is a third variable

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
    names = [name for name in (row, col, by, weight) if name is not None]
    with errors_named_after(source):
        if names and (row is None or col is None or labels or form == "wide"):
            raise InputError(
                "a list of subjects needs its two variables, and has no layout", tabulating("give just {}")
            )
        data = read_source(source)
        if not names and len(data) > _MAX_UNNAMED_BYTES:
            raise TooLargeError(f"it is past the limit of {_MAX_UNNAMED_BYTES // 10**6} MB for a table", tabulating())
        is_sheet = isinstance(data, bytes) and data.startswith(sheets.SIGNATURE)
        if sheet is not None and not is_sheet:
            raise InputError("it is not an xlsx workbook", option("sheet", phrase="leave out {}"))
        content = sheets.read_sheet(data, sheet) if isinstance(data, bytes) and is_sheet else decode(data, encoding)

        found: long.Listing | Matrix
        if names:
            records, separator = (
                long.records_of_text(content, names) if isinstance(content, str) else (iter(content), "")
            )
            found = long.list_subjects(records, names, weight is not None, is_sheet)
        else:
            lines, separator = lines_of_text(content) if isinstance(content, str) else (tidy(content, pad=True), "")
            body = long.without_line_numbers(find_body(lines, labels == "both" or shape is not None))
            if form == "long" or (form is None and labels is None and long.is_long(body, shape)):
                found = long.list_cells(body)
            else:
                found = read_matrix(body, labels, shape, may_be_list=not (form or shape or odds))

        find_mark = (
            (lambda cells: decimal) if decimal else partial(decimal_mark, separator=separator, are_counts=not odds)
        )
        rule = (totals or "none") if odds or (names and weight is None) else totals
        if isinstance(found, Matrix):
            table = _from_matrix(found, find_mark, rule)
        else:
            table = _from_listing(found, find_mark, rule, is_named=bool(names), check_spelling=form is None, odds=odds)
        table = replace(table, dropped=found.dropped + table.dropped)
        return odds_without_totals(table, shape) if odds and isinstance(table, Table) and not totals else table


def _from_matrix(matrix: Matrix, find_mark: FindMark, totals: str | None) -> Table | Strata:
    sides = ("row", matrix.rows, len(matrix.cells)), ("column", matrix.cols, len(matrix.cells[0]))
    rows, cols = (Axis(kind, tuple(labels)) if labels else numbered(kind, size) for kind, labels, size in sides)
    mark = find_mark([cell for line in matrix.cells for cell in line if cell])
    cells = [
        [
            read_number(cell, mark, f"row {row!r}, column {col!r}") if cell else None
            for col, cell in zip(cols.labels, line)
        ]
        for row, line in zip(rows.labels, matrix.cells)
    ]
    names = [name.strip() or None for name in matrix.corner.replace("\\", "/").split("/")]  # as in hair/eye
    return assemble(np.array(cells, dtype=object), (rows, cols), names if len(names) == 2 else (names[0], None), totals)


def _from_listing(
    listing: long.Listing, find_mark: FindMark, totals: str | None, *, is_named: bool, check_spelling: bool, odds: bool
) -> Table | Strata:
    mark = find_mark([weight for _, weight in listing.lines])
    counts: dict[Key, Number] = Counter()
    for (key, weight), repeats in listing.lines.items():
        counts[key] += repeats * read_number(weight, mark, f"the count of {', '.join(map(repr, key))}")
    orders = natural_orders(counts) if is_named else [tuple(dict.fromkeys(labels)) for labels in zip(*counts)]
    is_complete = len(counts) == math.prod(map(len, orders))
    if odds and not is_complete:
        key = next(key for key in product(*orders) if key not in counts)
        raise InputError(f"row {key[0]!r}, column {key[1]!r} is not listed", "write 0 if that is meant")
    if check_spelling and (is_named or not is_complete):  # a second spelling leaves pairs unlisted
        listing.require_one_spelling()
    return replace(cross(counts, orders, listing.variables, totals), missing=listing.missing)
