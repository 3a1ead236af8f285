"""A closed-form guess at the odds that have a given mean. It starts the iteration and stands in for its Jacobian."""

import numpy as np

from hgm.problem.moments import Array

_LIGHTEST, _HEAVIEST = 1e-3, 1e5  # weights are squeezed into this range, so that the leverages keep eight digits


def approximate_log_odds(mean: Array, support: Array) -> Array:
    """(1 - h) log E + h log(E + 1/2), with h the leverage of the cell; 0 outside the support.

    For large E that is log E + h / 2E, the saddle-point correction to the sample odds. For L tiny cells that
    can only fill together, h = 1 - 1/L, and the odds around their cycle are of the order of E, as they should be.
    """
    mean = np.where(support, mean, 1.0)
    leverages = _leverages(support * (_LIGHTEST + mean / (1 + mean / _HEAVIEST)))
    log_odds: Array = np.log(mean) + leverages * np.log1p(0.5 / mean)
    return log_odds


def _leverages(weights: Array) -> Array:
    """The diagonal of the hat matrix when row and column effects are fitted by weighted least squares."""
    if weights.shape[0] > weights.shape[1]:
        return _leverages(weights.T).T
    shares = weights / np.maximum(weights.sum(axis=0), _LIGHTEST)
    links = weights @ shares.T  # between rows, once the column effects are eliminated
    np.fill_diagonal(links, 0)
    # The ridge fixes the level of each connected set of rows, on which no leverage depends.
    inverse = np.linalg.inv(np.diag(links.sum(axis=1) + _LIGHTEST**2) - links)
    pulls = inverse @ shares
    spreads = np.diag(inverse)[:, None] - 2 * pulls + (shares * pulls).sum(axis=0)
    leverages: Array = np.clip(shares + weights * spreads, 0, 1)
    return leverages
