"""Scores for the cells of a table, of either sign."""

from typing import Any

import numpy as np

from hgm.arithmetic.arrays import Array
from hgm.errors import InputError
from hgm.runtime.arguments import require_one_of
from hgm.tables.counts import is_stack
from hgm.tables.numbers import cell_name, to_rational
from hgm.tables.strata import tables_of
from hgm.tables.table import Strata, Table

_LARGEST = 10**100


def read_scores(scores: Any, data: Table | Strata, name: str) -> Array:
    """Floats of shape (K, m, n), from a name, a matrix, or a matrix for each stratum. Labels are matched."""
    tables = tables_of(data)
    labels = tables[0].labels
    if isinstance(scores, str):
        require_one_of(["trend"], scores, name)
        scores = np.outer(*(np.arange(1, size + 1) for size in labels.shape))
    matrices = list(scores) if is_stack(scores) else [scores]
    if is_stack(scores) and len(matrices) != len(tables):
        raise InputError(f"{name} has {len(matrices)} matrices, for {len(tables)} strata")
    cells = [
        [
            [_read(value, name, i, j) for j, value in enumerate(row)]
            for i, row in enumerate(labels.align(matrix, name)[0])
        ]
        for matrix in matrices
    ]
    return np.broadcast_to(np.array(cells), (len(tables), *labels.shape))


def _read(value: Any, name: str, i: int, j: int) -> float:
    if abs(number := to_rational(value, cell_name(name, i, j))) > _LARGEST:
        raise InputError(f"{cell_name(name, i, j)} is past the limit of 1e100")
    return float(number)
