"""The distribution of a linear statistic with whole scores, from which come exact intervals for its parameter."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.problem.problem import Odds
from hgm.runtime.arithmetic import default_arithmetic, one_blas_thread
from hgm.runtime.context import Context
from hgm.runtime.machine import available_bytes
from hgm.significance.exact.budget import OverBudget
from hgm.significance.exact.tail import distribution
from hgm.significance.inversion.lattice import tilted_probabilities
from hgm.significance.inversion.many_rows import least_seconds
from hgm.significance.linear import Linear, linear_statistic
from hgm.significance.null import observe
from hgm.significance.tilt import find_tilt

_EXACT_SECONDS, _INVERSION_SECONDS = (0.1, 2.0), 0.7  # of one core
_SHIFTS = 0, -5, 5  # standard deviations from the observed value; each inversion is good for some four to either side


@default_arithmetic()
def linear_law(tables: Array, scores: Array, odds: Sequence[Odds], context: Context) -> tuple[Array, Array] | None:
    """The values of T less the observed one, ascending, and their log-probabilities under the odds.

    They reach some nine standard deviations to either side, or to the end of T's range. `tables` and `scores` have the
    shape (K, m, n). The result is None if the scores are on no lattice, or if it would take more than seconds.
    """
    linear = linear_statistic(observe(tables, odds, context), scores)
    if not linear.greater.is_whole:
        return None
    if not linear.greater.parts:
        return np.zeros(1), np.zeros(1)
    quick, long = _EXACT_SECONDS
    law = _listed(linear, quick, context) or _inverted(linear, context) or _listed(linear, long, context)
    return law and ((np.rint(law[0]) - linear.greater.threshold) * linear.unit, law[1])


def _listed(linear: Linear, seconds: float, context: Context) -> tuple[Array, Array] | None:
    with suppress(OverBudget):
        return distribution(linear.greater, seconds, min(1e9, available_bytes() / 2), context)
    return None


def _inverted(linear: Linear, context: Context) -> tuple[Array, Array] | None:
    """Each value takes its probability from the tilt under which it is likeliest."""
    if sum(map(least_seconds, linear.greater.parts)) > _INVERSION_SECONDS:
        return None
    pieces, deviation = [], 0.0
    for shift in _SHIFTS:
        sign = 1 if linear.excess + shift * deviation > 0 else -1
        event = linear.greater if sign > 0 else linear.less
        event = replace(event, threshold=event.threshold + round(sign * shift * deviation), log_least=-math.inf)
        with one_blas_thread():
            piece = tilted_probabilities(event, find_tilt(event), _INVERSION_SECONDS, context)
        if piece is None:
            return None
        deviation = deviation or math.sqrt(np.cov(piece[0], aweights=piece[2], ddof=0))
        pieces.append((sign * piece[0], *piece[1:]))
    values, logs, tilted = map(np.concatenate, zip(*pieces))
    order = np.argsort(-tilted, kind="stable")
    values, places = np.unique(values[order], return_index=True)
    return values, logs[order][places]
