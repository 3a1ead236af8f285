"""The exact number of tables, by the method that is estimated to be quickest."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from gmpy2 import divexact, fac

from hgm.counting import grid, histogram, residues, two_rows
from hgm.counting.margins import simplify
from hgm.errors import InputError
from hgm.problem.margins import Margin
from hgm.runtime.arguments import require_one_of
from hgm.runtime.arithmetic import default_arithmetic
from hgm.runtime.context import DEFAULT_MAX_SECONDS, Context
from hgm.runtime.limits import Plan
from hgm.runtime.progress import progress_bar
from hgm.runtime.turns import Advance
from hgm.tables.arguments import read_margins

# Each has plan(rows, cols, cores) and count(rows, cols, cores, advance), for ascending margins of length 2 or more.
METHODS = {"two-rows": two_rows, "residues": residues, "grid": grid, "histogram": histogram}
_QUICK_SECONDS = 5e-4  # planning the other methods would cost more than they could save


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
    plan, run = _choose(row_sums, col_sums, Context(method, workers, max_seconds=max_seconds))
    instead = "use estimate_count for an estimate" if method == "auto" else 'use method="auto", or estimate_count'
    plan.require(max_seconds, "the exact count", instead)
    with progress_bar(progress, 1.0, "Counting tables") as advance:
        return run(advance)


def plan_count(row_sums: Any, col_sums: Any, *, method: str = "auto", workers: int | None = None) -> Plan:
    """What `count_tables` would run with these arguments, with its estimated time and memory.

    Examples
    --------
    >>> import hgm
    >>> hgm.plan_count([10] * 10, [10] * 10).method
    'histogram'
    """
    return _choose(row_sums, col_sums, Context(method, workers))[0]


def _multinomial(parts: Margin) -> int:
    repeats = Counter(parts).items()
    return int(divexact(fac(sum(parts)), math.prod(fac(part) ** count for part, count in repeats)))


@default_arithmetic()
def _choose(row_sums: Any, col_sums: Any, context: Context) -> tuple[Plan, Callable[[Advance], int]]:
    require_one_of(("auto", *METHODS), context.method, "method")
    rows, cols = simplify(*read_margins(row_sums, col_sums))
    if len(rows) < 2:
        return Plan("one table", 0.0, 0.0), lambda advance: 1
    if context.method == "auto" and cols[-1] == 1:  # each column picks a row
        return Plan("multinomial", 1e-6 * len(cols), 50.0 * len(cols)), lambda advance: _multinomial(rows)
    if context.method == "two-rows" and len(rows) > 2:
        raise InputError(f"method 'two-rows' needs two rows or two columns, not {len(rows)} by {len(cols)}")
    options: list[tuple[Plan, Callable[[Advance], int]]] = []
    cores, quickest = context.cores, math.inf  # of the plans that fit in memory
    for module in METHODS.values() if context.method == "auto" else [METHODS[context.method]]:
        for margins in dict.fromkeys([(rows, cols), (cols, rows)]):
            if module is histogram and histogram.least_seconds(*margins) > quickest:
                continue
            plan = module.plan(*margins, cores)
            options.append((plan, partial(module.count, *margins, cores)))
            if plan.seconds < quickest and plan.fits(None):
                quickest = plan.seconds
        if quickest < _QUICK_SECONDS:
            break
    return min(options, key=lambda option: (not option[0].fits(None), option[0].seconds))
