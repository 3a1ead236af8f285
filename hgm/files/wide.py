"""A table written as a matrix: which of its cells are labels.

Only the structure decides. Numbers that could be labels or counts are refused until `labels` says which they are.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hgm.errors import InputError, option
from hgm.files.body import Body
from hgm.files.numerals import as_floats, is_numeral, is_text, is_word
from hgm.tables.counts import tabulating
from hgm.tables.labels import may_name_a_total
from hgm.tables.patterns import is_regular, is_scale, lists_subjects, share_of_grid

_FAULTY_NUMBER = re.compile(r"n/?a|nan|-?inf|null|\W+|#.*|\W*\d[^%]*", re.IGNORECASE)
_PERCENTAGE = re.compile(r"\D*(%|\bper ?cent|\bpct)\D*", re.IGNORECASE)
_AS_MATRIX = option("form", "wide", "give {} if it is a table of counts")

Cells = Sequence[str]


@dataclass(frozen=True)
class Matrix:
    """Cells that should be numbers, and the labels of each axis that has them."""

    cells: Sequence[Cells]
    rows: Cells | None
    cols: Cells | None
    corner: str
    dropped: tuple[str, ...]


def read_matrix(body: Body, labels: str | None, shape: tuple[int, int] | None, may_be_list: bool) -> Matrix:
    """The expected `shape`, if known, settles doubts."""
    if may_be_list:
        _require_no_list(body, labels in ("rows", "both"))
    body = _labels_first(body, labels)
    if labels is None:
        has_rows, has_cols = _find_labels(body, shape)
        if may_be_list and body.header and not body.header[0]:
            _require_no_line_numbers(body.header, body.columns)
    else:
        has_rows, has_cols = labels in ("rows", "both"), labels in ("columns", "both")
    lines = [line.cells for line in body.lines]
    header = (body.header or lines.pop(0)) if has_cols else None
    if header is None:
        body.require_explained()
    if not lines or len(lines[0]) == has_rows:
        raise InputError("it has labels but no numbers")
    rows, cols = [line[0] for line in lines] if has_rows else None, header and header[has_rows:]
    for kind, names in [("row", rows), ("column", cols)] if labels is None else []:
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"the {kind} label {repeated[0]!r} is repeated, as in a table of three variables or a list",
                option("labels", _setting(has_rows, has_cols), "give {} if the table is in one piece"),
                *[option("form", "long", "{} for lines of row, column and count"), tabulating("{} for subjects")]
                * (kind == "row"),
            )
    if may_be_list and (shares := list(filter(_PERCENTAGE.fullmatch, cols or ()))):
        raise InputError(f"column {shares[0]!r} may hold percentages", "delete it", _AS_MATRIX)
    return Matrix(
        [line[has_rows:] for line in lines], rows, cols, header[0] if header and has_rows else "", body.dropped
    )


def _require_no_list(body: Body, has_row_labels: bool) -> None:
    columns = body.columns
    if len(columns) in (3, 4) and len(body.lines) > 3 and share_of_grid(columns[:-1]) > 1 / 2:
        raise InputError(
            "its columns may be row, column and count", option("form", "long", "give {} if so"), _AS_MATRIX
        )
    is_named = (has_row_labels or is_text(columns[0])) and len(set(columns[0])) == len(body.lines)
    if lists_subjects(columns, body.header is not None and is_text(body.header) and not is_named):
        raise InputError(
            "it seems to list subjects, one on each line", tabulating("name two columns with {}"), _AS_MATRIX
        )


def _labels_first(body: Body, labels: str | None) -> Body:
    """A later column of words holds the labels if the first does not, and otherwise remarks, which are dropped."""
    columns, size = body.columns, len(body.lines)
    worded = [
        j
        for j, column in enumerate(columns)
        if j and any(column) and not any(is_numeral(cell) or _FAULTY_NUMBER.fullmatch(cell) for cell in column)
    ]
    if not worded or size < 2:
        return body
    if not is_text(columns[0]):
        last, counts = worded[0], len(columns) - len(worded)
        is_distinct = all(columns[last]) and len(set(columns[last])) == size
        if last == counts and is_distinct and not (counts > 2 and is_regular(as_floats(columns[0]))):
            moved = [last, *range(last), *range(last + 1, len(columns))]
            lines = [replace(line, cells=[line.cells[j] for j in moved]) for line in body.lines]
            body = replace(body, lines=lines, header=body.header and [body.header[j] for j in moved])
            return body if labels in ("columns", "none") else _labels_first(body, labels)
        if labels is None:
            raise _doubt("column", columns[0], "both" if body.header else "rows", "columns" if body.header else "none")
    if len(set(columns[0])) < size and len(columns) - len(worded) > 2:
        cause = "it has several columns of labels, as a table of three variables does"
        raise InputError(cause, "write a line for each cell: row, column, stratum and count", tabulating())
    if len(columns) - len(worded) < 3:
        raise InputError("it has several columns of words and one of numbers", option("form", "long"), tabulating())
    for j in reversed(worded):
        body = body.without_column(j, f"the text in column {body.header[j] if body.header else j + 1!r}")
    return body


def _find_labels(body: Body, shape: tuple[int, int] | None) -> tuple[bool, bool]:
    """Whether the first column holds labels, and whether the first line does."""
    lines = [*filter(None, [body.header]), *(line.cells for line in body.lines)]
    columns, corner = list(zip(*lines)), lines[0][0]
    if body.header and not lines[1][0]:
        raise InputError(f"line {body.lines[0].number} starts with an empty cell", "fill it", "delete the header above")
    if len(lines) == 1 or len(columns) == 1:
        return len(columns) > 1 and not is_numeral(corner), body.header is not None
    if not is_numeral(corner) and shape == (len(lines) - 1, len(columns) - 1):
        return True, True
    edges = [[cell for cell in edge[1:] if not may_name_a_total(cell)] for edge in (lines[0], columns[0])]
    across, down = map(as_floats, edges)
    has_total = sum(map(len, edges)) < len(lines) + len(columns) - 2
    if across and down and not is_numeral(corner) and not body.header:
        # Numbers on both edges. A corner that is not a number heads them, unless it is a faulty count or a lone label.
        are_labels = is_regular(down) or down == across or any(value % 1 for value in down) or not corner
        if are_labels and all(map(_is_arranged, (across, down), edges)):
            return True, True
        if not has_total:
            fault, remedy = f"{corner!r}, not a number" if corner else "empty", "give {} if it heads labels"
            raise InputError(f"the first cell is {fault}", "correct it", option("labels", "both", remedy))
    if not corner:
        return True, True
    has_rows = _holds_labels(columns, shape and shape[1])
    has_cols = body.header is not None or _holds_labels(lines, shape and shape[0])
    if has_rows is None:
        raise _doubt(
            "column", columns[0][bool(has_cols) :], *(_setting(rows, has_cols is not False) for rows in (True, False))
        )
    if has_cols is None:
        raise _doubt("line", lines[0][has_rows:], *(_setting(has_rows, cols) for cols in (True, False)))
    return has_rows, has_cols


def _holds_labels(lines: Sequence[Cells], expected: int | None) -> bool | None:
    """Whether the first of these rows (or columns) is labels. None if it could be either."""
    corner, *edge = lines[0]
    words = list(filter(is_word, edge))
    if any(map(may_name_a_total, words)) or (is_text(edge) and (len(edge) > 1 or is_word(corner))):
        return True
    if is_numeral(corner):  # a word among its numbers is a fault, which a later step names
        first, second = as_floats(lines[0]), as_floats(lines[1])
        is_doubtful = bool(first and second) and is_scale(first, second)
    elif words:  # as in 0, 1, 2+
        return is_regular(as_floats(edge[:-1])) or None
    else:
        is_doubtful = len(set(edge)) == len(edge)  # labels do not repeat
    if is_doubtful and expected:
        return len(lines) > expected
    return None if is_doubtful and len(lines) > 2 else False


def _require_no_line_numbers(header: Cells, columns: Sequence[Cells]) -> None:
    """R and pandas number the lines of a data frame, whose first real column may then be labels or counts."""
    numbers, second = as_floats(columns[0]), columns[1]
    is_numbered = numbers and numbers[0] <= 1 and is_regular(numbers) and numbers[1] - numbers[0] == 1
    if is_numbered and len(header) > 3 and is_word(header[1]) and len(set(second)) == len(second):
        cause = f"column {header[1]!r} may be labels that follow line numbers"
        raise InputError(cause, "delete the first column if so", option("labels", "both", "give {} if it holds counts"))


def _is_arranged(values: list[float], cells: Cells) -> bool:
    """Whether they are sorted as numbers or as text (1, 10, 2), or are regular in any order."""
    is_sorted = values == sorted(values) or (len(cells) > 2 and list(cells) == sorted(cells))
    return len(set(values)) == len(values) and (is_sorted or is_regular(sorted(values)))


def _setting(has_rows: bool, has_cols: bool) -> str:
    return ("both" if has_cols else "rows") if has_rows else ("columns" if has_cols else "none")


def _doubt(edge: str, cells: Cells, if_labels: str, if_counts: str) -> InputError:
    shown = ", ".join(cells[:4]) + ", ..." * (len(cells) > 4)
    return InputError(
        f"the first {edge} ({shown}) may be labels or counts",
        option("labels", if_labels, "give {} if labels"),
        option("labels", if_counts, "{} if counts"),
        *[tabulating("{} if each line is a subject")] * (edge == "column"),
    )
