"""The exact moments of a core."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from gmpy2 import mpz

from hgm.arithmetic.fractions import reduced_fractions, rounded_floats
from hgm.arithmetic.product import Product
from hgm.engines.walk.attempts import multiply, with_free_pivot
from hgm.engines.walk.choice import Choice, Needs, WalkPlan, choose, hopeless_plan
from hgm.engines.walk.reading import Reading
from hgm.problem.moments import Moments, Wanted
from hgm.problem.problem import Problem
from hgm.runtime.context import Context
from hgm.runtime.plan import Plan

USE_DRAWS = "estimate from draws with rvs (hgm sample)"  # the last resort that a refusal names


@dataclass(frozen=True, repr=False)
class MomentsPlan(Plan[Moments]):
    bits: float = 0.0  # of each mean's numerator and denominator


def prepare(core: Problem, wanted: Wanted, context: Context, to_beat: float = math.inf) -> MomentsPlan | None:
    """The plan of a core's walk, or None if its sizes alone show that its work would exceed `to_beat`."""
    if to_beat < 2e-4:
        return None
    walk = CoreWalk(core, Needs(wanted.variance or wanted.covariance, wanted.exact), context)

    def run() -> Moments:
        moments = with_free_pivot(walk._attempt)
        if moments.cov is None:
            return moments
        return replace(
            moments, cov=moments.cov if wanted.covariance else None, var=np.einsum("ijij->ij", moments.cov).copy()
        )

    plan = walk.plan
    return MomentsPlan(plan.seconds, plan.bytes, plan.method, plan.seconds, run, plan.detail, plan.bits)


def plan_core(core: Problem, covariance: bool, context: Context, exact: bool = True) -> WalkPlan:
    return CoreWalk(core, Needs(covariance, exact), context).plan


def solve_core(core: Problem, covariance: bool, context: Context, exact: bool = True) -> Moments:
    """With exact=False the same walk runs, and its moments are rounded to float64."""
    return CoreWalk(core, Needs(covariance, exact), context).moments()


class CoreWalk:
    """Building one plans the walk; `moments` runs it."""

    def __init__(self, core: Problem, needs: Needs, context: Context) -> None:
        self._core, self._needs, self._context = core, needs, context
        hopeless = hopeless_plan(core, context)
        self._first = None if hopeless else choose(core, needs, context)
        self.plan = hopeless or self._choice(0).plan

    def moments(self) -> Moments:
        self._require(self.plan)
        return with_free_pivot(self._attempt)

    def _choice(self, attempt: int) -> Choice:
        return self._first if self._first and not attempt else choose(self._core, self._needs, self._context, attempt)

    def _attempt(self, attempt: int) -> Moments:
        choice, needs, context = self._choice(attempt), self._needs, self._context
        if attempt:
            self._require(choice.plan)
        reading = Reading(choice.route, needs.covariance, choice.bordered)
        whole, mean, cov = reading.numerators(multiply(choice, reading.wanted, context))

        divide = partial(reduced_fractions, context=context) if needs.fractions else rounded_floats
        z = Product(ratio=(whole, mpz(1))) * choice.target.unit * choice.odds_scale
        moments = Moments(z, divide(mean, whole), None if cov is None else divide(cov, whole * whole))
        return moments.transposed() if choice.route.transposed else moments

    def _require(self, plan: WalkPlan) -> None:
        floats = "use exact=False (--float) for 12 digits, or " if self._needs.fractions else ""
        instead = floats + USE_DRAWS
        plan.require(
            self._context.max_seconds,
            "the exact walk",
            instead if self._context.method == "auto" else 'use method="auto"',
        )
