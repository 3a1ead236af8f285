"""Nearly uniform tables with given margins."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from hgm.runtime.arguments import positive_integer, read_rng, read_size
from hgm.runtime.context import DEFAULT_MAX_SECONDS, Context
from hgm.runtime.limits import capped
from hgm.runtime.plan import Cost
from hgm.runtime.progress import Advance, progress_bar
from hgm.sampling import heat_bath
from hgm.sampling.streams import Tables, map_chunks
from hgm.tables.arguments import read_margins

_LARGEST_CHUNK = 1024  # tables; small enough that a few thousand use several cores


def uniform_tables(
    row_sums: Any,
    col_sums: Any,
    size: int | tuple[int, ...] | None = None,
    rng: Any = None,
    *,
    steps: int | None = None,
    workers: int | None = None,
    progress: bool = False,
    max_seconds: float | None = DEFAULT_MAX_SECONDS,
) -> Tables:
    """Draw tables with these margins, each about as likely as any other.

    Every table ends its own run of a Markov chain, so the draws are independent, and uniform as far as the chain has
    mixed. For exact draws from the hypergeometric distribution, use `TableDistribution.rvs`.

    Parameters
    ----------
    row_sums, col_sums : sequences of non-negative integers
        The margins, with equal totals below 2^63.
    size : int or tuple of ints, optional
        How many tables. None gives a single table.
    rng : None, int or numpy.random.Generator
        The same seed gives the same tables, whatever the number of workers.
    steps : int, optional
        The length of each run, in sweeps of (m - 1)(n - 1) moves. The default is 12 + 2 log2(m n).
    workers : int, optional
        Cores to use; by default all that the process may use.
    progress : bool
        Show a progress bar if the work lasts.
    max_seconds : float or None
        Refuse work estimated to take longer; None lifts the limit.

    Returns
    -------
    numpy.ndarray
        Integers, of shape (*size, m, n).

    Examples
    --------
    >>> import hgm
    >>> tables = hgm.uniform_tables([4, 5], [2, 4, 3], size=100, rng=0)
    >>> tables.shape, tables[0].sum(axis=1).tolist()
    ((100, 2, 3), [4, 5])
    """
    margins = read_margins(row_sums, col_sums)
    axes, generator = read_size(size), read_rng(rng)
    context = Context(workers=workers, progress=progress, max_seconds=max_seconds)
    heat_bath.require_machine_integers(margins[0])
    shape = len(margins[0]), len(margins[1])
    used = [np.flatnonzero(margin) for margin in margins]
    flipped = len(used[0]) > len(used[1])
    rows, cols = (tuple(filter(None, margin)) for margin in (margins[::-1] if flipped else margins))
    m, n = len(rows), len(cols)
    sweeps = heat_bath.default_sweeps(m, n) if steps is None else positive_integer(steps, "steps")

    chunk = min(heat_bath.tables_per_call(m or 1, n or 1, sweeps), _LARGEST_CHUNK)
    number = math.prod(axes)
    visits = capped(number) * capped(sweeps) * m * n
    cores = max(1, min(context.cores, number // chunk))
    memory = 8.0 * (capped(number) * math.prod(shape) + cores * (chunk + 3) * m * n)
    cost = Cost(heat_bath.chain_seconds(visits, cores, context), memory)
    cost.require(max_seconds, "drawing these tables", "ask for fewer at a time")
    chain = heat_bath.HeatBath(rows, cols, heat_bath.choose_sweeper(visits, context))
    tables = np.zeros((number, *shape), np.int64)

    def fill(part: range, child: Generator, advance: Advance) -> None:
        drawn = np.empty((len(part), m, n), np.int64)
        chain.independent(drawn, sweeps, child, advance)
        tables[part.start : part.stop, used[0][:, None], used[1]] = drawn.swapaxes(1, 2) if flipped else drawn

    if m:
        with progress_bar(progress, number, "Drawing tables") as advance:
            list(map_chunks(fill, number, chunk, generator, context.cores, advance))
    return tables.reshape(*axes, *shape)
