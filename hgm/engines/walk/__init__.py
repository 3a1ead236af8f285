"""Exact moments of a core: plan a walk, multiply it out by one of three methods, and read the result."""

from hgm.engines.walk.choice import METHODS
from hgm.engines.walk.solve import prepare

__all__ = ["METHODS", "prepare"]
