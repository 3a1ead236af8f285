"""The time that GMP takes on long integers."""

import math

from hgm.runtime.limits import capped


def product_seconds(bits: float) -> float:
    """One product of two integers of this length: Toom-Cook, then FFT."""
    limbs = capped(bits) / 64 + 1
    return 2e-8 + min(1.7e-9 * math.pow(limbs, 1.55), 1.4e-8 * limbs * math.log2(limbs + 1))


def gcd_seconds(bits: float) -> float:
    return 1e-6 + product_seconds(bits) * (2 + 1.1 * math.log2(bits / 64 + 1))
