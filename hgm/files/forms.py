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
from hgm.tables.totals import names_a_total

_COUNT_HEADING = re.compile(
    r"counts?|freq(uency)?|n|number|size|values?|weights?|odds|p|proportion|anzahl|häufigkeit|effectifs?|0",
    re.IGNORECASE,
)
_VARIABLE_HEADING = re.compile(
    r"(age|alter|âge|dos(e|is|age)|conc(entration)?|years?|jahr|année|month|week|time|visit|gr(oup|p|uppe|oupe)|arm|sex"
    r"|gender|level|stage|grade|score|class|category|code|id|zip|postcode|site|region|row_0|var1)"
    r"[ _.]?(\(.*\)|\[.*\]|group|level|code|id|years|mg)?",
    re.IGNORECASE,
)
_TWO_NAMES = re.compile(r"[^\W\d]{2} ?[/\\] ?[^\W\d]")  # hair/eye, but also the category mild/moderate
_RANGE_OF_VALUES = re.compile(r"[<>\u2264\u2265]=? ?[\d.,]+|[\d.,]+( ?\+| ?[-\u2013] ?[\d.,]+| (or|and|to) \w+)")
_FAULTY_NUMBER = re.compile(r"n/?a|nan|-?inf|null|\W+|#.*|\d.*|.* [\d.,]+", re.IGNORECASE)
_MANY_LINES = 20  # so many lines of two numbers, mostly repeats, are not the rows of a table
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
        if labels != "both" and shape != (len(body.lines), len(first) - 1):
            raise InputError(
                f"line {above.number} is one cell short; complete it, or give --labels both if it is the header"
            )
        body = Body(body.lines, ["", *above.cells], None)
    if labels not in ("rows", "none"):
        body = _with_series_header(_without_row_numbers(body, may_doubt=labels is None and shape is None))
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
    cells = [tuple(line[has_rows:]) for line in lines]
    if not (form or shape) and header and len(cells[0]) == 2 and len(cells) >= max(_MANY_LINES, 3 * len(set(cells))):
        raise InputError("it seems to list observations, one on each line; tabulate them first, or give --form wide")
    return Layout(cells, rows, header[has_rows:] if header else None)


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
    if not is_numeral(corner) and shape == (len(lines) - 1, len(columns) - 1):
        return True, True
    is_bare = not body.header and all(map(is_numeral, [*edges[0], *edges[1]])) and not is_numeral(corner)
    if is_bare and (_FAULTY_NUMBER.fullmatch(corner) or not all(map(_could_be_labels, edges))):
        fault = f"{corner!r}, not a number" if corner else "empty"
        raise InputError(f"the first cell is {fault}; correct it, or give --labels both if it heads numeric labels")
    if is_bare or not corner:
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
    values = _values(edge)
    if is_numeral(corner):
        is_round = _is_series(_values(lines[0])) and _are_round(lines[0]) and not _are_round(lines[1])
        is_doubtful = is_round or (_is_scale(lines[0]) and not _is_scale(lines[1]))
    else:  # the heading and the numbers each give a sign: two settle it, and one is a doubt
        is_variable, has_two_names = _names_a_variable([line[0] for line in lines]), _TWO_NAMES.search(corner)
        is_arranged = _could_be_labels(edge) or _is_ranked(lines)
        is_coded = has_two_names and (_is_series(values) or values in ([0, 1], [1, 2]))
        are_years = _steps(values) == {1} and values[0] in _YEARS
        if not expected and ((is_variable and is_arranged) or is_coded or are_years):
            return True
        is_doubtful = bool(is_arranged or (values and (is_variable or has_two_names)))
    if is_doubtful and expected:
        return len(lines) > expected
    return None if is_doubtful and len(lines) > 2 else False


def _names_a_variable(headings: Sequence[str]) -> bool:
    """Whether the first heading is like dose or age, and no other is, as they are in Week, Month, Year."""
    first, *others = map(_VARIABLE_HEADING.fullmatch, headings)
    return bool(first) and not any(others)


