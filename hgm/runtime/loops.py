"""Loops written once, that run as plain Python on small problems and compiled on large ones."""

from hgm.runtime.compiled import Loop, compiled
from hgm.runtime.startup import numba_startup_seconds, record_time_lost

__all__ = ["Loop", "compiled"]


def quicker_seconds(plain_seconds: float, compiled_seconds: float) -> float:
    return min(plain_seconds, compiled_seconds + numba_startup_seconds())


def plain_is_quicker(plain_seconds: float, compiled_seconds: float) -> bool:
    return plain_seconds <= compiled_seconds + numba_startup_seconds()


def choose_loop(loop: Loop, plain_seconds: float, compiled_seconds: float) -> Loop:
    """The version to run now, counting the time that numba takes to load."""
    if not plain_is_quicker(plain_seconds, compiled_seconds):
        return compiled(loop)
    record_time_lost(plain_seconds - compiled_seconds)
    return loop
