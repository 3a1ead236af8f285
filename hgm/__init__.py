"""Two-way contingency tables with fixed margins: exact constants, means, odds ratios, counts and draws."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hgm.errors import HGMError, InputError, TooLargeError, VerificationError

if TYPE_CHECKING:
    from hgm import symbolic as symbolic
    from hgm.checking.check import crosscheck as crosscheck
    from hgm.checking.result import Comparison as Comparison
    from hgm.checking.result import CrossCheck as CrossCheck
    from hgm.counting.estimate import estimate_count as estimate_count
    from hgm.counting.exact import count_tables as count_tables
    from hgm.counting.exact import plan_count as plan_count
    from hgm.counting.result import CountEstimate as CountEstimate
    from hgm.distribution import TableDistribution as TableDistribution
    from hgm.files.datasets import load_table as load_table
    from hgm.files.datasets import table_names as table_names
    from hgm.files.reader import read_table as read_table
    from hgm.files.table import Table as Table
    from hgm.models import Fit as Fit
    from hgm.models import fit as fit
    from hgm.sampling.uniform import uniform_tables as uniform_tables

# Names load on first use, so that `hgm --help` does not wait for numpy.
_HOMES = {
    "Comparison": "hgm.checking.result",
    "CrossCheck": "hgm.checking.result",
    "crosscheck": "hgm.checking.check",
    "CountEstimate": "hgm.counting.result",
    "count_tables": "hgm.counting.exact",
    "estimate_count": "hgm.counting.estimate",
    "plan_count": "hgm.counting.exact",
    "uniform_tables": "hgm.sampling.uniform",
    "Table": "hgm.files.table",
    "load_table": "hgm.files.datasets",
    "read_table": "hgm.files.reader",
    "table_names": "hgm.files.datasets",
    "TableDistribution": "hgm.distribution",
    "Fit": "hgm.models",
    "fit": "hgm.models",
}
__all__ = ["HGMError", "InputError", "TooLargeError", "VerificationError", "symbolic"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "symbolic":
        return import_module("hgm.symbolic")
    if name not in _HOMES:
        raise AttributeError(f"module 'hgm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
