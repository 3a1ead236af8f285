"""Users' own draws and estimates, validated."""

from typing import Any

import numpy as np
from gmpy2 import mpq

from hgm.errors import InputError, Remedy, option
from hgm.problem.forest import Cell
from hgm.runtime.arguments import require_one_of
from hgm.sampling.streams import Tables
from hgm.tables.counts import read_stack
from hgm.tables.labels import Labels, is_labelled_matrix
from hgm.tables.numbers import cell_name, to_rational

QUANTITIES = ("count", "z", "log_count", "log_z", "mean")
_LARGEST_COUNT = 2**62
_LARGEST_FIGURE = 10**150  # its square is a double


def read_draws(draws: Any, labels: Labels) -> Tables:
    """Tables stacked along any leading axes, as an array of shape (count, m, n). A negative cell is for the verdict."""
    shape = labels.shape
    if isinstance(draws, list | tuple) and any(map(is_labelled_matrix, draws)):
        draws = read_stack(draws, labels, name="a draw")
    try:
        array = np.asarray(draws)
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError, OverflowError):
        raise InputError("draws must be a stack of tables of one shape") from None
    if not array.size:
        raise InputError("draws is empty")
    if array.shape[-2:] != shape:
        raise InputError(
            f"draws has shape {array.shape}, but a stack of these tables has (count, {shape[0]}, {shape[1]})"
        )
    if array.dtype.kind not in "iuf":
        raise InputError(f"draws must hold whole numbers, not {array.dtype.name}")
    array = array.reshape(-1, *shape)
    if not (whole := (np.abs(array.astype(float)) < _LARGEST_COUNT) & (array == np.round(array))).all():
        draw, i, j = np.argwhere(~whole)[0]
        raise InputError(f"{cell_name(f'draw {draw + 1}', i, j)} is {array[draw, i, j]}, not a count")
    return np.ascontiguousarray(array, dtype=np.int64)


def read_quantity(quantity: str | None, estimate: Any, cell: Any, has_odds: bool) -> str:
    """What an estimate is of. Unless named: a mean if it is a matrix or has a cell, Z if p is given, or the count."""
    is_matrix = isinstance(estimate, list | tuple) or np.ndim(estimate) > 0
    if quantity is None:
        return "mean" if is_matrix or cell is not None else "z" if has_odds else "count"
    require_one_of(QUANTITIES, quantity, "quantity")
    if quantity != "mean" and cell is not None:
        raise InputError(f"a cell goes with a mean, not with {quantity}", option("quantity", "mean"))
    if quantity == "mean" and not is_matrix and cell is None:
        raise InputError("an estimate of one mean needs its cell", Remedy("give it as {}", "cell=(0, 0)", "--cell 1 1"))
    return quantity


def read_figure(estimate: Any, stderr: Any, place: str = "") -> tuple[mpq, mpq]:
    value, error = to_rational(estimate, f"the estimate{place}"), to_rational(stderr, f"stderr{place}")
    if error < 0:
        raise InputError(f"stderr{place} is negative")
    return value, error


def read_floats(estimate: Any, stderr: Any, place: str = "") -> tuple[float, float]:
    value, error = read_figure(estimate, stderr, place)
    if max(abs(value), error) > _LARGEST_FIGURE:
        raise InputError(f"the estimate or stderr{place} is past {_LARGEST_FIGURE:.0e}")
    return float(value), float(error)


def read_means(estimate: Any, stderr: Any, cell: Any, labels: Labels) -> dict[Cell, tuple[float, float]]:
    """One cell's figure, or matrices of them. Labelled matrices are matched to labelled margins."""
    if cell is not None:
        return {labels.cell(cell, "cell"): read_floats(estimate, stderr)}
    values, errors = labels.align(estimate, "the estimate")[0], labels.align(stderr, "stderr")[0]
    return {(i, j): read_floats(values[i][j], errors[i][j], cell_name("", i, j)) for i, j in np.ndindex(labels.shape)}
