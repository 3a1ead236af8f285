"""Tasks on threads, for code that releases the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def map_on_threads(function: Callable[[Task], Result], tasks: Sequence[Task], cores: int) -> Iterator[Result]:
    """Yield the results in order. Ctrl-C waits for the running tasks only, so keep each under half a second.

    No pool outlives the call, which keeps a later fork safe.
    """
    if min(cores, len(tasks)) <= 1:
        yield from map(function, tasks)
        return
    pool = ThreadPoolExecutor(cores)
    try:
        yield from pool.map(function, tasks)
    finally:
        pool.shutdown(cancel_futures=True)
