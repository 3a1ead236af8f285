"""The points of the quadrature: a lattice on the torus, without the points where the integrand is negligible.

A point t, in turns along the tree's edges, belongs to the lattice if `basis @ t` is whole. The mean of the integrand
over these points is the chance that the row sums miss their target by a whole combination of the basis rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hgm.numeric.tree import Tree
from hgm.problem.moments import Array

# The Dynkin diagram of E8, numbered so that its first k nodes give the densest lattice in k dimensions.
_E8_EDGES = ((0, 1), (1, 2), (1, 3), (2, 4), (3, 5), (4, 6), (6, 7))
_SHORTEST_PACKED = 10  # a shorter axis would lose the lattice's shape when the basis is rounded
_LEAST_COUPLING = 1e-200  # stands in for a coupling that has underflowed
_SAMPLE = 200  # branches followed on each axis, when the points are only being counted


@dataclass(frozen=True)
class Points:
    """Points with their first few axes fixed. The last index of every array runs over the points."""

    turns: Array
    phasors: Array  # exp(i theta) of the rows placed so far, in the tree's order; empty for finished points
    energy: Array  # the integrand is at most exp(-energy), whatever the remaining axes are
    weight: Array

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, part: slice | Array) -> "Points":
        return Points(self.turns[:, part], self.phasors[:, part], self.energy[part], self.weight[part])


class Lattice:
    """A rule whose aliases, and whose omitted points, each come to about `tolerance` of the integral."""

    def __init__(self, tree: Tree, coupling: Array, tolerance: float) -> None:
        self.axes = len(tree.parents)
        self.basis = _basis(tree.cut_covariance(coupling), tolerance)
        self._parents = [tree.order.index(parent) for parent in tree.parents]
        self._stiffness, self._pull = _complete_squares(coupling[np.ix_(tree.order, tree.order)])
        # The tail of a normal law in k dimensions past the energy E is about exp(-E) E^(k/2 - 1) / Gamma(k/2).
        depth, half = -math.log(tolerance), self.axes / 2
        self.max_energy = depth + max(0.0, (half - 1) * math.log(depth + half) - math.lgamma(half))

    @property
    def size(self) -> int:
        """The number of points on the whole torus."""
        return math.prod(map(int, self.basis.diagonal()))

    def count(self) -> float:
        """An estimate of the number of points that `chunks` yields."""
        points, multiplier = _ORIGIN, 1.0
        for axis in range(self.axes):
            arcs = self._arcs(points)
            total = arcs.counts.sum()
            if axis == self.axes - 1:
                break
            # Steps of the golden ratio spread the sample evenly, whatever the lengths of the arcs.
            chosen = np.arange(total) if total <= _SAMPLE else (np.arange(_SAMPLE) * 0.6180339887 % 1 * total) // 1
            multiplier *= total / max(1, len(chosen))
            ends = arcs.counts.cumsum()
            branches = np.searchsorted(ends, chosen, side="right")
            points = self._extend(points, arcs, branches, chosen - (ends - arcs.counts)[branches])
        return float(multiplier * total)

    def chunks(self, size: int, start: Points | None = None, axes: int | None = None) -> Iterator[Points]:
        """Yield the points, about `size` at a time: all of them, or the branches from `start` up to `axes` axes."""
        points = _ORIGIN if start is None else start
        if len(points.turns) == (self.axes if axes is None else axes):
            yield points
            return
        arcs = self._arcs(points)
        branches = np.arange(len(points)).repeat(arcs.counts)
        offsets = np.arange(len(branches)) - (arcs.counts.cumsum() - arcs.counts)[branches]
        pieces = math.ceil(len(branches) / size)
        for piece in range(pieces):
            part = slice(piece * len(branches) // pieces, (piece + 1) * len(branches) // pieces)
            yield from self.chunks(size, self._extend(points, arcs, branches[part], offsets[part]), axes)

    def _arcs(self, points: Points) -> "_Arcs":
        """The next row's phasor z adds stiffness |z - centre|^2 / 2 to the energy, which confines it to an arc."""
        axis = len(points.turns)
        period = self.basis[axis, axis]
        centre = self._pull[axis, : axis + 1] @ points.phasors
        radius = np.abs(centre)
        room = 2 * (self.max_energy - points.energy) / self._stiffness[axis] - (1 - radius) ** 2
        half_width = np.arcsin(np.sqrt(np.clip(room / (4 * radius + 1e-30), 0, 1))) / np.pi
        middle = np.angle(centre * points.phasors[self._parents[axis]].conj()) / (2 * np.pi)
        shear = self.basis[axis, :axis] @ points.turns
        first = np.ceil((middle - half_width) * period + shear)
        counts = np.minimum(np.floor((middle + half_width) * period + shear) + 1 - first, period) * (room >= 0)
        if not axis:  # the other half of the torus holds the complex conjugates
            first, counts = np.zeros(1), np.floor(half_width * period + 0.25) + 1
        return _Arcs(first - shear, counts.astype(np.intp), middle, radius)

    def _extend(self, points: Points, arcs: "_Arcs", branches: Array, offsets: Array) -> Points:
        axis = len(points.turns)
        period = self.basis[axis, axis]
        turns = np.empty((axis + 1, len(branches)))
        points.turns.take(branches, axis=1, out=turns[:axis], mode="clip")  # the default mode copies twice
        turns[axis] = (arcs.first[branches] + offsets) / period
        radius = arcs.radius[branches]
        distance = (1 - radius) ** 2 + 4 * radius * np.sin(np.pi * (turns[axis] - arcs.middle[branches])) ** 2
        energy = points.energy[branches] + self._stiffness[axis] / 2 * distance
        weight = points.weight[branches] if axis else np.where(2 * offsets % period, 2.0, 1.0)
        if axis == self.axes - 1:
            return Points(turns, np.empty((0, len(branches))), energy, weight)
        phasors = points.phasors[:, branches]
        placed = phasors[self._parents[axis]] * np.exp(2j * np.pi * turns[axis])
        return Points(turns, np.vstack([phasors, placed]), energy, weight)