def _is_ranked(lines: Sequence[Sequence[str]]) -> bool:
    """Whether the table is sorted by frequency but its first numbers are not, as counts would be."""
    first = _values(lines[0][1:])
    totals = [sum(value for cell in cells for value in _values([cell])) for cells in list(zip(*lines[1:]))[1:]]
    is_falling = totals == sorted(totals, reverse=True)
    return len(first) >= _CONVINCING_RUN and is_falling and first != sorted(first, reverse=True)


def _values(cells: Sequence[str]) -> list[float]:
    """The cells as floats, or nothing unless they are distinct plain numbers."""
    spelled = [respell(cell, ".") or respell(cell, ",") or "/" for cell in cells]
    return list(map(float, spelled)) if _all_distinct(spelled) and "/" not in "".join(spelled) else []


def _steps(values: Sequence[float]) -> set[float]:
    return {round(after - before, 9) for before, after in pairwise(values)}


def _could_be_labels(cells: Sequence[str]) -> bool:
    """Whether the numbers could be doses, years or codes: rising, sorted as text (1, 10, 2), or regular."""
    values = _values(cells)
    is_sorted = values == sorted(values) or (len(values) > 2 and list(cells) == sorted(cells))
    return len(values) > 1 and (is_sorted or _is_regular(values))


def _is_regular(values: Sequence[float]) -> bool:
    """Evenly spaced, or all round, or all years."""
    steps = _steps(sorted(values))
    is_even = steps == {1} or (len(steps) == 1 and len(values) > 2)
    is_round = all(value % 5 == 0 for value in values) or all(value in _YEARS for value in values)
    return len(values) > 1 and (is_even or is_round)


def _is_series(values: Sequence[float]) -> bool:
    return len(values) > 2 and values == sorted(values) and _is_regular(values)


def _are_round(cells: Sequence[str]) -> bool:
    return all(cell.endswith(("0", "5")) for cell in cells)


def _is_scale(cells: Sequence[str]) -> bool:
    """The stricter test, for a table with no word in it: 0, 1, 2 as pandas writes, years, or a long even run."""
    values = _values(cells)
    if _steps(values) == {1} and (values[0] == 0 or values[0] in _YEARS):
        return True
    return any(len(run) >= _CONVINCING_RUN and len(_steps(run)) == 1 for run in (values, _values(cells[1:])))


def _all_distinct(items: Sequence[object]) -> bool:
    return len(set(items)) == len(items)


def _without_row_numbers(body: Body, may_doubt: bool) -> Body:
    """R and pandas number the lines of a data frame, before the column that really holds the labels."""
    lines = [line.cells for line in body.lines]
    header, rows = (body.header, lines) if body.header else (lines[0], lines[1:])
    if header[0] or len(header) < 3 or not (numbers := _values([row[0] for row in rows])):
        return body
    rest = Body(
        [Line(line.number, line.cells[1:]) for line in body.lines], body.header and header[1:], body.unexplained
    )
    second = [row[1] for row in rows]
    data = [cell for cell in second if not names_a_total(cell)]
    is_listing = len(header) == 4 and _COUNT_HEADING.fullmatch(header[3]) and not _all_distinct(second)
    if (is_listing and not is_numeral(header[1])) or not any(map(is_numeral, second)):
        return rest  # in any order, because a sorted or filtered frame keeps its old numbers
    if len(header) == 3 or numbers[0] > 1 or _steps(numbers) != {1}:
        return body
    if data != second or _names_a_variable(header[1:]):
        return rest
    heads_numbers = all(map(is_numeral, header[2:])) and _could_be_labels(second)
    if may_doubt and not is_numeral(header[1]) and (heads_numbers or _is_series(_values(second))):
        raise InputError(
            f"column {header[1]!r} may be labels that follow line numbers; "
            "delete the first column if so, or give --labels both if it is data"
        )
    return body


def _with_series_header(body: Body) -> Body:
    """pandas heads the values of an unnamed Series with 0, after the names of its two levels."""
    first, *others = body.lines
    names = first.cells[:-1]
    if body.header or not others or first.cells[2:] != ["0"] or any(map(is_numeral, names)):
        return body
    is_new = all(name != line.cells[j] for j, name in enumerate(names) for line in others)
    return Body(others, first.cells, None) if is_new else body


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
    if body.header is None:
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
