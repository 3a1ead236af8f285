"""From one line for each subject to a table, or to strata."""

import math
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from hgm.errors import InputError, TooLargeError, option
from hgm.report.layout import list_some
from hgm.tables.choices import require_choices
from hgm.tables.counts import assemble
from hgm.tables.labels import Axis, label_key, may_name_a_total
from hgm.tables.numbers import Number, to_list, to_non_negative
from hgm.tables.table import MAX_CELLS, Strata, Table

Key = tuple[Any, ...]  # a row's label, a column's, and perhaps a stratum's


def tabulate(
    frame: Any, row: Hashable, col: Hashable, by: Hashable = None, weight: Hashable = None, *, totals: str | None = None
) -> Table | Strata:
    """Count subjects by two variables, in one table or in one for each level of a third.

    A pandas Categorical keeps its categories and their order. Otherwise numbers are sorted, and text keeps the order in
    which it first appears. A line with a missing value (None or NaN) in a named column is left out, and counted in
    the result's `missing`.

    Parameters
    ----------
    frame : DataFrame, or a dict of columns
        One line for each subject.
    row, col : column names
        The variables of the rows and of the columns.
    by : column name, optional
        The variable of the strata.
    weight : column name, optional
        How many subjects each line stands for.
    totals : {"both", "row", "column", "none"}, optional
        As for `fit`. Only weighted lines can hold totals.

    Returns
    -------
    Table, or Strata if `by` is given

    Examples
    --------
    >>> subjects = {"smoker": ["yes", "no", "no", "yes", None], "grade": [2, 1, 2, 2, 1]}
    >>> tabulate(subjects, "smoker", "grade")
    smoker by grade
         1  2
    yes  0  2
    no   1  1
    <BLANKLINE>
    Left out 1 line with a missing value.
    """
    require_choices(totals=totals)
    if not (isinstance(frame, Mapping) or hasattr(frame, "columns")):
        raise InputError(f"frame must be a DataFrame or a dict of columns, not {type(frame).__name__}")
    variables = [row, col, *[by] * (by is not None)]
    names = [*variables, *[weight] * (weight is not None)]
    require_columns(names, list(frame if isinstance(frame, Mapping) else frame.columns))
    columns = [_values(frame[name], name) for name in names]
    if len(set(map(len, columns))) > 1:
        raise InputError(f"the columns differ in length: {', '.join(str(len(column)) for column in columns)}")
    if weight is not None:
        place = f"a weight in column {weight!r}"
        weights = {value: to_non_negative(value, place) for value in set(columns[-1]) if value is not None}
        columns[-1] = list(map(weights.get, columns[-1]))
    try:
        lines = Counter(zip(*columns))
    except TypeError as error:
        raise InputError(f"a value cannot serve as a label: {error}") from None
    orders = {
        k: tuple(frame[name].dtype.categories) for k, name in enumerate(variables) if _is_categorical(frame[name])
    }
    # pandas sorts categories by itself, unless it is given their order.
    deliberate = [k for k, order in orders.items() if frame[variables[k]].dtype.ordered or not _is_alphabetical(order)]
    totals = "none" if weight is None else totals
    return count_lines(lines.items(), list(map(str, variables)), orders, totals, deliberate)


def count_lines(
    lines: Iterable[tuple[Key, int]],
    variables: Sequence[str],
    orders: Mapping[int, Key],
    totals: str | None,
    deliberate: Container[int] = (),
) -> Table | Strata:
    """Each line holds the variables' values, then any weight, and comes with its repeats. None is a missing value."""
    counts: dict[Key, Number] = Counter()
    missing, size = 0, len(variables)
    for line, repeats in lines:
        if None in line:
            missing += repeats
        else:
            counts[line[:size]] += repeats * math.prod(line[size:])
    if not counts:
        raise InputError("no line has a value in every named column")
    levels = [orders.get(k) or _natural_order(column) for k, column in enumerate(zip(*counts))]
    return replace(cross(counts, levels, variables, totals, deliberate), missing=missing)


def require_columns(names: Sequence[Any], header: Sequence[Any]) -> None:
    for name in names:
        if not isinstance(name, Hashable):
            raise InputError(f"a column is given by its name, not by a {type(name).__name__}")
        if header.count(name) != 1:
            fault = "more than one column" if name in header else "no column"
            raise InputError(f"{fault} is named {name!r}; the columns are {list_some(list(map(repr, header)))}")
        if names.count(name) > 1:
            raise InputError(f"column {name!r} is named for two roles")


def _natural_order(values: Key) -> Key:
    """Sorted if they are numbers, and otherwise as they first appear."""
    levels = tuple(dict.fromkeys(values))
    return tuple(sorted(levels, key=_sort_key)) if _are_numbers(levels) else levels


def _sort_key(level: Any) -> Any:
    return label_key(level) if isinstance(level, str) else level


def _are_numbers(levels: Key) -> bool:
    return all(isinstance(_sort_key(level), Real) for level in levels)


def _is_alphabetical(levels: Key) -> bool:
    return all(isinstance(level, str) for level in levels) and list(levels) == sorted(levels)


def cross(
    counts: Mapping[Key, Number],
    orders: Sequence[Key],
    variables: Sequence[str | None],
    totals: str | None,
    deliberate: Container[int] = (),
) -> Table | Strata:
    """The table, or strata, with these counts and 0 elsewhere. The user chose the orders that are `deliberate`."""
    last = next(reversed(list(counts)))
    is_alone = sum(key[0] == last[0] for key in counts) == 1 and len(counts) > 2
    if totals != "none" and is_alone and may_name_a_total(last[0]) and 2 * counts[last] == sum(counts.values()):
        keep = option("totals", "none", "give {} if it is a cell")
        raise InputError(f"the line of {last[0]!r} holds the total of the others", "delete it", keep)
    shape = list(map(len, orders))
    if math.prod(shape) > MAX_CELLS:
        raise TooLargeError(f"its {'x'.join(map(str, shape))} table is past the limit of {MAX_CELLS:,} cells")
    cells = np.zeros(shape, dtype=object)
    places = [{level: i for i, level in enumerate(order)} for order in orders]
    for key, count in counts.items():
        cells[tuple(place[level] for place, level in zip(places, key))] = (
            int(count) if count.denominator == 1 else count
        )
    data = assemble(cells, list(map(Axis, ("row", "column", "stratum"), orders)), variables, totals)
    first = data if isinstance(data, Table) else data[0]
    rows, cols = (k in deliberate or _rise_or_fall(levels) for k, levels in enumerate((first.index, first.columns)))
    if isinstance(data, Table):
        return replace(data, is_ordered=(rows, cols))
    return replace(data, tables=tuple(replace(table, is_ordered=(rows, cols)) for table in data))


def _rise_or_fall(levels: Sequence[Any]) -> bool:
    if not _are_numbers(tuple(levels)):
        return False
    return sorted(levels, key=_sort_key) in (list(levels), list(levels)[::-1])


def _is_categorical(column: Any) -> bool:
    return hasattr(getattr(column, "dtype", None), "ordered")


def _values(column: Any, name: Hashable) -> list[Any]:
    """With None for each missing value."""
    if hasattr(column, "to_numpy") and hasattr(column, "isna"):
        return list(np.where(column.isna(), np.array(None), column.astype(object)).tolist())
    # NaN differs from itself, and pandas's NA cannot tell.
    return [value if str(value == value) == "True" else None for value in to_list(column, f"column {name!r}")]
