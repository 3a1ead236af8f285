"""Shelter from the caller's settings of gmpy2 and numpy."""

from collections.abc import Iterator
from contextlib import contextmanager

import gmpy2
import numpy as np


@contextmanager
def default_arithmetic() -> Iterator[None]:
    """Round to nearest, trap nothing, and let underflow pass. It also serves as a decorator."""
    with gmpy2.context(), np.errstate(under="ignore"):
        yield
