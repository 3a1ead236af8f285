"""The price of loading numba, for cost models that choose between compiled and plain code."""

import sys

_LOAD_SECONDS = 0.45  # import numba and read one cached kernel
_NEVER_WORTH_IT_SECONDS = 0.008
_EXPECTED_REPEATS = 10  # a process that has lost time once is likely to lose it again

_seconds_lost = 0.0


def numba_startup_seconds() -> float:
    """What to add to the cost of a compiled route. It falls as the process loses time by doing without."""
    if "hgm.runtime.jit" in sys.modules:
        return 0.0
    return max(_NEVER_WORTH_IT_SECONDS, _LOAD_SECONDS - _EXPECTED_REPEATS * _seconds_lost)


def record_time_lost(seconds: float) -> None:
    """Note that a plain route ran, where a loaded kernel would have been faster by `seconds`."""
    global _seconds_lost
    if seconds > _NEVER_WORTH_IT_SECONDS:
        _seconds_lost += seconds