@dataclass(frozen=True)
class _Arcs:
    first: Array  # in steps of the lattice
    counts: Array
    middle: Array  # in turns
    radius: Array


_ORIGIN = Points(np.zeros((0, 1)), np.ones((1, 1), dtype=complex), np.zeros(1), np.ones(1))


def _basis(covariance: Array, tolerance: float) -> Array:
    """A lower triangular basis of whole numbers, none of whose combinations is a likely miss of the row sums."""
    axes = len(covariance)
    depth = math.log(axes * (axes + 1) / tolerance)  # there are about k (k + 1) nearest aliases
    # The means look one count to either side of the target.
    reach = np.array([_bennett_reach(variance, depth) + 1 for variance in covariance.diagonal().tolist()])
    ellipsoid = 2 * depth * covariance
    np.fill_diagonal(ellipsoid, reach**2)
    gram = np.eye(axes)
    packed = np.flatnonzero(reach >= _SHORTEST_PACKED)
    for start in range(0, len(packed), 8):
        nodes = packed[start : start + 8]
        for a, b in _E8_EDGES[: len(nodes) - 1]:
            gram[nodes[a], nodes[b]] = gram[nodes[b], nodes[a]] = -0.5
    ideal = np.linalg.cholesky(gram) @ np.linalg.cholesky(ellipsoid[::-1, ::-1]).T[::-1, ::-1]
    basis: Array = np.rint(ideal)
    np.fill_diagonal(basis, np.ceil(ideal.diagonal()))
    return basis


def _bennett_reach(variance: float, depth: float) -> float:
    """The distance from its mean that a sum of independent 0s and 1s passes with chance at most exp(-depth)."""
    variance = max(variance, _LEAST_COUPLING)
    reach = depth / 3 + math.sqrt(depth**2 / 9 + 2 * depth * variance)  # Bernstein's bound; Newton's method descends
    for _ in range(3):
        slope = math.log1p(reach / variance)
        reach -= ((variance + reach) * slope - reach - depth) / slope
    return reach


def _complete_squares(coupling: Array) -> tuple[Array, Array]:
    """Write sum W_ia |z_i - z_a|^2 as sum stiffness_e |z_(e+1) - pull_e . z|^2, with no subtraction."""
    axes = len(coupling) - 1
    coupling = coupling + _LEAST_COUPLING
    stiffness, pull = np.empty(axes), np.zeros((axes, axes))
    for row in range(axes, 0, -1):
        links = coupling[row, :row]
        stiffness[row - 1] = links.sum()
        pull[row - 1, :row] = links / stiffness[row - 1]
        coupling[:row, :row] += links[:, None] * pull[row - 1, :row]
    return stiffness, pull
