"""The samplers that people write, right and wrong, for trying the cross-check. Each makes many runs at once."""

import numpy as np

import hgm


def corner_table(rows, cols):
    rows, cols = np.cumsum([0, *rows])[:, None], np.cumsum([0, *cols])
    return np.maximum(np.minimum(rows[1:], cols[1:]) - np.maximum(rows[:-1], cols[:-1]), 0)


def swap_chains(start, runs, draws, rng, *, p=None, upper=np.inf, thin=1, fault=None):
    """Diaconis and Sturmfels's chain, of shape (runs, draws, m, n). Without p its law is uniform.

    A move adds 1 to two opposite corners of a random 2x2 block and takes 1 from the others. `fault` may be
    "retry": draw again if a move leaves the bounds; or "ratio": u in place of u + 1 in Metropolis's ratio.
    """
    m, n = np.shape(start)
    blocks = np.array([(i, a, j, b) for i, a, j, b in np.ndindex(m, m, n, n) if i < a and j != b])
    moves = blocks[:, [0, 1, 0, 1]] * n + blocks[:, [2, 3, 3, 2]]  # two cells that rise, and two that fall
    odds, bounds = (np.broadcast_to(x, (m, n)).ravel()[moves] for x in (1.0 if p is None else p, upper))
    ratios = odds[:, :2].prod(axis=1) / odds[:, 2:].prod(axis=1)
    tables, states = np.tile(np.ravel(start), (runs, 1)), np.empty((runs, draws, m * n), np.int16)
    for step in range(draws * thin):
        waiting = np.arange(runs)
        while len(waiting):
            move = rng.integers(len(moves), size=len(waiting))
            cells = tables[waiting[:, None], moves[move]]
            accepted = valid = (cells[:, 2] * cells[:, 3] > 0) & (cells[:, :2] < bounds[move, :2]).all(axis=1)
            if p is not None:
                risen = np.maximum(cells[:, :2] + (fault != "ratio"), 1).prod(axis=1)
                accepted = valid & (rng.random(len(move)) * risen < ratios[move] * cells[:, 2] * cells[:, 3])
            tables[waiting[:, None], moves[move]] = cells + accepted[:, None] * [1, 1, -1, -1]
            waiting = waiting[~valid & (fault == "retry")]
        states[:, step // thin] = tables
    return states.reshape(runs, draws, m, n)


def even_permutation_chains(size, runs, draws, rng):
    """Each step turns three rows round, so no odd permutation is reached, though every cell has the right law."""
    orders, each = np.tile(np.arange(size), (runs, 1)), np.arange(runs)[:, None]
    states = np.empty((runs, draws, size), int)
    for step in range(draws):
        three = rng.random((runs, size)).argsort(axis=1)[:, :3]
        orders[each, three] = orders[each, np.roll(three, 1, axis=1)]
        states[:, step] = orders
    return np.eye(size, dtype=np.int8)[states]


def sequential(rows, cols, size, rng, *, upper=np.inf, fault=None):
    """Tables whose cells are in turn uniform on their ranges, with log weights for the uniform law.

    A dead end has weight 0. `fault` may be "width": a range's ends are subtracted without adding 1; or "top": the
    top of a range of more than three values is never drawn.
    """
    m, n = len(rows), len(cols)
    tables, log_weights = np.zeros((size, m, n), int), np.zeros(size)
    row_left, col_left, upper = np.tile(rows, (size, 1)), np.tile(cols, (size, 1)), np.broadcast_to(upper, (m, n))
    for j, i in np.ndindex(n, m):
        room = np.minimum(row_left[:, i + 1 :], upper[i + 1 :, j]).sum(axis=1)
        low = np.maximum(np.maximum(col_left[:, j] - room, row_left[:, i] - upper[i, j + 1 :].sum()), 0).astype(int)
        high = np.minimum(np.minimum(row_left[:, i], col_left[:, j]), upper[i, j]).astype(int)
        log_weights[low > high] = -np.inf
        values = np.maximum(high - low + 1, 1)
        values -= (fault == "top") & (values > 3)
        tables[:, i, j] = cell = low + rng.integers(values)
        log_weights += np.log(np.maximum(values - (fault == "width"), 1))
        row_left[:, i] -= cell
        col_left[:, j] -= cell
    return tables, log_weights


def reweighted(rows, cols, size, rng, p=None):
    """Exact draws under independence, with log weights for the odds p, or else for the uniform law."""
    independence = hgm.TableDistribution(rows, cols, exact=False)
    tables = independence.rvs(size, rng)
    return tables, -independence.logpmf(tables) if p is None else (tables * np.log(p)).sum(axis=(1, 2))


def independence_chains(tables, log_weights, rng):
    """Metropolis chains whose proposals are importance samples, of shape (runs, draws, ...). They stick when heavy."""
    held, each = np.zeros(log_weights.shape, int), np.arange(len(log_weights))
    for step in range(1, held.shape[1]):
        gain = log_weights[:, step] - log_weights[each, held[:, step - 1]]
        held[:, step] = np.where(gain + rng.standard_exponential(len(each)) > 0, step, held[:, step - 1])
    return tables[each[:, None], held]
