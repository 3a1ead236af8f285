"""Exact limits of a trend, where the law of its statistic is skewed, lumpy or near the end of its range."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp

import hgm
from hgm.models.loglinear import statistic

SPARSE = np.repeat([[[2, 0, 0], [4, 3, 2]], [[1, 1, 0], [5, 2, 2]], [[3, 0, 0], [3, 4, 1]]], [150, 20, 130], axis=0)


def direct_limits(tables, scores, level):
    """For 2x3 strata with scores in the first row, by convolving the lists of their tables."""
    logs, least = np.zeros(1), 0
    for first, second in np.array(tables):
        every = np.indices(first + second + 1).reshape(3, -1).T
        every = every[every.sum(axis=1) == first.sum()]
        values, weights = (every - first) @ scores, -(gammaln(every + 1) + gammaln(first + second - every + 1)).sum(1)
        sums = np.full(len(logs) + np.ptp(values), -np.inf)
        for start, weight in zip(values - values.min(), weights):
            sums[start : start + len(logs)] = np.logaddexp(sums[start : start + len(logs)], logs + weight)
        logs, least = sums, least + values.min()
    values = least + np.arange(len(logs))

    def gap(theta, side):
        tilted = logs + theta * values
        return logsumexp(tilted[side * values >= 0]) - logsumexp(tilted) - np.log((1 - level) / 2)

    return [brentq(gap, -40, 40, (side,)) if (side * values < 0).any() else -side * np.inf for side in (1, -1)]


def trend_model(tables, scores):
    return hgm.fit_model(tables, {"trend": np.outer([1, 0], scores)})


def test_the_limits_of_many_sparse_strata():
    rng = np.random.default_rng(1)
    tables = rng.poisson([[2, 0.1, 0.004], [4, 3, 2]] * rng.uniform(0.5, 3, (300, 1, 1)))
    assert hgm.fit_model(tables, "trend").confidence_interval() == pytest.approx(direct_limits(tables, [2, 1, 0], 0.95))


@pytest.mark.parametrize(
    ("tables", "scores"),
    [
        (SPARSE, [2, 1, 0]),
        ([[[41, 0, 0], [4, 28, 0]]], [3, 25, 60]),
        ([[[12, 11, 12], [12, 11, 12]]], [0, 1, 3]),
        ([[[12, 25, 38], [38, 25, 12]]], [0, 1, 2]),  # an outer anchor is near theta = 0
    ],
)
def test_an_inverted_law_gives_the_limits_of_the_whole_law(monkeypatch, tables, scores):
    monkeypatch.setattr(statistic, "_listed", lambda *_: None)
    model = trend_model(tables, scores)
    assert model.method == "exact"
    for level in 0.95, 0.999999:
        expected = direct_limits(tables, scores, level)
        assert model.confidence_interval(confidence_level=level) == pytest.approx(expected, rel=1e-6)


def test_an_inverted_law_that_lacks_values_is_not_used(monkeypatch):
    monkeypatch.setattr(statistic, "_listed", lambda *_: None)
    assert trend_model([[0, 0, 2, 0, 3, 5], [3, 8, 4, 17, 2, 0]], [0, 1, 2, 3, 10, 60]).method == "profile"
