"""The options that many functions share, validated."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from hgm.errors import InputError

if TYPE_CHECKING:  # `hgm --help` loads this module, and should not wait for numpy
    from numpy.random import Generator


def read_rng(rng: Any) -> "Generator":
    """Whatever `numpy.random.default_rng` takes, as in scipy. None is fresh entropy, never the global state."""
    from numpy.random import default_rng

    try:
        return default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be None, a non-negative integer or a numpy Generator, not {shown(rng)}") from None


def read_size(size: Any) -> tuple[int, ...]:
    """The leading axes of an array of draws. None gives none: a single table."""
    if size is None:
        return ()
    axes = tuple(size) if isinstance(size, tuple | list | range) or getattr(size, "ndim", 0) == 1 else (size,)
    if any(isinstance(axis, bool) or not isinstance(axis, Integral) or int(axis) < 0 for axis in axes):
        raise InputError(f"size must be None, a non-negative integer or a tuple of them, not {shown(size)}")
    return tuple(map(int, axes))


def read_probability(value: Any, name: str) -> float:
    """A number strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must be a number between 0 and 1, not {shown(value)}")
    return float(value)


def positive_integer(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a positive integer, not {shown(value)}")
    return int(value)


def require_one_of(choices: Collection[str], value: object, name: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {shown(value)}")


def shown(value: object) -> str:
    """The start of a bad argument, for a message."""
    try:
        return f"{value!r:.40}"
    except ValueError:  # Python refuses to print an integer past 4,300 digits
        return "a number of thousands of digits"
