"""Shelter from the settings of gmpy2, numpy and BLAS."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import gmpy2
import numpy as np

_blas_lock = threading.Lock()
_blas_limits: list[Any] = []  # an entry for each running caller; the first holds the setting to restore


@contextmanager
def default_arithmetic() -> Iterator[None]:
    """Round to nearest, trap nothing, and let underflow pass. It also serves as a decorator."""
    with gmpy2.context(), np.errstate(under="ignore"):
        yield


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads change the last bits of a sum, and on a busy machine they slow small products down tenfold.

    The setting belongs to the whole process. Of callers that overlap, the first changes it and the last restores it.
    """
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1))
        _let_any_thread_set_blas()
    try:
        yield
    finally:
        with _blas_lock:
            _leave_blas()


def _leave_blas() -> None:
    if limit := _blas_limits.pop():
        limit.restore_original_limits()
        _let_any_thread_set_blas()


def _let_any_thread_set_blas() -> None:
    """Otherwise threadpoolctl heeds only the thread that last changed the setting."""
    from threadpoolctl import OpenBLASController

    OpenBLASController.clear_controlling_thread()


def _reset_after_fork() -> None:
    """The callers on other threads do not exist in the child."""
    while _blas_limits:
        _leave_blas()
    _blas_lock.release()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_blas_lock.acquire, after_in_parent=_blas_lock.release, after_in_child=_reset_after_fork)
