"""Worker processes, for code that holds the GIL."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from hgm.runtime.context import Context

START_SECONDS, PROCESS_BYTES = 0.5, 8e7  # to start Python and import numpy and python-flint


def process_count(context: Context) -> int:
    """A daemon, such as a worker of multiprocessing.Pool or Dask, may not start processes."""
    from multiprocessing import current_process

    return 1 if current_process().daemon else context.cores


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    """Unlike those of multiprocessing, loky's workers do not run the user's script again, and can be killed."""
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _end_with(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end this worker if the parent is killed."""
    import psutil

    def watch() -> None:
        psutil.wait_procs([psutil.Process(parent)])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
