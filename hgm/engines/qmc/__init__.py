"""Floats to a given tolerance for tables of any shape, by quasi-Monte Carlo. See docs/large.md."""

from hgm.engines.qmc.means import LEAST_ERROR
from hgm.engines.qmc.solve import prepare

__all__ = ["LEAST_ERROR", "prepare"]
