"""Worker processes, for code that holds the GIL."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import Any

from hgm.runtime.context import Context

START_SECONDS, PROCESS_BYTES = 0.5, 8e7  # to start Python and import numpy and python-flint
_WATCH_SECONDS = 0.2
_QUIET = "ignore:resource_tracker"  # if Ctrl-C kills the parent, the tracker cleans up, and would warn that it did


def process_count(context: Context) -> int:
    """A daemon, such as a worker of multiprocessing.Pool or Dask, may not start processes."""
    from multiprocessing import current_process

    return 1 if current_process().daemon else context.cores


class ProcessPool(Executor):
    """Workers that are killed when the pool shuts down. Unlike multiprocessing, loky does not rerun the script."""

    def __init__(self, count: int) -> None:
        from loky import ProcessPoolExecutor

        if _QUIET not in sys.warnoptions:  # these options reach only the processes that Python starts
            sys.warnoptions.append(_QUIET)
        self._pool = ProcessPoolExecutor(count, initializer=_end_with, initargs=(os.getpid(),))

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = self._pool.submit(function, *arguments, **options)
        future.cancel = lambda: False  # type: ignore[method-assign]  # loky cannot shut down with one cancelled
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shutdown(wait, kill_workers=True)


def _end_with(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end this worker if the parent is killed."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
