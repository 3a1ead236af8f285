"""Signs that a matrix of numbers holds something other than counts. They lead to a refusal, never to a guess."""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise

_CONVINCING_RUN = 4  # so many counts are seldom evenly spaced by chance
_YEARS = 1800, 2200


def lists_subjects(columns: Sequence[Sequence[Hashable]], is_data_frame: bool) -> bool:
    """Whether the lines are subjects: they are many, and two columns hold a few codes over and over.

    It takes few lines to show that in the layout of a data frame, whose columns are named and whose lines are not.
    """
    lines, width = len(columns[0]), len(columns)
    is_tall, codes = (lines > max(3, width), lines // 2) if is_data_frame else (lines > max(7, 3 * width), lines // 10)
    return is_tall and sum(len(set(column)) <= max(2, codes) for column in columns) >= 2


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
    """Whether the first line of a bare matrix is so much more regular than the second that it may be labels."""

    def is_even(values: Sequence[float]) -> bool:
        if _steps(values) == {1} and (values[0] == 0 or _YEARS[0] <= values[0] < _YEARS[1]):
            return True
        return any(
            len(run) >= _CONVINCING_RUN and len(_steps(run)) == 1 and run[0] != run[1] for run in (values, values[1:])
        )

    is_round = len(first) > 2 and is_regular(first) and _are_round(first) and not _are_round(second)
    return is_round or (is_even(first) and not is_even(second))


def _steps(values: Sequence[float]) -> set[float]:
    return {round(after - before, 9) for before, after in pairwise(values)}


def _are_round(values: Sequence[float]) -> bool:
    return all(value % 5 == 0 for value in values)
