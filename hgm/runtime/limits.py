"""Estimates of time and memory: kept within a double, and written out in words."""

import math

_UNREACHABLE = 1e100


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
