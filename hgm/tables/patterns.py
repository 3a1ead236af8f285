"""Signs that a matrix of numbers holds something other than counts. They lead to a refusal, never to a guess."""

import math
import re
from collections.abc import Hashable, Sequence
from itertools import pairwise

from hgm.tables.labels import Axis

_PERCENTAGE = re.compile(r"\D*(%|\bper ?cent|\bpct)\D*", re.IGNORECASE)
_CONVINCING_RUN = 4  # so many counts are seldom evenly spaced by chance
_YEARS = 1800, 2200


def doubt_counts(columns: Sequence[Sequence[Hashable]], rows: Axis, cols: Axis, names_rows: bool) -> str | None:
    """What else the matrix may be, if anything. `names_rows` tells that the rows' variable has a name."""
    for axis in rows, cols:
        if shares := list(filter(_PERCENTAGE.fullmatch, axis.names)):
            return f"{axis.kind} {shares[0]!r} may hold percentages"
    is_numbered = not names_rows and all(map(str.isdigit, rows.names))
    if is_numbered and len(columns) in (3, 4) and len(rows) > 3 and share_of_grid(columns[:-1]) > 1 / 2:
        return "its columns may be row, column and count"
    if _lists_subjects(columns, is_numbered and all(isinstance(key, str) for key in cols.keys)):
        return "it seems to list subjects, one on each line"
    return None


def _lists_subjects(columns: Sequence[Sequence[Hashable]], is_data_frame: bool) -> bool:
    """Whether the lines are many, and columns hold a few codes over and over.

    It takes fewer lines to show that in the layout of a data frame, whose columns are named and whose lines are not.
    """
    lines, (first, second, *_) = len(columns[0]), sorted([*(len(set(column)) for column in columns), math.inf])
    is_tall = lines > 3 * len(columns)
    codes = [set(map(str, column)) for column in columns]
    if is_tall and sum(values == set(map(str, range(1, min(len(values), lines // 4) + 1))) for values in codes) > 1:
        return True  # two columns run from 1 to a few, where counts so small would hold zeros
    if is_data_frame:
        has_two_codes = lines > max(4, len(columns)) and second <= max(2, (lines + 1) // 3)
        return has_two_codes or (is_tall and lines >= 10 and first <= max(2, lines // 10))
    return is_tall and ((lines >= 8 and second <= max(2, lines // 10)) or (lines >= 20 and first <= 2))


def share_of_grid(columns: Sequence[Sequence[Hashable]]) -> float:
    """The share of all combinations of the columns' values that occur; 0 unless each occurs once, as in long form."""
    lines, levels = len(columns[0]), [len(set(column)) for column in columns]
    is_listing = len(set(zip(*columns))) == lines and all(1 < count < lines for count in levels)
    return lines / math.prod(levels) if is_listing else 0.0


def is_regular(values: Sequence[float]) -> bool:
    """Whether the numbers rise as codes or doses do: 0, 1 or 1, 2; or three or more in even or round steps."""
    if len(values) < 3:
        return list(values) in ([0, 1], [1, 2])
    return min(_steps(values)) > 0 and (len(_steps(values)) == 1 or _are_round(values))


def is_scale(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether the first line of a matrix is so much more regular than the second that it may be labels."""

    def is_even(values: Sequence[float]) -> bool:
        if _steps(values) == {1} and (values[0] == 0 or _YEARS[0] <= values[0] < _YEARS[1]):
            return True
        return any(
            len(run) >= _CONVINCING_RUN and len(_steps(run)) == 1 and run[0] != run[1] for run in (values, values[1:])
        )

    is_round = len(first) > 2 and is_regular(first) and _are_round(first) and not _are_round(second)
    is_fractional = any(value % 1 for value in first) and not any(value % 1 for value in second)
    return is_round or (is_fractional and is_regular(first)) or (is_even(first) and not is_even(second))


def _steps(values: Sequence[float]) -> set[float]:
    return {round(after - before, 9) for before, after in pairwise(values)}


def _are_round(values: Sequence[float]) -> bool:
    return all(value % 5 == 0 for value in values)
