"""Zelen's exact test that the strata share one odds ratio.

Given T, their first cells have a law that is free of that ratio. The p-value adds up the outcomes that are no likelier
than the observed one. It is Fisher's test of a 2 x K table, whose column k holds how far stratum k is above its lowest
table and below its highest, with the weights of the stratum's own cells.
"""

import math

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.models.pooled.total import Total
from hgm.problem.probabilities import log_factorial_bend
from hgm.runtime.context import Context
from hgm.significance.choose import Request, tail_probability
from hgm.significance.terms import Event, Tail, Terms

CERTAIN = Tail(0.0, math.log(0.5), 0.0, "exact")


def zelen_test(total: Total, context: Context) -> Tail:
    if len(total.tables) == 1 or total.observed in (total.lowest, total.highest):  # T leaves one outcome
        return CERTAIN
    fitted = total.fitted
    a, b, c, d = np.array([stratum.counts for stratum in fitted.strata])[total.kinds].T
    observed, modes = _rooms(*total.tables.T), _rooms(a, b, c, d)
    first, second, widths = np.array([a, b]) + 1, np.array([d, c]) + 1, observed.sum(axis=0)
    slopes = np.outer([1, 0], fitted.theta + np.log(first[1] * second[1] / (first[0] * second[0])))

    def log_weight(rooms: Array) -> Array:
        """Relative to the strata's modes at the estimate."""
        k = np.clip(rooms, 0, widths) - modes
        return np.asarray(k * slopes - log_factorial_bend(first + k, first) - log_factorial_bend(second + k, second))

    _, log_peaks, shifts, _ = fitted.moments[total.kinds].T
    log_constant = math.fsum(log_peaks) - float(fitted.window.log_probability(np.array(total.observed - fitted.origin)))
    allowed, mean = np.ones(observed.shape, dtype=bool), modes + np.outer([1, -1], shifts)
    terms = Terms(observed.sum(axis=1), widths, allowed, mean, log_weight, log_constant, lambda x: -log_weight(x))
    log_observed = math.fsum(log_weight(observed).ravel())
    event = Event({terms: 1}, -log_observed, log_observed + log_constant)
    return tail_probability(event, Request(), context).within(event.log_least)


def _rooms(a: Array, b: Array, c: Array, d: Array) -> Array:
    return np.array([np.minimum(a, d), np.minimum(b, c)])
