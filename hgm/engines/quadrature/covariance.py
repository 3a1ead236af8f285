"""Covariances: of the follower cells from the sums, and of the whole table from its smallest cells.

A column's leader and its other cells add up to a constant, as do the cells that cross any cut of the rows. Leaders,
and the largest cells that span the rows, are therefore sums of the remaining free cells. Each free cell is the
smallest on its cycle, so its variance is of the order of its mean, and nothing cancels in those sums. A cell of 1e12
with a variance of 1e-30 gets every digit.
"""

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.engines.quadrature.quadrature import Integral
from hgm.problem.tree import heaviest_tree


def covariance(integral: Integral, mean: Array, lowered: dict[int, Array]) -> Array:
    """`lowered[x]` holds the followers' means once the tiny follower x has lost a count."""
    cov = _follower_covariance(integral, mean[integral.integrand.followers], lowered)
    return _complete(cov, mean, integral.integrand.leaders, integral.integrand.followers)


def _follower_covariance(integral: Integral, mean: Array, lowered: dict[int, Array]) -> Array:
    """E[U_x U_y] - [x = y] E[U_x] is s_x s_y E[(1 + g_x)(1 + g_y)], times 1 - 1/J within a column."""
    integrand, sums = integral.integrand, integral.sums
    g = integral.g[integrand.followers]
    cols = integrand.followers[1]
    counts = integrand.counts[integrand.followers]
    second = sums.second / sums.mass
    shared = (cols[:, None] == cols) / integrand.col_sums[cols]
    cov: Array = (second * (1 - shared) - np.outer(g, g) - shared * (1 + g + g[:, None])) * counts * counts[:, None]
    # It is also E[U_x] lowered[x][y], which is accurate when x is the smaller cell.
    for cell, others in lowered.items():
        larger = mean >= mean[cell]
        cov[cell, larger] = cov[larger, cell] = mean[cell] * (others - mean)[larger]
    cov[np.diag_indices(len(mean))] += mean
    return cov


def _complete(cov: Array, mean: Array, leaders: Array, followers: tuple[Array, ...]) -> Array:
    """`cov` has a row and a column for each follower cell. Only those of the free cells are used."""
    (m, n), (rows, cols) = mean.shape, followers
    sizes, heads = mean[followers], leaders[cols]
    heaviest = np.full((m, m), -1.0)
    np.maximum.at(heaviest, (rows, heads), sizes)
    tree = heaviest_tree(np.maximum(heaviest, heaviest.T))
    crossing = tree.below[:, rows] - tree.below[:, heads]
    only_crosses = (crossing != 0) & (np.abs(crossing).sum(axis=0) == 1)
    links = np.where(only_crosses, sizes, -1).argmax(axis=1)
    from_free = -crossing * crossing[np.arange(m - 1), links][:, None]
    linked_cols = np.unique(cols[links])
    in_column = cols == linked_cols[:, None]
    leaders_from_free = -(in_column + in_column[:, links] @ from_free)
    from_free[:, links] = leaders_from_free[:, links] = 0

    def whole_table(values: Array) -> Array:
        table = np.zeros((m, n, values.shape[1]))
        table[followers] = values
        table[leaders, np.arange(n)] = -table.sum(axis=0)
        table[rows[links], cols[links]] = from_free @ values
        table[leaders[linked_cols], linked_cols] = leaders_from_free @ values
        return table.reshape(m * n, -1)

    whole = whole_table(whole_table(cov).T)
    symmetric: Array = (whole + whole.T) / 2
    return symmetric.reshape(m, n, m, n)
