"""The points of a quadrature: a sparse grid on the axes of large variance, times a lattice on the others."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from hgm.numeric.lattice import Lattice
from hgm.numeric.sparse import MAX_LEVEL, SparseGrid, grid_size
from hgm.numeric.tree import Tree, lower_root
from hgm.problem.moments import Array
from hgm.problem.product import Product

POINTS_PER_LATTICE_AXIS = 14  # typical: 10 where the variance is large, 20 where it is near 1
_LEAST_SPARSE_VARIANCE = 25.0  # the integrand is then under exp(-50) on the far side of the torus
_LEAST_SPARSE_AXES = 3  # with fewer axes in all, a lattice has only a few hundred points
# At a multiple of 3 the error falls by a whole order but the check does not, so those levels would fail it.
_LEVELS = [level for level in range(2, MAX_LEVEL + 1) if level % 3]


class Rule:
    """The mean of the integrand over the torus is `volume` times its weighted sum, within about `tolerance`."""

    def __init__(self, tree: Tree, coupling: Array, tolerance: float, allow_sparse: bool) -> None:
        self._covariance = tree.cut_covariance(coupling)
        self._sparse, self._level, overlap = np.zeros(0, dtype=int), 0, 0.0
        if allow_sparse and len(self._covariance) >= _LEAST_SPARSE_AXES:
            self._sparse, self._level, overlap = _choose_sparse_axes(self._covariance, tolerance)
        self._dense = np.delete(np.arange(len(self._covariance)), self._sparse)
        if len(self._sparse):
            tree, members = tree.contracted(self._dense.tolist())
            coupling = members @ coupling @ members.T
        # The lattice holds the sparse axes at 0. Setting them free lowers the energy by the share `overlap`.
        self._lattice = Lattice(tree, coupling, tolerance ** (1 / (1 - overlap)), halved=not len(self._sparse))
        self._root = lower_root(self._covariance[self._sparse][:, self._sparse])

    def __str__(self) -> str:
        sparse = f"a sparse grid of level {self._level} on {len(self._sparse)}"
        parts = [f"a lattice on {len(self._dense)}"] * bool(len(self._dense)) + [sparse] * bool(len(self._sparse))
        return f"{self.count:.3g} points: {' and '.join(parts)} of {len(self._covariance)} axes"

    @cached_property
    def count(self) -> float:
        """About how many points there are."""
        return self._lattice.count() * (grid_size(len(self._sparse), self._level) + 1) / 2

    @property
    def stored(self) -> float:
        """How many points of the sparse grid are held in memory."""
        return grid_size(len(self._sparse), self._level, signs=1)

    @property
    def volume(self) -> Product:
        periods = [*self._lattice.basis.diagonal(), *(2 * np.pi * self._root.diagonal())]
        return Product(powers=((math.prod(map(mpq, periods)), -1),))

    def chunks(self, size: int) -> Iterator[tuple[Array, Array]]:
        """Angles along the edges, of shape (axes, points), and weights, for about `size` points at a time."""
        if not len(self._sparse):
            yield from self._lattice.chunks(size)
            return
        grid, spread = SparseGrid(len(self._sparse), self._level), np.linalg.inv(self._root)
        for outer, outer_weights in self._lattice.chunks(size):
            step = max(1, size // len(outer_weights))
            for start in range(0, len(grid), step):
                inner, inner_weights = grid.points(np.arange(start, min(start + step, len(grid))))
                angles = np.empty((len(self._covariance), len(outer_weights), len(inner_weights)))
                angles[self._dense] = outer[:, :, None]
                angles[self._sparse] = (spread @ inner)[:, None, :]
                yield angles.reshape(len(angles), -1), np.outer(outer_weights, inner_weights).ravel()


def _choose_sparse_axes(covariance: Array, tolerance: float) -> tuple[Array, int, float]:
    """The axes and level that leave the fewest points, and their squared canonical correlations with the rest."""
    variances = covariance.diagonal()
    order = np.argsort(-variances)
    deviations = np.sqrt(variances[order] + 1e-200)
    correlation = covariance[order][:, order] / deviations / deviations[:, None]
    np.fill_diagonal(correlation, 1)
    least, best = 0.5, (order[:0], 0, 0.0)  # points, as a share of a lattice's before conjugates are dropped
    for size in range(np.count_nonzero(variances >= _LEAST_SPARSE_VARIANCE), 1, -1):
        overlap = 0.0
        if size < len(order):
            cross = correlation[:size, size:]
            forward = np.linalg.solve(correlation[:size, :size], cross)
            overlap = float((forward * np.linalg.solve(correlation[size:, size:], cross.T).T).sum())
        skew = float((1 / variances[order[:size]]).sum()) / 10
        level = next((level for level in _LEVELS if _sparse_error(level, skew, overlap) <= tolerance), None)
        if level is not None:
            share = grid_size(size, level) / 2 * (1 / POINTS_PER_LATTICE_AXIS) ** size
            if share < least:
                least, best = share, (np.sort(order[:size]), level, overlap)
            if size == len(order) and level < 6:  # a few points for each axis: no lattice competes
                break
    return best


def _sparse_error(level: int, skew: float, overlap: float) -> float:
    """Three levels take in one more power of 1/variance, and one level one more of the overlap. Fitted to trials."""
    order, spare = divmod(level, 3)
    return float(2 * (skew ** ((order + 1) / (level + 1)) + overlap) ** (level + 1) / 4**spare)
