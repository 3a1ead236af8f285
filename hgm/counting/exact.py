"""The exact number of tables, by the method that is estimated to be quickest."""

import math
from collections import Counter
from typing import Any, Protocol

from gmpy2 import divexact, fac

from hgm.counting import grid, histogram, residues, two_rows
from hgm.counting.margins import simplify
from hgm.counting.plans import CALL_SECONDS, plan_at_once
from hgm.errors import InputError, Remedy, TooLargeError, option
from hgm.problem.margins import Margin
from hgm.runtime.arguments import require_one_of
from hgm.runtime.arithmetic import default_arithmetic
from hgm.runtime.context import DEFAULT_MAX_SECONDS, Context
from hgm.runtime.plan import Cost, Plan, cheapest
from hgm.tables.arguments import read_margins


class Prepare(Protocol):
    def __call__(self, rows: Margin, cols: Margin, context: Context, to_beat: float) -> Plan[int] | None:
        """Plan for ascending margins of length 2 or more. None if they are out of reach, or cannot beat that work."""


METHODS: dict[str, Prepare] = {  # those that are quickest to plan come first
    "two-rows": two_rows.prepare,
    "grid": grid.prepare,
    "residues": residues.prepare,
    "histogram": histogram.prepare,
}
_QUICK_SECONDS = 5e-4  # planning the other methods would cost more than they could save
_AUTO = option("method", "auto")
_ESTIMATE = Remedy("use {} for an estimate", "estimate_count", "hgm count --estimate")


def count_tables(
    row_sums: Any,
    col_sums: Any,
    *,
    method: str = "auto",
    workers: int | None = None,
    progress: bool = False,
    max_seconds: float | None = DEFAULT_MAX_SECONDS,
) -> int:
    """Count the tables of non-negative integers with these margins, exactly.

    Parameters
    ----------
    row_sums, col_sums : sequences of non-negative integers
        The margins, with equal totals.
    method : {"auto", "two-rows", "residues", "grid", "histogram"}
        "auto" takes the one estimated to be quickest. "residues" suits few rows and columns with margins of any size,
        "grid" three or four rows with many columns, and "histogram" many rows with small margins.
    workers : int, optional
        Cores to use; by default all that the process may use.
    progress : bool
        Show a progress bar if the work lasts.
    max_seconds : float or None
        Refuse work estimated to take longer; None lifts the limit.

    Returns
    -------
    int

    Raises
    ------
    TooLargeError
        If the count would pass the limit on time or memory. `estimate_count` then gives an estimate.

    Examples
    --------
    >>> import hgm
    >>> hgm.count_tables([220, 215, 93, 64], [108, 286, 71, 127])
    1225914276768514
    """
    plan = _choose(row_sums, col_sums, Context(method, workers, progress=progress, max_seconds=max_seconds))
    plan.require(max_seconds, "the exact count", *[_AUTO] * (method != "auto"), _ESTIMATE)
    return plan.run()


def plan_count(row_sums: Any, col_sums: Any, *, method: str = "auto", workers: int | None = None) -> Plan[int]:
    """What `count_tables` would run with these arguments, with its estimated time and memory.

    Examples
    --------
    >>> import hgm
    >>> hgm.plan_count([10] * 10, [10] * 10).method
    'histogram'
    """
    return _choose(row_sums, col_sums, Context(method, workers))


def _multinomial(parts: Margin) -> int:
    repeats = Counter(parts).items()
    return int(divexact(fac(sum(parts)), math.prod(fac(part) ** count for part, count in repeats)))


def _out_of_reach() -> int:
    raise TooLargeError("the exact count is out of reach", _ESTIMATE)


@default_arithmetic()
def _choose(row_sums: Any, col_sums: Any, context: Context) -> Plan[int]:
    require_one_of(("auto", *METHODS), context.method, "method")
    rows, cols = simplify(*read_margins(row_sums, col_sums))
    if len(rows) < 2:
        return Plan(0.0, 0.0, "one table", 0.0, lambda: 1)
    if context.method == "auto" and cols[-1] == 1:  # each column picks a row
        cost = Cost(CALL_SECONDS * len(cols), 50.0 * len(cols))
        return plan_at_once("multinomial", cost, lambda advance: _multinomial(rows), context)
    if context.method == "two-rows" and len(rows) > 2:
        raise InputError(f"that method needs two rows or two columns, not {len(rows)} by {len(cols)}", _AUTO)
    plans, to_beat = [], math.inf
    for prepare in METHODS.values() if context.method == "auto" else [METHODS[context.method]]:
        for margins in dict.fromkeys([(rows, cols), (cols, rows)]):
            if plan := prepare(*margins, context, to_beat):
                plans.append(plan)
                if plan.work < to_beat and plan.fits(None):
                    to_beat = plan.work
        if to_beat < _QUICK_SECONDS:
            break
    return (
        cheapest(plans, context.max_seconds)
        if plans
        else Plan(math.inf, math.inf, context.method, math.inf, _out_of_reach)
    )
