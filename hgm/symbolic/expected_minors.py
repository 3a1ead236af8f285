"""Z E[det U[rows, cols]] for minors of every order, from one walk of an exact engine."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from itertools import count

from gmpy2 import mpq

from hgm.contiguity.readout import Minor
from hgm.contiguity.walk import PivotNotFree
from hgm.errors import NoTableError
from hgm.exact.engines.job import Job
from hgm.exact.planning.choice import choose
from hgm.problem.problem import Problem
from hgm.problem.support import split_into_blocks
from hgm.runtime.settings import Settings
from hgm.values import as_fraction, require_fractions

_WHAT, _INSTEAD = "the Gauss-Manin vector", "TableDistribution gives Z and the means alone"


def require_outputs(problem: Problem, outputs: float, settings: Settings) -> None:
    """Refuse this many fractions as long as Z."""
    longest = max(math.log2(int(odds.numerator * odds.denominator) or 1) for row in problem.odds for odds in row)
    bits = 200 + problem.total * longest + math.lgamma(problem.total + 1) / math.log(2)
    require_fractions(bits, int(2 * outputs), settings, _WHAT, _INSTEAD)


def expected_minors(problem: Problem, wanted: Sequence[Minor], settings: Settings) -> list[mpq]:
    """At least two rows and two columns must have positive sums."""
    try:
        blocks = split_into_blocks(problem)
    except NoTableError:
        return [mpq(0)] * len(wanted)
    filled, rows, cols = problem_without_empty_lines(problem)
    places = {
        minor: (tuple(map(rows.index, minor[0])), tuple(map(cols.index, minor[1])))
        for minor in wanted
        if set(minor[0]) <= set(rows) and set(minor[1]) <= set(cols)
    }
    values = dict(zip(places, _walk(filled, list(places.values()), len(blocks) == 1, settings)))
    return [values.get(minor, mpq(0)) for minor in wanted]


def problem_without_empty_lines(problem: Problem) -> tuple[Problem, list[int], list[int]]:
    """Also the rows and the columns that are left."""
    rows, cols = ([i for i, total in enumerate(sums) if total] for sums in (problem.row_sums, problem.col_sums))
    odds = tuple(tuple(problem.odds[i][j] for j in cols) for i in rows)
    return Problem(tuple(filter(None, problem.row_sums)), tuple(filter(None, problem.col_sums)), odds), rows, cols


def _walk(problem: Problem, wanted: list[Minor], one_block: bool, settings: Settings) -> list[mpq]:
    for attempt in count():
        choice = choose(problem, False, settings, True, attempt)
        route = choice.route
        minors = [(cols, rows) for rows, cols in wanted] if route.transposed else wanted
        if not {j for _, cols in minors for j in cols} <= set(route.walked):
            continue  # a real pivot has no minors, and later attempts have none
        if route.pivot == "anchored" and not one_block:  # the anchor may have no unit to give
            route = replace(route, pivot="auxiliary")
        plan = replace(choice.plan, seconds=choice.plan.seconds * route.work / choice.route.work)
        plan.require(settings.max_seconds, _WHAT, _INSTEAD)
        walk = route.walk(minors, attempt)
        bits = choice.bits + (min(problem.shape) - 1) * problem.total.bit_length()  # |det| <= prod of column sums
        engine = import_module(f"hgm.exact.engines.{plan.method}")
        try:
            values = engine.multiply(Job(walk, walk.unit / choice.target.unit, bits, choice.walk_seconds), settings)
            break
        except PivotNotFree:
            continue
    unit = as_fraction(choice.target.unit * choice.odds_scale, settings, _WHAT, _INSTEAD)
    return [unit * value for value in values]
