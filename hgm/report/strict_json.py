"""Results as JSON that any parser accepts, and that loses nothing."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hgm.report.numbers import format_whole


def as_json(result: Mapping[str, Any]) -> str:
    """Exact numbers (mpq and mpz), infinities, NaN and floats past the range of a double become strings.

    >>> from gmpy2 import mpq
    >>> as_json({"z": mpq(1, 3), "size": 2, "p": np.array([0.5, np.inf])})
    '{"z": "1/3", "size": 2, "p": [0.5, "inf"]}'
    """
    return json.dumps(_plain(result), allow_nan=False, default=format_whole)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biu" else _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
