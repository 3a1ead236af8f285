"""Tabulated laws of independent cells, and of their sums. They only guide the draws, so they may be rough."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hgm.arithmetic.arrays import Array

_NEGLIGIBLE = 1e-13  # of the largest probability
_SHORT, _LONGEST = 128, 2048  # between these numbers of points, a law is thinned if it is smooth


@dataclass(frozen=True, eq=False)
class Law:
    """The law of a count from `low` to `high`, at the points origin + k 2^shift.

    `mass` adds up to 1. `moment` is the mass times the expected sum of the cells' forecasts, given the count.
    """

    low: int
    high: int
    origin: int
    shift: int
    mass: Array
    moment: Array

    def __add__(self, other: "Law") -> "Law":
        """The law of the sum."""
        if self is ZERO or other is ZERO:
            return other if self is ZERO else self
        shift = max(self.shift, other.shift)
        a, b = self._thinned(shift), other._thinned(shift)
        mass, moment = np.convolve(a.mass, b.mass), np.convolve(a.moment, b.mass) + np.convolve(a.mass, b.moment)
        return Law(a.low + b.low, a.high + b.high, a.origin + b.origin, shift, mass, moment).compact()

    def compact(self) -> "Law":
        """Without its negligible ends, and with no more points than its shape needs."""
        first, last = np.flatnonzero(self.mass > _NEGLIGIBLE * self.mass.max())[[0, -1]].tolist()
        origin, step, kept = self.origin + (first << self.shift), 1 << self.shift, slice(first, last + 1)
        low, high = max(self.low, origin - step + 1), min(self.high, self.origin + (last + 1) * step - 1)
        law = Law(low, high, origin, self.shift, self.mass[kept], self.moment[kept])
        while len(law.mass) > _LONGEST or (len(law.mass) > _SHORT and law.scale > 16 << law.shift):
            law = law._thinned(law.shift + 1)
        return law

    @cached_property
    def scale(self) -> float:
        """The distance over which the law bends: about a standard deviation, or less if it has a narrow peak."""
        heights = np.sqrt(self.mass[1:-1])  # the root gives a low peak its say
        bend = np.abs(heights[2:] - 2 * heights[1:-1] + heights[:-2]).sum()
        return (1 << self.shift) * math.sqrt(heights.sum() / (2 * bend + 1e-9))

    def _thinned(self, shift: int) -> "Law":
        """On a coarser grid. Each point's mass is shared between its two neighbours there, which keeps the mean."""
        if shift == self.shift:
            return self
        share, index = np.modf(np.arange(len(self.mass)) * 2.0 ** (self.shift - shift))
        both, shares = np.concatenate([index, index + 1]).astype(int), np.array([1 - share, share])
        mass, moment = (np.bincount(both, (values * shares).ravel()) for values in (self.mass, self.moment))
        return Law(self.low, self.high, self.origin, shift, mass, moment)


ZERO = Law(0, 0, 0, 0, np.ones(1), np.zeros(1))
