"""Work is planned before it runs, and refused if it is too large.

GMP and FLINT abort the process when memory runs out, so every entry point estimates first.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from hgm.errors import Remedy, TooLargeError, option
from hgm.report.strict_json import as_plain
from hgm.runtime.limits import describe_bytes, describe_seconds
from hgm.runtime.machine import available_bytes

Result = TypeVar("Result", covariant=True)

_ALWAYS_AVAILABLE = 32 * 2**20  # bytes; below this, asking the system costs more than the work


@dataclass(frozen=True)
class Cost:
    """Estimated wall time and peak memory."""

    seconds: float
    bytes: float

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.bytes + other.bytes)

    def fits(self, max_seconds: float | None) -> bool:
        in_time = max_seconds is None or self.seconds <= max_seconds
        return in_time and (self.bytes <= _ALWAYS_AVAILABLE or self.bytes <= available_bytes())

    def require(self, max_seconds: float | None, what: str, *remedies: str | Remedy) -> None:
        """Raise TooLargeError, as "<what> would take ...", unless the work fits."""
        if max_seconds is not None and self.seconds > max_seconds:
            time, limit = describe_seconds(self.seconds), float(max_seconds)
            cause = f"{what} would take about {time}, past the limit of {limit:g} s"
            raise TooLargeError(cause, *remedies, option("max_seconds", phrase="raise {}"))
        if not self.fits(None):
            need, room = describe_bytes(self.bytes), describe_bytes(available_bytes())
            raise TooLargeError(f"{what} would need about {need} of memory, with {room} available", *remedies)


@dataclass(frozen=True, repr=False)
class Plan(Cost, Generic[Result]):
    """Work that is ready to `run`, with its `method` and its estimated `seconds` and `bytes`.

    `work` is the time on one core. Methods are compared by it, so that the choice does not depend on the machine.
    """

    method: str
    work: float
    run: Callable[[], Result] = field(compare=False)
    detail: str = ""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "run": None}  # pickle refuses a closure, so a stored plan only describes the work

    def __repr__(self) -> str:
        cost = f"about {describe_seconds(self.seconds)} and {describe_bytes(self.bytes)}"
        return f"{self.method}: {cost}" + (f" ({self.detail})" if self.detail else "")

    def to_dict(self) -> dict[str, Any]:
        """What `--plan --json` prints."""
        return as_plain({"method": self.method, "seconds": self.seconds, "bytes": self.bytes, "detail": self.detail})


def cheapest(plans: Iterable[Plan[Result]], max_seconds: float | None) -> Plan[Result]:
    """The plan of least work. If memory is too short for it, the next that is within both limits, if there is one."""
    best, *others = sorted(plans, key=lambda plan: plan.work)
    return best if best.fits(None) else next((plan for plan in others if plan.fits(max_seconds)), best)
