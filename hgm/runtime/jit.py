"""Compilation with numba. Importing this module loads numba, so import kernel modules only when they run."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba
from numba.extending import register_jitable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile on first call, release the GIL, and keep the machine code on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable folder: compile in each process
        compiled.enable_caching()
    return cast(Callable[Arguments, Result], compiled)


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A part of a kernel that allocates nothing, so that calling it costs no reference counting."""
    register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function)
    return function
