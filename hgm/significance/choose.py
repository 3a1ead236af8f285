"""From an event to its probability: exactly if that is quick, and otherwise by inversion or by weighted draws."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from hgm.errors import TooLargeError, option
from hgm.runtime.arithmetic import default_arithmetic
from hgm.runtime.context import Context
from hgm.runtime.machine import available_bytes
from hgm.significance import monte_carlo
from hgm.significance.exact import tail as exact
from hgm.significance.exact.budget import OverBudget
from hgm.significance.inversion import tail as inversion
from hgm.significance.terms import Event, Tail

METHODS = "auto", "exact", "inversion", "monte-carlo"

# Work is counted in seconds of one core.
_QUICK, _LONG = 0.6, 4.0
_EXACT_BYTES = 1.2e9
_GOAL, _ENOUGH, _ROUGH = 1e-5, 8e-5, 1e-3  # relative errors; draws seldom do better than the last


@dataclass(frozen=True)
class Request:
    """The user's choices. The default generator has a fixed seed, so that a table always gets the same p-value."""

    method: str = "auto"
    rtol: float | None = None
    rng: Generator = field(default_factory=lambda: np.random.default_rng(0))


@default_arithmetic()
def tail_probability(event: Event, request: Request, context: Context) -> Tail:
    if not event.parts:
        return Tail(0.0, math.log(0.5), 0.0, "exact")
    limit = math.inf if context.max_seconds is None else context.max_seconds
    if request.method == "exact":
        return _forced_exact(event, limit, context)
    if request.method == "inversion":
        return _forced_inversion(event, request.rtol, limit, context)
    if request.method == "monte-carlo":
        return monte_carlo.tail(event, request.rtol, request.rng, context)

    if result := _exact(event, min(_QUICK, limit), context):
        return result
    inverted = _inverted(event, request.rtol, min(_LONG, limit), context)
    if inverted and inverted.relative_error <= (request.rtol or _ENOUGH):
        return inverted
    if result := _exact(event, min(_LONG, limit), context):
        return result
    if request.rtol is None:
        if inverted and inverted.relative_error <= _ROUGH:
            return inverted
        drawn = monte_carlo.tail(event, request.rtol, request.rng, context)
        return min(filter(None, [drawn, inverted]), key=lambda result: result.relative_error)
    if request.rtol < _ROUGH:
        with suppress(TooLargeError):
            return _forced_inversion(event, request.rtol, limit, context)
        with suppress(TooLargeError):
            return _forced_exact(event, limit, context)
    return monte_carlo.tail(event, request.rtol, request.rng, context)


def _exact(event: Event, seconds: float, context: Context) -> Tail | None:
    with suppress(OverBudget):
        return exact.tail(event, seconds, min(_EXACT_BYTES, available_bytes() / 2), context)
    return None


def _inverted(event: Event, rtol: float | None, seconds: float, context: Context) -> Tail | None:
    return inversion.tail(event, inversion.Effort(rtol or _GOAL, rtol or _ENOUGH, _QUICK / 2, seconds), context)


def _forced_exact(event: Event, limit: float, context: Context) -> Tail:
    try:
        return exact.tail(event, limit, available_bytes() / 2, context)
    except OverBudget as excess:
        if excess.is_memory:
            raise TooLargeError("the exact p-value would need more memory than is free", _USE_AUTO) from None
        raise _too_slow("the exact p-value", limit) from None


def _forced_inversion(event: Event, rtol: float | None, limit: float, context: Context) -> Tail:
    result = _inverted(event, rtol, limit if rtol else min(_LONG, limit), context)
    if result is None and not rtol and limit > _LONG:
        result = _inverted(event, 0.5, limit, context)
    if result is None:
        raise _too_slow("inversion", limit)
    if rtol and result.relative_error > rtol:
        cause = f"inversion reaches a relative error of {result.relative_error:.1e} here, not {rtol:g}"
        raise TooLargeError(cause, _USE_AUTO)
    return result


_USE_AUTO = option("method", "auto")


def _too_slow(what: str, limit: float) -> TooLargeError:
    if math.isinf(limit):
        return TooLargeError(f"{what} is out of reach for this table", _USE_AUTO)
    cause = f"{what} would take longer than the limit of {limit:g} s"
    return TooLargeError(cause, _USE_AUTO, option("max_seconds", phrase="raise {}"))
