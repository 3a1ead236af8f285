"""Tasks on threads, for code that releases the GIL, or on the user's executor."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def map_on_threads(
    function: Callable[[Task], Result], tasks: Sequence[Task], cores: int, on_exit: Callable[[], object] | None = None
) -> Generator[Result, None, None]:
    """Yield the results in order. No pool outlives the call, which keeps a later fork safe.

    Ctrl-C waits for the running tasks. Keep each under half a second, or let `on_exit` tell them to stop.
    """
    if min(cores, len(tasks)) <= 1 and on_exit is None:
        yield from map(function, tasks)
        return
    with ThreadPoolExecutor(cores) as pool:
        try:
            yield from pool.map(function, tasks)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            if on_exit:
                on_exit()


def map_on_executor(
    function: Callable[[Task], Result], tasks: Sequence[Task], executor: Executor
) -> Generator[Result, None, None]:
    """Yield the results in order, and cancel what is left on an error or Ctrl-C."""
    futures = [executor.submit(function, task) for task in tasks]
    try:
        for future in futures:
            yield future.result()
    finally:
        for future in futures:
            future.cancel()
