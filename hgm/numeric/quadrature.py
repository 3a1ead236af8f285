"""Z, means and covariances of a core, from one checked quadrature and one more for each cell that it cannot resolve."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import gmpy2
import numpy as np

from hgm.errors import VerificationError
from hgm.numeric.covariance import complete_covariance
from hgm.numeric.integrand import Integrand, Sums
from hgm.numeric.lattice import Lattice, Points
from hgm.problem.moments import Array, Moments
from hgm.problem.problem import Problem
from hgm.problem.product import Product
from hgm.problem.reduction import Request, reduce_problem
from hgm.runtime.progress import progress_bar
from hgm.runtime.settings import Settings
from hgm.runtime.threads import map_on_threads

CHUNK = 30000
DEBUG = []

class Quadrature:
    def __init__(self, core: Problem, covariance: bool, settings: Settings) -> None:
        self.core, self.covariance, self.settings = core, covariance, settings
        self.integrand = Integrand(core)
        variances = self.integrand.tree.cut_covariance(self.integrand.coupling).diagonal()
        self.tolerance = 3e-14 if len(variances) >= 5 and variances.min() > len(variances) else 3e-16
        self.lattice = Lattice(self.integrand.tree, self.integrand.coupling, self.tolerance)

    def moments(self, shift=True) -> Moments:
        integrand, lattice = self.integrand, self.lattice
        m, n = self.core.shape
        energy = lattice.max_energy - 5 if self.covariance else None
        size = max(64, CHUNK // max(n, m * (m - 1) // 2))
        sums = reduce(add, (integrand.sums(points, energy) for points in lattice.chunks(size)))
        DEBUG.append(sums.defect / sums.mass)
        z = integrand.scale * Product(powers=((gmpy2.mpq(sums.mass) / lattice.size, 1),))
        counts, followers = integrand.counts, integrand.followers
        g = np.zeros((m, n))
        g[followers] = sums.first / sums.mass
        g -= (integrand.pi * g).sum(axis=0)
        mean = counts + counts * g
        if not shift:
            return Moments(z, mean)
        weak = np.flatnonzero((1 + g[followers] < self.tolerance / 1e-13) & (counts[followers] > 0))
        shifted = {}
        for cell in weak:
            i, j = followers[0][cell], followers[1][cell]
            core = self.core
            lowered = Problem(_lower(core.row_sums, i), _lower(core.col_sums, j), core.odds)
            request = Request(False, False, lambda part: _rough(part, self.settings))
            result = reduce_problem(lowered).moments(request)
            mean[i, j] = float(gmpy2.exp((result.z / z * Product(powers=((core.odds[i][j], 1),))).log()))
            shifted[cell] = result.mean[followers]
        if not self.covariance:
            return Moments(z, mean)
        rows, cols = followers
        s, pi, g = counts[followers], integrand.pi[followers], g[followers]
        second = sums.second / sums.mass
        same = cols[:, None] == cols
        cov = second * (1 - same / integrand.col_sums[cols]) - np.outer(g, g)
        cov -= same * (1 + g + g[:, None]) / integrand.col_sums[cols]
        cov *= np.outer(s, s)
        sizes = mean[followers]
        cov += np.diag(sizes)
        for cell, others in shifted.items():
            row = sizes[cell] * (others - sizes)
            row[cell] += sizes[cell]
            larger = sizes >= sizes[cell]
            cov[cell, larger] = cov[larger, cell] = row[larger]
        return Moments(z, mean, complete_covariance(cov, mean, integrand.leaders, followers))


def _rough(core, settings):
    if core.shape[0] > core.shape[1]:
        return _rough(core.transposed(), settings).transposed()
    return Quadrature(core, False, settings).moments(False)


def _lower(sums, index):
    return tuple(count - int(position == index) for position, count in enumerate(sums))
