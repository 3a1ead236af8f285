"""Which cells of the body are labels, in wide form (a matrix) and in long form (row, column, count)."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hgm.errors import InputError, TooLargeError
from hgm.files.body import Body
from hgm.files.cells import MAX_CELLS, Line
from hgm.files.numerals import is_numeral, respell
from hgm.problem.labels import names_a_total

_COUNT_HEADING = re.compile(r"counts?|freq(uency)?|n|number|size|values?|weights?|odds|p|0", re.IGNORECASE)
_RANGE_OF_VALUES = re.compile(r"[<>\u2264\u2265]=? ?[\d.,]+|[\d.,]+( ?\+| ?[-\u2013] ?[\d.,]+| (or|and|to) \w+)")
_FAULTY_NUMBER = re.compile(r"n/?a|nan|-?inf|null|\W+|#.*|\d.*|.* [\d.,]+", re.IGNORECASE)
_YEARS = range(1800, 2200)
_CONVINCING_RUN = 4  # so many counts are seldom evenly spaced by chance


@dataclass(frozen=True)
class Layout:
    """Cells that should be numbers, and the labels of each axis that has them. None is a pair that is not listed."""

    cells: Sequence[Sequence[str | None]]
    rows: Sequence[str] | None
    cols: Sequence[str] | None


def arrange(body: Body, form: str | None, labels: str | None, shape: tuple[int, int] | None) -> Layout:
    """Follow `form` and `labels` where given. The expected `shape`, if known, settles doubts."""
    above, first = body.unexplained, body.lines[0].cells
    if above and first[0] and len(above.cells) == len(first) - 1 and all(above.cells):  # as R's write.table writes
        if labels != "both":
            raise InputError(
                f"line {above.number} is one cell short; complete it, or give --labels both if it is the header"
            )
        body = Body(body.lines, ["", *above.cells], None)
    if labels is None:
        body = _without_row_numbers(body)
    if form == "long" or (form is None and labels is None and _is_long(body, shape)):
        return _pivot(body, check_spelling=form is None)
    if form is None and body.header and body.header[-1].lower() in ("count", "freq"):
        raise InputError(
            f"it ends with {body.header[-1]!r}, but is not row, column and count; give --form wide or long"
        )
    if labels is None:
        has_rows, has_cols = _find_labels(body, shape)
    else:
        has_rows, has_cols = labels in ("rows", "both"), labels in ("columns", "both")
    lines = [line.cells for line in body.lines]
    header = (body.header or lines.pop(0)) if has_cols else None
    if header is None:
        body.require_explained()
    if not lines or len(lines[0]) == has_rows:
        raise InputError("it has labels but no numbers")
    rows = [line[0] for line in lines] if has_rows else None
    if rows and labels is None and (repeated := [label for label, count in Counter(rows).items() if count > 1]):
        raise InputError(
            f"the row label {repeated[0]!r} is repeated; if the table is in one piece, give --labels both or rows"
        )
    return Layout([line[has_rows:] for line in lines], rows, header[has_rows:] if header else None)


def _find_labels(body: Body, shape: tuple[int, int] | None) -> tuple[bool, bool]:
    """Whether the first column holds labels, and whether the first line does."""
    lines = [line.cells for line in body.lines]
    if not lines[0][0] and body.header:
        raise InputError(f"line {body.lines[0].number} starts with an empty cell; fill it, or delete the header above")
    lines = [body.header, *lines] if body.header else lines
    columns = list(zip(*lines))
    corner = lines[0][0]
    if len(lines) == 1 or len(columns) == 1:
        return len(columns) > 1 and not is_numeral(corner), body.header is not None
    edges = lines[0][1:], columns[0][1:]
    is_bare = all(map(is_numeral, [*edges[0], *edges[1]])) and not is_numeral(corner)
    if is_bare and (_FAULTY_NUMBER.fullmatch(corner) or not all(map(_could_be_labels, edges))):
        fault = f"{corner!r}, not a number" if corner else "empty"
        raise InputError(f"the first cell is {fault}; correct it, or give --labels both if it heads numeric labels")
    has_two_names = re.search(r"\w ?[/\\] ?\w", corner) and not is_numeral(corner)  # as in hair/eye
    if has_two_names and all(map(is_numeral, edges[0])) and not _could_be_labels(edges[0]):
        raise _doubt("line", edges[0], "both or --labels rows")
    if is_bare or has_two_names or not corner:
        return True, True
    has_rows = _holds_labels(columns, shape and shape[1])
    has_cols = body.header is not None or _holds_labels(lines, shape and shape[0])
    if not is_numeral(corner) and not (has_rows or has_cols):
        raise InputError(f"the first cell is {corner!r}, not a number; if it heads numeric labels, give --labels both")
    if has_rows is None:
        choices = "both or --labels columns" if has_cols is not False else "rows or --labels none"
        raise _doubt("column", columns[0][bool(has_cols) :], choices)
    if has_cols is None:
        raise _doubt("line", lines[0][has_rows:], "both or --labels rows" if has_rows else "columns or --labels none")
    return has_rows, has_cols


def _doubt(edge: str, cells: Sequence[str], choices: str) -> InputError:
    shown = ", ".join(cells[:4]) + ", ..." * (len(cells) > 4)
    return InputError(f"the first {edge} ({shown}) may be labels or data; say which have labels: --labels {choices}")


def _holds_labels(lines: Sequence[Sequence[str]], expected: int | None) -> bool | None:
    """Whether the first of these rows (or columns) is labels. None if it could well be either."""
    corner, *edge = lines[0]
    words = [cell for cell in edge if cell and not is_numeral(cell)]
    if any(map(names_a_total, words)) or (words and not any(map(is_numeral, edge))):
        return len(words) > 1 or not is_numeral(corner) or names_a_total(words[0])
    if words and is_numeral(corner) and not all(map(_RANGE_OF_VALUES.fullmatch, words)):
        return False  # a faulty number, which a later step will name
    if words:
        return True if 2 * len(words) > len(edge) or all(map(_RANGE_OF_VALUES.fullmatch, words)) else None
    is_doubtful = (_is_scale(lines[0]) and not _is_scale(lines[1])) if is_numeral(corner) else _could_be_labels(edge)
    if is_doubtful and expected:
        return len(lines) > expected
    return None if is_doubtful and len(lines) > 2 else False


def _values(cells: Sequence[str]) -> list[float]:
    """The cells as floats, or nothing unless they are distinct plain numbers."""
    spelled = [respell(cell, ".") or respell(cell, ",") or "/" for cell in cells]
    return list(map(float, spelled)) if _all_distinct(spelled) and "/" not in "".join(spelled) else []


def _steps(values: Sequence[float]) -> set[float]:
    return {round(after - before, 9) for before, after in pairwise(values)}


def _could_be_labels(cells: Sequence[str]) -> bool:
    """Whether the numbers could be doses, years or codes, by their order, their spacing or their roundness."""
    values = _values(cells)
    steps = _steps(sorted(values))
    is_even = steps == {1} or (len(steps) == 1 and len(values) > 2)
    is_round = all(value % 5 == 0 for value in values) or all(value in _YEARS for value in values)
    return len(values) > 1 and (values == sorted(values) or is_even or is_round)


def _is_scale(cells: Sequence[str]) -> bool:
    """The stricter test, for a table with no word in it: 0, 1, 2 as pandas writes, years, or a long even run."""
    values = _values(cells)
    if _steps(values) == {1} and (values[0] == 0 or values[0] in _YEARS):
        return True
    return any(len(run) >= _CONVINCING_RUN and len(_steps(run)) == 1 for run in (values, _values(cells[1:])))


def _all_distinct(items: Sequence[object]) -> bool:
    return len(set(items)) == len(items)


def _without_row_numbers(body: Body) -> Body:
    """R and pandas number the lines of a data frame, before the column that really holds the labels."""
    lines = [line.cells for line in body.lines]
    header, rows = (body.header, lines) if body.header else (lines[0], lines[1:])
    if header[0] or len(header) < 3 or not rows or _steps(_values([row[0] for row in rows])) != {1}:
        return body
    rest = Body(
        [Line(line.number, line.cells[1:]) for line in body.lines], body.header and header[1:], body.unexplained
    )
    is_listing = len(header) == 4 and _COUNT_HEADING.fullmatch(header[3]) and not _all_distinct(rest.columns[0])
    return rest if is_listing or not any(is_numeral(row[1]) for row in rows) else body


def _is_long(body: Body, shape: tuple[int, int] | None) -> bool:
    columns = body.columns
    worded = [sum(bool(cell) and not is_numeral(cell) for cell in column) * 2 > len(column) for column in columns]
    if len(columns) > 3 and all(worded[:-1]):
        raise InputError(f"it has {len(columns) - 1} columns of labels; a two-way table in long form has two")
    if len(columns) != 3 or sum(worded) == 2:
        return len(columns) == 3 and len(body.lines) > 1
    pairs = list(zip(columns[0], columns[1]))
    if _all_distinct(columns[0]) or _all_distinct(columns[1]) or not _all_distinct(pairs):
        return False
    if any(worded[:2]) or (body.header and _COUNT_HEADING.fullmatch(body.header[2])):
        return True
    sizes = len(set(columns[0])), len(set(columns[1]))
    if shape:
        return shape != (len(pairs), 3) and sorted(shape) == sorted(sizes)
    if 2 * len(pairs) > sizes[0] * sizes[1] and len(pairs) >= _CONVINCING_RUN:  # most pairs occur, each of them once
        raise InputError("its three columns may be row, column and count; give --form long or --form wide")
    return False


def _pivot(body: Body, check_spelling: bool) -> Layout:
    columns, lines = body.columns, body.lines
    if len(columns) != 3:
        raise InputError(f"long form has three columns (row, column, count), not {len(columns)}")
    if (
        body.header is None
        and len(lines) > 1
        and lines[0].cells[2] == "0"
        and not any(column.count(column[0]) > 1 for column in columns[:2])
    ):
        lines = lines[1:]  # pandas heads an unnamed Series with 0
    elif body.header is None:
        body.require_explained()
    count = 2 if any(map(is_numeral, columns[2])) else max((0, 1), key=lambda j: sum(map(is_numeral, columns[j])))
    listed: dict[tuple[str, str], str] = {}
    for line in lines:
        row, col = (cell for j, cell in enumerate(line.cells) if j != count)
        if names_a_total(row) and not col:
            continue
        if not (row and col):
            raise InputError(f"line {line.number} lacks the label of its row or its column")
        if (row, col) in listed:
            raise InputError(f"line {line.number} lists row {row!r}, column {col!r} a second time")
        listed[row, col] = line.cells[count]
    rows, cols = (list(dict.fromkeys(pair[axis] for pair in listed)) for axis in (0, 1))
    if len(rows) * len(cols) > MAX_CELLS:
        raise TooLargeError(f"its {len(rows)}x{len(cols)} table is past the limit of {MAX_CELLS:,} cells")
    if check_spelling and len(listed) < len(rows) * len(cols):  # a second spelling leaves pairs unlisted
        _require_one_spelling(rows)
        _require_one_spelling(cols)
    return Layout([[listed.get((row, col)) for col in cols] for row in rows], rows, cols)


def _require_one_spelling(labels: Sequence[str]) -> None:
    spellings: dict[str, str] = {}
    for label in labels:
        if (first := spellings.setdefault(label.casefold().rstrip("."), label)) != label:
            raise InputError(f"{first!r} and {label!r} may be one label; spell them alike, or give --form long")
