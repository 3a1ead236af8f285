"""From one line for each subject to a table, or to strata."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from hgm.errors import InputError, TooLargeError
from hgm.report.layout import list_some
from hgm.runtime.arguments import require_one_of
from hgm.tables.choices import CHOICES
from hgm.tables.counts import assemble
from hgm.tables.labels import Axis, label_key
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
    if totals is not None:
        require_one_of(CHOICES["totals"], totals, "totals")
    if not (isinstance(frame, Mapping) or hasattr(frame, "columns")):
        raise InputError(f"frame must be a DataFrame or a dict of columns, not {type(frame).__name__}")
    variables = [row, col, *[by] * (by is not None)]
    names = [*variables, *[weight] * (weight is not None)]
    require_columns(names, list(frame if isinstance(frame, Mapping) else frame.columns))
    columns = [_values(frame[name], name) for name in names]
    if len(set(map(len, columns))) > 1:
        raise InputError(f"the columns differ in length: {', '.join(str(len(column)) for column in columns)}")
    try:
        lines = Counter(zip(*columns))
    except TypeError as error:
        raise InputError(f"a value cannot serve as a label: {error}") from None
    counts: dict[Key, Number] = Counter()
    for line, repeats in lines.items():
        if None not in line:
            each = 1 if weight is None else to_non_negative(line[-1], f"a weight in column {weight!r}")
            counts[line[: len(variables)]] += repeats * each
    orders = [
        tuple(frame[name].cat.categories) if hasattr(frame[name], "cat") and hasattr(frame[name], "iloc") else levels
        for name, levels in zip(variables, natural_orders(counts))
    ]
    table = cross(counts, orders, list(map(str, variables)), "none" if weight is None else totals)
    return replace(table, missing=sum(repeats for line, repeats in lines.items() if None in line))


def require_columns(names: Sequence[Any], header: Sequence[Any]) -> None:
    for name in names:
        if header.count(name) != 1:
            fault = "more than one column" if name in header else "no column"
            raise InputError(f"{fault} is named {name!r}; the columns are {list_some(list(map(repr, header)))}")
        if names.count(name) > 1:
            raise InputError(f"column {name!r} is named for two roles")


def natural_orders(counts: Mapping[Key, Number]) -> list[Key]:
    """Each variable's levels: sorted if they are numbers, and otherwise as they first appear."""
    if not counts:
        raise InputError("no line has a value in every named column")
    orders = []
    for column in zip(*counts):
        keys = {level: label_key(level) if isinstance(level, str) else level for level in dict.fromkeys(column)}
        is_numeric = all(isinstance(key, Real) for key in keys.values())
        orders.append(tuple(sorted(keys, key=keys.__getitem__) if is_numeric else keys))
    return orders


def cross(
    counts: Mapping[Key, Number], orders: Sequence[Key], variables: Sequence[str | None], totals: str | None
) -> Table | Strata:
    """The table, or strata, with these counts and 0 elsewhere."""
    shape = list(map(len, orders))
    if math.prod(shape) > MAX_CELLS:
        raise TooLargeError(f"its {'x'.join(map(str, shape))} table is past the limit of {MAX_CELLS:,} cells")
    cells = np.zeros(shape, dtype=object)
    places = [{level: i for i, level in enumerate(order)} for order in orders]
    for key, count in counts.items():
        cells[tuple(place[level] for place, level in zip(places, key))] = (
            int(count) if count.denominator == 1 else count
        )
    return assemble(cells, list(map(Axis, ("row", "column", "stratum"), orders)), variables, totals, by_label=True)


def _values(column: Any, name: Hashable) -> list[Any]:
    """With None for each missing value."""
    if hasattr(column, "notna"):
        return list(column.astype(object).where(column.notna(), None).tolist())
    return [None if value != value else value for value in to_list(column, f"column {name!r}")]
