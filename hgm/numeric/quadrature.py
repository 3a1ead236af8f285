"""Z, means and covariances of a core, from one checked quadrature and one more for each cell that it cannot resolve."""

from collections.abc import Callable
from functools import reduce
from itertools import islice
from operator import add

import gmpy2
import numpy as np
from gmpy2 import mpq

from hgm.errors import VerificationError
from hgm.numeric.covariance import complete_covariance
from hgm.numeric.integrand import Integrand, Sums
from hgm.numeric.rule import POINTS_PER_LATTICE_AXIS, Rule
from hgm.numeric.saddle import find_saddle
from hgm.numeric.tree import heaviest_tree
from hgm.problem.moments import Array, Moments
from hgm.problem.problem import Problem
from hgm.problem.product import Product
from hgm.problem.reduction import Reduction, Request, reduce_problem
from hgm.runtime.limits import Plan
from hgm.runtime.progress import progress_bar
from hgm.runtime.settings import Settings
from hgm.runtime.threads import map_on_threads

ATTEMPTS = 3  # the second asks more of the rule, and the third also does without the sparse grid
_LOOSEST, _TIGHTEST = 1e-13, 3e-16  # tolerances of a first rule
_MAX_ERROR = 5e-13
_DEFECT_GAIN = 30  # the defect weighs each error by its squared distance in standard deviations, which is near 60
_LEAST_RATIO = 0.02  # a mean below this share of its saddle-point count has lost too many digits
_CHUNK_ENTRIES = 24_000  # in each array of the integrand, so that they stay in the cache
_CHUNKS_PER_BATCH = 64
_SAMPLED_CELLS = 3
DEBUG = []


