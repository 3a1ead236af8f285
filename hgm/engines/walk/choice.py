"""The cheapest route and method for a core."""

import math
from dataclasses import dataclass

from hgm.arithmetic.costs import gcd_seconds, product_seconds
from hgm.arithmetic.product import Product
from hgm.engines.walk import costs
from hgm.engines.walk.bound import Target, integer_target
from hgm.engines.walk.reading import has_tie, with_border
from hgm.engines.walk.routes import LARGEST_RANK, PIVOTS, Route, best_routes
from hgm.engines.walk.scaling import likely_factors, scale_to_integers
from hgm.problem.problem import Problem
from hgm.runtime.context import Context
from hgm.runtime.limits import Plan
from hgm.runtime.startup import numba_startup_seconds

METHODS = {"modular": costs.modular_cost, "vector": costs.vector_cost, "split": costs.split_cost}
_ROUGHLY_PLANNED_RANK = 10**8  # from here the state alone takes 25 GB, and most problems are refused on that


@dataclass(frozen=True, repr=False)
class WalkPlan(Plan):
    bits: float = 0.0  # of each mean's numerator and denominator


@dataclass(frozen=True)
class Needs:
    covariance: bool = False
    fractions: bool = True  # rather than floats
    pivots: tuple[str, ...] = PIVOTS
    largest_minor: int = 1


@dataclass(frozen=True)
class Choice:
    plan: WalkPlan
    route: Route
    bordered: bool
    target: Target
    odds_scale: Product  # Z(p) / Z(integer odds)
    bits: int  # a bound on every integer that the engine finds
    walk_seconds: float
    seconds_lost: float  # by not loading numba


def hopeless_plan(core: Problem, context: Context) -> WalkPlan | None:
    """A rough plan, if the shape alone rules out a walk. Choosing a route for such a problem can take many seconds."""
    m, n = sorted(core.shape)
    if (rank := min(math.comb(m + n - 2, m - 1), LARGEST_RANK)) < _ROUGHLY_PLANNED_RANK:
        return None
    steps = core.total - max(*core.row_sums, *core.col_sums)
    cost = costs.least_cost(m - 1, rank, steps)
    method = "vector" if context.method == "auto" else context.method
    plan = WalkPlan(method, cost.seconds, cost.bytes, "a rough figure, from the shape alone", steps)
    return None if plan.fits(None) else plan


def choose(core: Problem, needs: Needs, context: Context, attempt: int = 0) -> Choice:
    covariance = needs.covariance
    m, n = core.shape
    problem, odds_scale = scale_to_integers(core)
    bordered = covariance and has_tie(problem)
    if bordered:
        problem = with_border(problem, attempt)
    routes = best_routes(problem, [pivot for pivot in needs.pivots if pivot != "real" or not bordered], attempt)
    entries = [odds.bit_length() for column in problem.columns[:n] for odds in column[:m]]
    entry_bits = sum(entries) / len(entries)
    # Common factors shorten the integers, which is worth a tenth of the time that the walk would take with them in.
    bit_seconds = costs.rough_bit_seconds(routes)
    target = integer_target(problem, likely_factors(core, 0.1 * bit_seconds * core.total * entry_bits), bit_seconds)
    # |det U[rows, cols]| is at most the product of those columns' sums.
    bits = target.bits + max(needs.largest_minor, 1 + covariance) * core.total.bit_length()
    outputs = 1 + (m - 1) * (n - 1) + covariance * math.comb(m, 2) * math.comb(n, 2)
    size = costs.Size(bits, outputs, entry_bits, context.cores)
    finish = _finishing_cost(size, core.shape, covariance, needs.fractions)

    if context.method != "auto":
        methods = [context.method]
    else:
        methods = ["vector", "split" if context.executor is None else "modular"]
    options = [(METHODS[method](route, size), method, route) for method in methods for route in routes]

    def plan(cost: costs.Cost, method: str, route: Route) -> WalkPlan:
        startup = numba_startup_seconds() if method == "vector" else 0.0
        shape = f"{route.pivot} pivot{', transposed' * route.transposed}{', bordered' * bordered}"
        detail = f"{shape}, rank {route.legs[-1][0]}, {sum(steps for _, steps in route.legs)} steps, {bits} bits"
        return WalkPlan(method, startup + cost.seconds + finish.seconds, cost.bytes + finish.bytes, detail, bits)

    ranked = sorted(((plan(*option), *option) for option in options), key=lambda entry: entry[0].seconds)
    best, cost, _, route = next((entry for entry in ranked if entry[0].fits(None)), ranked[0])
    lost = cost.seconds - min(option[0].seconds for option in options)
    return Choice(best, route, bordered, target, odds_scale, bits, cost.walk_seconds, lost)


def _finishing_cost(size: costs.Size, shape: tuple[int, int], covariance: bool, exact: bool) -> costs.Cost:
    """Planning, and turning the engine's integers into moments."""
    cells = shape[0] * shape[1]
    seconds, memory = 4e-4 + 3e-5 * cells, cells * size.bits / 2
    if covariance:
        seconds += cells**2 * (3e-6 + product_seconds(size.bits))
        memory += cells**2 * (100 + size.bits / (1 if exact else 4))
    if exact:
        fractions = [(cells, size.bits)] + [(cells**2 / 2, 2 * size.bits)] * covariance
        for count, bits in fractions:
            products = 0 if cells == 4 else count * (3.5 * product_seconds(bits) + 3e-6 + 3e-10 * bits)
            seconds += gcd_seconds(bits) + products / costs.long_integer_cores(size)
    return costs.Cost(seconds, memory)
