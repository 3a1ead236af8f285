"""The arguments that random draws and statistics share, validated."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.random import Generator

from hgm.errors import InputError


def read_rng(rng: Any) -> Generator:
    """Whatever `numpy.random.default_rng` takes, as in scipy. None is fresh entropy, never the global state."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be None, a non-negative integer or a numpy Generator, not {rng!r:.40}") from None


def read_size(size: Any) -> tuple[int, ...]:
    """The leading axes of an array of draws. None gives none: a single table."""
    if size is None:
        return ()
    axes = tuple(size) if isinstance(size, tuple | list) or np.ndim(size) == 1 else (size,)
    if any(isinstance(axis, bool) or not isinstance(axis, Integral) or int(axis) < 0 for axis in axes):
        raise InputError(f"size must be None, a non-negative integer or a tuple of them, not {size!r:.40}")
    return tuple(map(int, axes))


def read_probability(value: Any, name: str) -> float:
    """A number strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name} must be a number between 0 and 1, not {value!r:.40}")
    return float(value)
