"""Matrices of numbers, as grids and as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from hgm.report.layout import Grid
from hgm.report.numbers import DEFAULT_DIGITS, describe_length, format_decimal, format_whole, is_exact, is_short

_FORMULA_STARTS = ("=", "+", "-", "@")


def number_grid(
    title: str,
    row_labels: Sequence[str],
    col_labels: Sequence[str],
    matrix: Iterable[Iterable[Any]],
    digits: int = DEFAULT_DIGITS,
    *,
    all_digits: bool = False,
) -> Grid:
    """Exact numbers whole if all are short. Otherwise decimals, with the length of the longest in the title."""
    rows = [list(row) for row in matrix]
    if all_digits or all(is_short(value) for row in rows for value in row):
        return Grid(title, row_labels, col_labels, [list(map(format_whole, row)) for row in rows])
    if exact := [value for row in rows for value in row if is_exact(value)]:
        longest = max(exact, key=lambda value: value.numerator.bit_length() + value.denominator.bit_length())
        title = f"{title} (rounded; the longest is {describe_length(longest)})".lstrip()
    return Grid(title, row_labels, col_labels, [[format_decimal(value, digits) for value in row] for row in rows])


def as_csv(rows: Iterable[Iterable[str]]) -> str:
    """Lines of CSV. Pass every label through `as_label` first."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def as_label(label: str) -> str:
    """Keep a spreadsheet from running the label as a formula."""
    return "'" + label if label.lstrip().startswith(_FORMULA_STARTS) else label
