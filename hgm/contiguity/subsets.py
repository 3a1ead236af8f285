"""Sorted k-subsets of the hyperplanes, in colexicographic order.

In that order the subsets of fewer hyperplanes are a prefix, so one table serves a whole walk.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np
from numpy.typing import NDArray

_LARGEST_CACHED = 20_000  # subsets; a larger table costs little beside the walk that uses it


@dataclass(frozen=True)
class Subsets:
    members: NDArray[np.uint32]  # members[R, s] is R[s]
    faces: NDArray[np.uint32]  # faces[R, s] is the position of R - R[s] among the (k-1)-subsets


def subset_table(planes: int, size: int) -> Subsets:
    return (_cached if comb(planes, size) <= _LARGEST_CACHED else _build)(planes, size)


def position(subset: Sequence[int]) -> int:
    return sum(comb(member, s + 1) for s, member in enumerate(subset))


def _build(planes: int, size: int) -> Subsets:
    members = faces = np.zeros((1, 0), np.uint32)
    for k in range(1, size + 1):
        limit = planes - size + k
        longer, longer_faces = np.empty((2, comb(limit, k), k), np.uint32)
        for top in range(k - 1, limit):  # the subsets (Q, top)
            count = comb(top, k - 1)
            span = slice(comb(top, k), comb(top + 1, k))
            longer[span, :-1], longer[span, -1] = members[:count], top
            longer_faces[span, :-1], longer_faces[span, -1] = faces[:count] + count, np.arange(count)
        members, faces = longer, longer_faces
    return Subsets(members, faces)


_cached = lru_cache(maxsize=64)(_build)
