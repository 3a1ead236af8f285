"""Shelter from the settings of gmpy2, numpy and BLAS."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import gmpy2
import numpy as np

_BLAS_LOCK = threading.Lock()


@contextmanager
def default_arithmetic() -> Iterator[None]:
    """Round to nearest, trap nothing, and let underflow pass. It also serves as a decorator."""
    with gmpy2.context(), np.errstate(under="ignore"):
        yield


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads spin while they wait, so on a busy machine they slow small products down tenfold.

    The setting belongs to the whole process. Of callers that overlap, only the first changes it and restores it.
    """
    with ExitStack() as stack:
        if _BLAS_LOCK.acquire(blocking=False):
            stack.callback(_BLAS_LOCK.release)
            stack.enter_context(_blas().limit(limits=1))
        yield


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
