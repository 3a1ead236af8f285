"""The caller's settings of gmpy2 and numpy change no fit, count, draw or verdict."""

import gmpy2
import numpy as np
import pytest

import hgm

ROWS, COLS, P = [706, 37, 70], [37, 765, 11], [[1, 1e-200, 3], [1e150, 1, 1], [2, 1, 5]]


def fitted(table):
    fit = hgm.fit(table)
    curve = fit.profile_log_likelihood([1e-9, 2])
    return fit, fit.p.tolist(), fit.standard_errors.tolist(), fit.confidence_interval(), curve.tolist()


CALLS = {
    "fit": lambda: fitted([[4, 700, 2], [32, 5, 0], [1, 60, 9]]),
    "2x2": lambda: fitted([[750, 2850], [1, 11400]]),
    "real fit": lambda: fitted([[0.1, 2.9, 1], [0.9, 0.1, 3]]),
    "count": lambda: hgm.count_tables([42, 38, 900], [10] * 8 + [900]),
    "estimate": lambda: hgm.estimate_count([1000] * 16, [1000] * 16, "importance", 50, 0),
    "draws": lambda: hgm.TableDistribution([3000, 3000], [1000, 5000]).rvs(9000, 0).sum(axis=0).tolist(),
    "chain": lambda: hgm.TableDistribution(ROWS, COLS, P).rvs(5, 0, method="markov", steps=3).tolist(),
    "check": lambda: hgm.crosscheck(ROWS, COLS, P, 0, samples=100),
}


@pytest.mark.parametrize("name", CALLS)
def test_results_do_not_depend_on_the_caller_s_arithmetic(name):
    usual = repr(CALLS[name]())
    with gmpy2.context(precision=8, round=gmpy2.RoundUp, trap_inexact=True), np.errstate(all="raise"):
        assert repr(CALLS[name]()) == usual
