"""Estimates of work, and the refusal of work that is too large.

GMP and FLINT abort the process when memory runs out, so every entry point estimates first.
"""

import math
from dataclasses import dataclass

from hgm.errors import TooLargeError
from hgm.runtime.machine import available_bytes

_ALWAYS_AVAILABLE = 32 * 2**20  # below this, asking the system costs more than the work
_UNREACHABLE = 1e100


@dataclass(frozen=True, repr=False)
class Plan:
    """What would run, with its estimated wall time and peak memory."""

    method: str
    seconds: float
    bytes: float
    detail: str = ""

    def __repr__(self) -> str:
        cost = f"about {describe_seconds(self.seconds)} and {describe_bytes(self.bytes)}"
        return f"{self.method}: {cost}" + (f" ({self.detail})" if self.detail else "")

    def fits(self, max_seconds: float | None) -> bool:
        return self._excess(max_seconds) is None

    def require(self, max_seconds: float | None, what: str, instead: str) -> None:
        """Raise TooLargeError, as "<what> would take ...; <instead>", unless the plan fits."""
        if excess := self._excess(max_seconds):
            raise TooLargeError(f"{what} would {excess}; {instead}")

    def _excess(self, max_seconds: float | None) -> str | None:
        if max_seconds is not None and self.seconds > max_seconds:
            return f"take about {describe_seconds(self.seconds)}, past max_seconds = {float(max_seconds):g}"
        if self.bytes > _ALWAYS_AVAILABLE and self.bytes > (available := available_bytes()):
            return f"need about {describe_bytes(self.bytes)} of memory, with {describe_bytes(available)} available"
        return None


def capped(number: float) -> float:
    """The number, stopping at a size that no machine reaches but that a cost model can still multiply."""
    return float(min(number, _UNREACHABLE))


def capped_exp(logarithm: float) -> float:
    return math.exp(min(logarithm, math.log(_UNREACHABLE)))


def describe_seconds(seconds: float) -> str:
    units = [("years", 3.156e7), ("days", 86400.0), ("hours", 3600.0), ("minutes", 60.0), ("s", 1.0), ("ms", 1e-3)]
    return _describe(seconds, units)


def describe_bytes(size: float) -> str:
    return _describe(size, [("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)])


def _describe(amount: float, units: list[tuple[str, float]]) -> str:
    name, unit = next((pair for pair in units if amount >= 2 * pair[1]), units[-1])
    return f"{float(f'{amount / unit:.2g}'):g} {name}" if math.isfinite(amount) else f"1e+300 {name} or more"