class Quadrature:
    """Building one finds the saddle point and the rule; `moments` does the work."""

    def __init__(self, core: Problem, settings: Settings, attempt: int = 0) -> None:
        self._transposed = core.shape[0] > core.shape[1]
        self._core = core.transposed() if self._transposed else core
        self._settings, self._attempt = settings, attempt
        self._saddle = find_saddle(self._core)
        coupling = (self._saddle.pi * self._core.col_sums) @ self._saddle.pi.T
        self._tree = heaviest_tree(coupling)
        self._variances = self._tree.cut_covariance(coupling).diagonal()
        axes = len(self._variances)
        # Spare digits are cheap on few axes, and needed where a small variance makes a mean a small part of its sum.
        tolerance = min(_LOOSEST, 10.0 ** min(axes - 17, 0), _LOOSEST * float(self._variances.min()) / axes)
        tolerance = max(tolerance, _TIGHTEST) / (100 if attempt else 1)
        self._rule = Rule(self._tree, coupling, tolerance, allow_sparse=attempt < 2)

    def plan(self, covariance: bool) -> Plan:
        m, n = self._core.shape
        seconds = self._seconds(self._rule.count, covariance)
        leaders = self._saddle.pi.argmax(axis=0)
        thin = self._tree.below[self._variances < 2 * _LEAST_RATIO]
        crossing = (thin[:, :, None] != thin[:, None, :]).any(axis=0)[:, leaders]
        cells = [(i, j) for i, j in np.argwhere(crossing).tolist() if self._core.odds[i][j]]
        if cells and m <= 4:
            seconds += len(cells) * self._seconds(POINTS_PER_LATTICE_AXIS ** (m - 1), False)
        elif cells:
            sample = cells[:: -(-len(cells) // _SAMPLED_CELLS)]
            parts = [self._for(core) for cell in sample for core in self._without_one_count(*cell).cores()]
            seconds += len(cells) / len(sample) * sum(part._seconds(part._rule.count, False) for part in parts)
        memory = 1e7 + 400 * m * n + 8 * m**3 + 600 * self._rule.stored + covariance * 50 * (m * n) ** 2
        detail = f"{self._rule}" + f"; {len(cells)} tiny cells each need their own" * bool(cells)
        return Plan("quadrature", seconds, memory, detail)

    def moments(self, covariance: bool) -> Moments:
        """Raise VerificationError if any quadrature fails its check."""
        integrand, sums, z, g = self._integrate(covariance)
        counts, followers = integrand.counts, integrand.followers
        mean = counts + counts * g
        # E[U_ij] = p_ij Z(l - e_i, J - e_j) / Z, and every Z is accurate at its own saddle point.
        lowered_means = {}
        tiny = np.flatnonzero((g[followers] < _LEAST_RATIO - 1) & (counts[followers] > 0)).tolist()
        with progress_bar(self._settings.progress and bool(tiny), len(tiny), "tiny cells") as advance:
            for cell in tiny:
                i, j = int(followers[0][cell]), int(followers[1][cell])
                request = Request(False, False, lambda core: self._for(core)._plain_moments())
                lowered = self._without_one_count(i, j).moments(request)
                with gmpy2.context(precision=128):
                    mean[i, j] = gmpy2.exp((lowered.z / z).log(160)) * self._core.odds[i][j]
                lowered_means[cell] = lowered.mean[followers] if covariance else mean[:0, 0]
                advance(1)
        cov = None
        if covariance:
            cov = _follower_covariance(integrand, sums, g[followers], mean[followers], lowered_means)
            cov = complete_covariance(cov, mean, integrand.leaders, followers)
        return self._oriented(Moments(z, mean, cov))

    def _plain_moments(self) -> Moments:
        """Z, and means whose errors are small beside their saddle-point counts."""
        seconds = self._seconds(self._rule.count, False)
        Plan("quadrature", seconds, 0).require(self._settings.max_seconds, "a tiny mean", "raise max_seconds")
        integrand, _, z, g = self._integrate(False)
        return self._oriented(Moments(z, integrand.counts + integrand.counts * g))

    def _integrate(self, covariance: bool) -> tuple[Integrand, Sums, Product, Array]:
        """Also Z and the mean of g, for every cell."""
        integrand = Integrand(self._core, self._saddle.log_w, self._tree)
        sums = self._sum(lambda chunk: integrand.sums(*chunk, covariance), covariance)
        g = np.zeros(self._core.shape)
        g[integrand.followers] = sums.first / sums.mass
        g -= (integrand.pi * g).sum(axis=0)
        # The row sums are fixed, so the first two moments of their miss are 0. Any other value is the rule's error.
        miss = integrand.excess + self._tree.below @ (integrand.counts * g).sum(axis=1)
        errors = np.append(np.abs(miss) / (1 + self._variances), abs(sums.defect / sums.mass) / _DEFECT_GAIN)
        DEBUG.append((errors[:-1].max(), errors[-1], self._attempt))
        if not (sums.mass > 0 and errors.max() <= _MAX_ERROR):
            raise VerificationError(f"the quadrature has an error of {errors.max():.0e}; use an exact method")
        return integrand, sums, integrand.scale * self._rule.volume * Product(powers=((mpq(sums.mass), 1),)), g

    def _sum(self, evaluate: Callable[[tuple[Array, Array]], Sums], covariance: bool) -> Sums:
        m, n = self._core.shape
        chunks = self._rule.chunks(max(64, _CHUNK_ENTRIES // max(n, m * (m - 1) // 2)))
        long = self._seconds(self._rule.count, covariance) > 0.1
        total = None
        with progress_bar(self._settings.progress and long, self._rule.count, "quadrature") as advance:
            while batch := list(islice(chunks, _CHUNKS_PER_BATCH)):
                part = reduce(add, map_on_threads(evaluate, batch, self._settings.cores if long else 1))
                total = part if total is None else total + part
                advance(sum(len(weights) for _, weights in batch))
        assert total is not None  # every rule holds the origin
        return total

    def _seconds(self, points: float, covariance: bool) -> float:
        m, n = self._core.shape
        followers = (m - 1) * n
        per_point = 5e-8 + 3e-8 * n + 1e-8 * m * (m - 1) + covariance * (1e-8 * followers + 1e-10 * followers**2)
        return 4e-4 + 1e-4 * m + 6e-6 * m * n + covariance * 3e-8 * (m * n) ** 2 + points * per_point

    def _without_one_count(self, i: int, j: int) -> Reduction:
        rows, cols = list(self._core.row_sums), list(self._core.col_sums)
        rows[i] -= 1
        cols[j] -= 1
        return reduce_problem(Problem(tuple(rows), tuple(cols), self._core.odds))

    def _for(self, core: Problem) -> "Quadrature":
        return Quadrature(core, self._settings, self._attempt)

    def _oriented(self, moments: Moments) -> Moments:
        return moments.transposed() if self._transposed else moments


def _follower_covariance(integrand: Integrand, sums: Sums, g: Array, mean: Array, lowered: dict[int, Array]) -> Array:
    """E[U_x U_y] - [x = y] E[U_x] is s_x s_y E[(1 + g_x)(1 + g_y)], times 1 - 1/J within a column."""
    cols = integrand.followers[1]
    counts = integrand.counts[integrand.followers]
    second = sums.second / sums.mass
    shared = (cols[:, None] == cols) / integrand.col_sums[cols]
    cov: Array = (second * (1 - shared) - np.outer(g, g) - shared * (1 + g + g[:, None])) * counts * counts[:, None]
    # That is also E[U_x] times the mean of U_y once x has given up a count, which is accurate for the smaller cell.
    for cell, others in lowered.items():
        larger = mean >= mean[cell]
        cov[cell, larger] = cov[larger, cell] = mean[cell] * (others - mean)[larger]
    cov[np.diag_indices(len(mean))] += mean
    return cov
