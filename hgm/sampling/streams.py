"""Random work in chunks, each with its own generator, so that a seed's result does not depend on the workers."""

import math
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hgm.errors import InputError
from hgm.runtime.progress import progress_bar
from hgm.runtime.settings import Settings
from hgm.runtime.threads import map_on_threads

Result = TypeVar("Result")
Tables = NDArray[np.int64]


def read_rng(rng: Any) -> Generator:
    """Whatever `numpy.random.default_rng` takes, as in scipy. None is fresh entropy, never the global state."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be None, a non-negative integer or a numpy Generator, not {rng!r:.40}") from None


def read_size(size: Any) -> tuple[int, ...]:
    """The leading axes of an array of draws. None gives none: a single table."""
    if size is None:
        return ()
    axes = tuple(size) if isinstance(size, tuple | list) else (size,)
    if any(isinstance(axis, bool) or not isinstance(axis, Integral) or int(axis) < 0 for axis in axes):
        raise InputError(f"size must be None, a non-negative integer or a tuple of them, not {size!r:.40}")
    return tuple(map(int, axes))


def map_chunks(
    work: Callable[[range, Generator], Result], total: int, chunk: int, rng: Generator, settings: Settings, label: str
) -> Iterator[Result]:
    """Yield `work(indices, generator)` for each run of `chunk` indices below `total`, in order, on threads.

    `chunk` must depend on the problem alone, and should take under half a second. `rng` advances by a fixed amount.
    """
    entropy = rng.integers(2**63, size=3).tolist()
    starts = range(0, total, chunk)

    def run(start: int) -> Result:
        child = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(start // chunk,)))
        return work(range(start, min(start + chunk, total)), child)

    with progress_bar(settings.progress, total, label) as advance:
        for start, result in zip(starts, map_on_threads(run, starts, settings.cores)):
            advance(min(chunk, total - start))
            yield result


def fill_tables(
    fill: Callable[[Tables, Generator], object],
    size: tuple[int, ...],
    shape: tuple[int, int],
    chunk: int,
    rng: Generator,
    settings: Settings,
) -> Tables:
    """An array of shape (*size, *shape). Each `fill(tables, generator)` writes to at most `chunk` tables of zeros."""
    tables = np.zeros((math.prod(size), *shape), dtype=np.int64)

    def work(indices: range, child: Generator) -> None:
        fill(tables[indices.start : indices.stop], child)

    for _ in map_chunks(work, len(tables), chunk, rng, settings, "Drawing tables"):
        pass
    return tables.reshape(*size, *shape)
