"""Random work in chunks, each with its own generator, so that a seed's result does not depend on the workers."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hgm.runtime.context import Context
from hgm.runtime.progress import progress_bar
from hgm.runtime.threads import map_on_threads

Result = TypeVar("Result")
Tables = NDArray[np.int64]


def map_chunks(
    work: Callable[[range, Generator], Result], total: int, chunk: int, rng: Generator, context: Context, label: str
) -> Iterator[Result]:
    """Yield `work(indices, generator)` for each run of `chunk` indices below `total`, in order, on threads.

    `chunk` must depend on the problem alone, and should take under half a second. `rng` advances by a fixed amount.
    """
    entropy = rng.integers(2**63, size=3).tolist()
    starts = range(0, total, chunk)

    def run(start: int) -> Result:
        child = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(start // chunk,)))
        return work(range(start, min(start + chunk, total)), child)

    with progress_bar(context.progress, total, label) as advance:
        for start, result in zip(starts, map_on_threads(run, starts, context.cores)):
            advance(min(chunk, total - start))
            yield result
