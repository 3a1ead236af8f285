"""The names of rows and columns."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Labels:
    rows: tuple[str, ...]
    cols: tuple[str, ...]


def labels_of(table: Any, shape: tuple[int, int]) -> Labels:
    """The `index` and `columns` of a DataFrame or of a table read from a file; otherwise numbers from 1."""
    if hasattr(table, "columns"):
        return Labels(tuple(map(str, table.index)), tuple(map(str, table.columns)))
    rows, cols = (tuple(str(number + 1) for number in range(size)) for size in shape)
    return Labels(rows, cols)
