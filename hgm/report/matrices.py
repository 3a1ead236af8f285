"""Matrices of numbers, as grids and as CSV."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hgm.report.layout import Grid, printable
from hgm.report.numbers import DEFAULT_DIGITS, describe_length, format_decimal, format_whole, is_exact, is_short

FORMULA_STARTS = ("=", "+", "-", "@")
_CELLS_AT_ONCE = 100_000


def number_grid(
    title: str,
    row_labels: Sequence[str],
    col_labels: Sequence[str],
    matrix: Iterable[Iterable[Any]],
    digits: int = DEFAULT_DIGITS,
    *,
    all_digits: bool = False,
    decimals: bool = False,
) -> Grid:
    """Exact numbers whole if all are short. Otherwise decimals, with the length of the longest in the title."""
    rows = [list(row) for row in matrix]
    if all_digits or (not decimals and all(is_short(value) for row in rows for value in row)):
        return Grid(title, row_labels, col_labels, [list(map(format_whole, row)) for row in rows])
    if exact := [value for row in rows for value in row if is_exact(value) and not is_short(value)]:
        longest = max(exact, key=lambda value: value.numerator.bit_length() + value.denominator.bit_length())
        title = f"{title} (rounded; the longest is {describe_length(longest)})".lstrip()
    return Grid(title, row_labels, col_labels, [[format_decimal(value, digits) for value in row] for row in rows])


def labelled_csv(row_labels: Sequence[str], col_labels: Sequence[str], cells: Sequence[Sequence[str]]) -> str:
    lines = (csv_label(label) + "," + ",".join(row) for label, row in zip(row_labels, cells))
    return "\n".join([csv_labels(["", *col_labels]), *lines, ""])


def draws_as_csv(draws: Any, cell_names: Sequence[str]) -> Iterator[str]:
    """The text in pieces, so that it is never held whole."""
    yield csv_labels(cell_names) + "\n"
    flat = draws.reshape(len(draws), -1)
    line = ",".join(["%d"] * flat.shape[1]) + "\n"
    step = 1 + _CELLS_AT_ONCE // flat.shape[1]
    for start in range(0, len(flat), step):
        piece = flat[start : start + step]
        yield line * len(piece) % tuple(piece.ravel().tolist())


def csv_labels(labels: Iterable[str]) -> str:
    """One line of CSV."""
    return ",".join(map(csv_label, labels))


def csv_label(label: str) -> str:
    """In quotes. An apostrophe keeps a spreadsheet from running the label as a formula."""
    return '"' + "'" * label.lstrip().startswith(FORMULA_STARTS) + printable(label).replace('"', '""') + '"'
