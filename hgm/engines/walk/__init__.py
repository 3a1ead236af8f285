"""Exact moments of a core: plan a walk, multiply it out by one of three methods, and read the result."""

from hgm.engines.walk.choice import METHODS as _COSTS
from hgm.engines.walk.solve import prepare

METHODS = tuple(_COSTS)

__all__ = ["METHODS", "prepare"]
