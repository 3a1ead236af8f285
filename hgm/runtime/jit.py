"""Compilation with numba. Importing this module loads numba, so import kernel modules only when they run."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_HELPERS: set[Callable[..., Any]] = set()


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile on first call, release the GIL, and keep the machine code on disk."""
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable folder: compile in each process
        compiled._cache = _Cache(function)
    return cast(Callable[Arguments, Result], compiled)


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A part of a kernel that allocates nothing, so that calling it costs no reference counting."""
    register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function)
    return function


def register_helpers(function: Callable[..., Any]) -> None:
    """Let compiled code call the plain functions of hgm that this one names, and those that they name."""
    if numba.config.DISABLE_JIT:
        return
    for helper in map(function.__globals__.get, function.__code__.co_names):
        if inspect.isfunction(helper) and helper.__module__.startswith("hgm.") and helper not in _HELPERS:
            _HELPERS.add(helper)
            register_helpers(helper)
            allocates = "np" in helper.__code__.co_names
            register_jitable(error_model="numpy")(helper) if allocates else inlined(helper)


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own cache raises if it is damaged or the disk is full, and watches only the kernel's own file."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)

    def _index_key(self, *arguments: Any) -> Any:
        """Add the sources of the modules of hgm whose functions and classes the kernel's module imports."""
        modules = map(inspect.getmodule, self._py_func.__globals__.values())
        files = {inspect.getfile(module) for module in modules if module and module.__name__.startswith("hgm.")}
        sources = b"".join(Path(file).read_bytes() for file in sorted(files))
        return *super()._index_key(*arguments), hashlib.sha256(sources).hexdigest()
