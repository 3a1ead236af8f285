"""Z, means and covariances of a core, from one checked quadrature and one more for each cell that it cannot resolve."""

import math
from itertools import islice

import numpy as np
from gmpy2 import mpq

from hgm.arithmetic.arrays import Array
from hgm.arithmetic.product import Product
from hgm.engines.quadrature.covariance import complete_covariance, follower_covariance
from hgm.engines.quadrature.integrand import NO_SUMS, Integrand, Sums
from hgm.engines.quadrature.rule import Attempt, Rule
from hgm.engines.quadrature.tiny import LEAST_RATIO, TinyMeans, likely_tiny_cells
from hgm.errors import VerificationError
from hgm.problem.moments import Moments
from hgm.problem.problem import Problem
from hgm.problem.reduction import reduce_problem
from hgm.problem.saddle import find_saddle
from hgm.problem.tree import heaviest_tree
from hgm.runtime.context import Context
from hgm.runtime.limits import Plan
from hgm.runtime.progress import progress_bar

_MAX_ERROR = 3e-13  # a tiny mean adds up the errors of two quadratures
_TOLERANCE = 1e-13
_DEFECT_GAIN = 30  # at most; see `_integrate`
_ROUNDING = 5e-16  # in each term of the defect; it counts only for sparse grids on 20 axes or more
_CHUNK_ENTRIES = 24_000  # in each array of the integrand, so that they stay in the cache
_CHUNK_POINTS = 64, 1200  # at least and at most
_CHUNKS_PER_BATCH = 64  # summing in two stages keeps the small terms of a long rule
_SAMPLED_CELLS = 3
_TINY_OVERHEAD = 1.8  # the lowered problem is reduced afresh, and its saddle point lies far out
_HOPELESS_SECONDS = 1e6  # such an estimate needs no refining
_LONG_SECONDS = 0.1  # worth loading the progress bar
_WORTH_TRANSPOSING_SECONDS = 0.015  # several times the cost of a second rule


def cheapest_quadrature(core: Problem, context: Context, attempt: Attempt) -> "Quadrature":
    """Over the shorter side, unless the other has so much larger variances that it needs fewer points."""
    m, n = core.shape
    shorter = Quadrature(core, m > n, context, attempt)
    if shorter.seconds() < _WORTH_TRANSPOSING_SECONDS or max(m, n) > 2 * min(m, n):
        return shorter
    return min(shorter, Quadrature(core, m <= n, context, attempt), key=Quadrature.seconds)


