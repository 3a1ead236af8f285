"""The user's choices about how work runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING

from hgm.errors import InputError
from hgm.runtime.arguments import positive_integer, shown
from hgm.runtime.machine import available_cores

if TYPE_CHECKING:
    from concurrent.futures import Executor

DEFAULT_MAX_SECONDS = 600.0
_SINGLE_CALL = ContextVar("single_call", default=False)


@contextmanager
def single_call() -> Iterator[None]:
    """Within this, the process exists for one call, which must therefore pay for all that it loads."""
    token = _SINGLE_CALL.set(True)
    try:
        yield
    finally:
        _SINGLE_CALL.reset(token)


@dataclass(frozen=True)
class Context:
    method: str = "auto"
    workers: int | None = None
    executor: "Executor | None" = None
    progress: bool = False
    max_seconds: float | None = DEFAULT_MAX_SECONDS
    single_call: bool = field(default_factory=_SINGLE_CALL.get)  # it only chooses between routes with equal results

    def __post_init__(self) -> None:
        if self.workers is not None:
            positive_integer(self.workers, "workers")
        if self.max_seconds is not None and not (isinstance(self.max_seconds, Real) and self.max_seconds > 0):
            raise InputError(f"max_seconds must be a positive number or None, not {shown(self.max_seconds)}")
        if hasattr(self.executor, "get_executor"):  # a Dask Client, whose own `submit` gives another kind of future
            from hgm.runtime.cluster import executor_of

            object.__setattr__(self, "executor", executor_of(self.executor))
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError(f"executor must be a concurrent.futures.Executor, not {type(self.executor).__name__}")

    @property
    def cores(self) -> int:
        available = available_cores()
        return min(int(self.workers or available), available)
