"""What an engine is asked for."""

import math
from dataclasses import dataclass

from hgm.arithmetic.product import Product
from hgm.contiguity.walk import Walk


@dataclass(frozen=True)
class Job:
    """Find scale * readout * prod J[cols] for each wanted minor: an integer, at most 2^bits in size."""

    walk: Walk
    scale: Product
    bits: int
    seconds: float  # estimated, on one core; it sizes the tasks

    @property
    def multipliers(self) -> list[int]:
        return [math.prod(self.walk.col_sums[j] for j in cols) for _, cols in self.walk.wanted]