class Quadrature:
    """Building one finds the saddle point and the rule; `moments` does the work."""

    def __init__(self, core: Problem, transposed: bool, context: Context, attempt: Attempt) -> None:
        self._core = core.transposed() if transposed else core
        self._transposed, self._context, self._attempt = transposed, context, attempt
        self._saddle = find_saddle(self._core)
        pi, col_sums = self._saddle.pi, np.array(self._core.col_sums, dtype=float)
        coupling = (pi * col_sums) @ pi.T
        self._tree = heaviest_tree(coupling)
        self._variances = self._tree.cut_covariance(coupling).diagonal()
        # A small variance makes a mean a small part of its sum. On up to three axes, spare digits cost little.
        share = min(max(float(self._variances.min()), 1) / 100, 10.0 ** min(len(self._variances) - 4, 0))
        self._rule = Rule(self._tree, pi, col_sums, _TOLERANCE * share, attempt)

    def seconds(self, covariance: bool = False) -> float:
        """The time for one pass over the rule."""
        return pass_seconds(self._core.shape, self._rule.count, covariance)

    def plan(self, covariance: bool) -> Plan:
        plan = self._pass_plan(covariance)
        if self._variances.min() > len(self._variances) or plan.seconds > _HOPELESS_SECONDS:
            return plan
        rows, cols = likely_tiny_cells(self._tree, self._variances, self._saddle.pi)
        groups = cols if covariance else self._saddle.pi.argmax(axis=0)[cols]
        count = len(set(zip(rows.tolist(), groups.tolist())))
        if not count:
            return plan
        each = self.seconds()
        if len(self._variances) > 2:  # the rules of the lowered problems may then be far larger than this one
            sample = list(zip(rows, cols))[:: math.ceil(len(rows) / _SAMPLED_CELLS)]
            cores = [core for i, j in sample for core in reduce_problem(self._core.lowered(i, j)).cores()]
            each = sum(self._for(core).seconds() for core in cores) / len(sample)
        detail = f"{plan.detail}; about {count} more rules for tiny means"
        return Plan(plan.method, plan.seconds + _TINY_OVERHEAD * count * each, plan.bytes, detail)

    def moments(self, covariance: bool) -> Moments:
        """Raise VerificationError if any quadrature fails its check."""
        integrand, sums, z, g = self._integrate(covariance)
        counts, followers = integrand.counts, integrand.followers
        mean, lowered_means = counts + counts * g, {}
        if cells := np.flatnonzero((1 + g[followers] < LEAST_RATIO) & (counts[followers] > 0)).tolist():
            tiny = TinyMeans(self._core, z, self._plain_moments)
            with progress_bar(self._context.progress, len(cells), "tiny means") as advance:
                for cell in cells:
                    i, j = followers[0][cell], followers[1][cell]
                    if covariance:
                        mean[i, j], others = tiny.with_others(i, j)
                        lowered_means[cell] = others[followers]
                    else:
                        mean[i, j] = tiny.alone(i, j, integrand.leaders[j])
                    advance(1)
        cov = None
        if covariance:
            cov = follower_covariance(integrand, sums, g[followers], mean[followers], lowered_means)
            cov = complete_covariance(cov, mean, integrand.leaders, followers)
        return self._oriented(Moments(z, mean, cov))

    def _plain_moments(self, core: Problem) -> Moments:
        """Another core's Z, and its means with errors that are small beside their saddle-point counts."""
        other = self._for(core)
        other._pass_plan(False).require(self._context.max_seconds, "a tiny mean", "raise max_seconds")
        integrand, _, z, g = other._integrate(False)
        return other._oriented(Moments(z, integrand.counts + integrand.counts * g))

    def _integrate(self, covariance: bool) -> tuple[Integrand, Sums, Product, Array]:
        """Also Z and the mean of g, for every cell."""
        integrand = Integrand(self._core, self._saddle.log_w, self._tree)
        sums = self._sum(integrand, covariance)
        g = np.zeros(self._core.shape)
        g[integrand.followers] = sums.first / sums.mass
        g -= (integrand.pi * g).sum(axis=0)
        # The row sums are fixed, so the first two moments of their miss are 0. Any other value is the rule's error.
        miss = integrand.excess + self._tree.below @ (integrand.counts * g).sum(axis=1)
        # The second weighs each error by its squared distance in standard deviations, near 60. At a small variance
        # that gain is used up, since the means' aliases lie a count closer than those of Z.
        gain = min(max(self._variances.min(), 1), _DEFECT_GAIN)
        defect = abs(sums.defect) - _ROUNDING * len(miss) * sums.gross
        errors = np.append(np.abs(miss) / (1 + self._variances), defect / sums.mass / gain)
        if not (sums.mass > 0 and errors.max() <= _MAX_ERROR):
            raise VerificationError(f"the quadrature has an error of {errors.max():.0e}; use an exact method")
        return integrand, sums, integrand.scale * self._rule.volume * Product(powers=((mpq(sums.mass), 1),)), g

    def _sum(self, integrand: Integrand, covariance: bool) -> Sums:
        m, n = self._core.shape
        fewest, most = _CHUNK_POINTS
        chunks = self._rule.chunks(min(most, max(fewest, _CHUNK_ENTRIES // max(n, m * (m - 1) // 2))))
        show, total = self._context.progress and self.seconds(covariance) > _LONG_SECONDS, NO_SUMS
        with progress_bar(show, self._rule.count, "quadrature") as advance:
            while batch := list(islice(chunks, _CHUNKS_PER_BATCH)):
                total += sum((integrand.sums(*chunk, covariance) for chunk in batch), NO_SUMS)
                advance(sum(len(weights) for _, weights in batch))
        return total

    def _pass_plan(self, covariance: bool) -> Plan:
        m, n = self._core.shape
        each_column = 8 * m * m + 400 * m + 200 * min(self._rule.count, _CHUNK_POINTS[0])
        memory = 1e7 + n * each_column + 600 * self._rule.stored + covariance * 50 * (m * n) ** 2
        return Plan("quadrature", self.seconds(covariance), memory, str(self._rule))

    def _for(self, core: Problem) -> "Quadrature":
        return cheapest_quadrature(core, self._context, self._attempt)

    def _oriented(self, moments: Moments) -> Moments:
        return moments.transposed() if self._transposed else moments


def pass_seconds(shape: tuple[int, int], points: float, covariance: bool) -> float:
    """Measured on one core: setting up, then for each point its columns, its pairs of rows and its pairs of cells."""
    m, n = shape
    followers = (m - 1) * n
    per_point = 1e-7 + 6e-8 * n + (1e-8 + 1e-10 * n) * m * (m - 1)
    per_point += covariance * (1e-8 * followers + 1e-10 * followers**2)
    return 5e-4 + 2e-4 * m + 4e-6 * m * n + covariance * 1e-8 * (m * n) ** 2 + points * per_point
