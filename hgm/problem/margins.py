"""Row and column sums, validated."""

from typing import Any

from gmpy2 import mpz

from hgm.errors import InputError
from hgm.problem.numbers import to_count, to_list

Margin = tuple[int, ...]


def read_margins(row_sums: Any, col_sums: Any) -> tuple[Margin, Margin]:
    rows, cols = _read_margin(row_sums, "row"), _read_margin(col_sums, "column")
    if sum(rows) != sum(cols):
        raise InputError(f"the row sums add up to {mpz(sum(rows))} but the column sums to {mpz(sum(cols))}")
    return rows, cols


def shifted(sums: Margin, index: int, change: int) -> Margin:
    return (*sums[:index], sums[index] + change, *sums[index + 1 :])


def _read_margin(sums: Any, kind: str) -> Margin:
    values = to_list(sums, f"the {kind} sums")
    if not values:
        raise InputError(f"the {kind} sums are empty")
    return tuple(to_count(value, f"{kind} sum {i + 1}") for i, value in enumerate(values))
