"""Running a chosen walk, again with another pivot if need be."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TypeVar

from gmpy2 import mpz

from hgm.contiguity.readout import Minor
from hgm.contiguity.walk import PivotNotFree
from hgm.engines.walk.choice import Choice
from hgm.engines.walk.job import Job
from hgm.errors import VerificationError
from hgm.runtime.context import Context
from hgm.runtime.startup import record_time_lost

Result = TypeVar("Result")

_ATTEMPTS = 12  # attempt t fails with a chance under 2^-(5 + t)


def with_free_pivot(run: Callable[[int], Result]) -> Result:
    """The result of the first attempt, numbered from 0, whose pivot is free."""
    for attempt in range(_ATTEMPTS):
        with suppress(PivotNotFree):
            return run(attempt)
    raise VerificationError(f"none of {_ATTEMPTS} random pivots worked: a worker or its hardware is faulty")


def multiply(choice: Choice, wanted: list[Minor], context: Context) -> list[mpz]:
    """Z E[det U[minor]] / choice.target.unit, for the route's integer odds."""
    record_time_lost(choice.seconds_lost)
    walk = choice.route.walk(wanted)
    job = Job(walk, walk.unit / choice.target.unit, choice.bits, choice.walk_seconds)
    engine = import_module(f"hgm.engines.walk.{choice.plan.method}")  # only "vector" loads numba
    return list(engine.multiply(job, context))
