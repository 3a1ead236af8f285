"""One table's term of Z."""

from typing import Any

from hgm.errors import InputError
from hgm.problem.numbers import cell_name, to_count, to_rows
from hgm.problem.problem import Problem
from hgm.problem.product import Product


def read_counts(table: Any, shape: tuple[int, int]) -> list[list[int]]:
    rows = to_rows(table, "the table")
    if (len(rows), len(rows[0])) != shape:
        raise InputError(f"the table is {len(rows)}x{len(rows[0])} but the margins are {shape[0]}x{shape[1]}")
    return [[to_count(u, cell_name("the table", i, j)) for j, u in enumerate(row)] for i, row in enumerate(rows)]


def weight(problem: Problem, table: list[list[int]]) -> Product | None:
    """p^u / u!, or None if the table is off the margins or has a count where p is 0."""
    if tuple(map(sum, table)) != problem.row_sums or tuple(map(sum, zip(*table))) != problem.col_sums:
        return None
    powers = tuple((odds, u) for counts, row in zip(table, problem.odds) for u, odds in zip(counts, row) if u)
    return Product(powers=powers, below=tuple(u for _, u in powers)) if all(odds for odds, _ in powers) else None
