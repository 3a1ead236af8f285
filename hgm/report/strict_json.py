"""Results as data that any JSON parser accepts, and that loses nothing."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hgm.report.numbers import format_whole


def as_plain(result: Mapping[str, Any]) -> dict[str, Any]:
    """Exact numbers (mpq and mpz), infinities, NaN and floats past the range of a double become strings.

    >>> from gmpy2 import mpq
    >>> as_plain({"z": mpq(1, 3), "size": 2, "p": np.array([0.5, np.inf])})
    {'z': '1/3', 'size': 2, 'p': [0.5, 'inf']}
    """
    return {key: _plain(value) for key, value in result.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biu" else _plain(value.tolist())
    if isinstance(value, Mapping):
        return as_plain(value)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else format_whole(value)
