from itertools import combinations, product
from math import prod

import numpy as np
import pytest
import sympy
from sympy import Matrix

from hgm import InputError, TooLargeError
from hgm.symbolic import basis, contiguity_matrix, gauss_manin_vector, parameters, pfaffian_matrix
from tests.symbolic.identities import cleared, free_alpha, moved, same_products, values
from tests.truth import reference

SHAPES = pytest.mark.parametrize(("k", "n"), [(1, 1), (1, 2), (2, 1), (2, 2)])


def cells(k, n):
    return {f"x_{i}_{j}": (i, j) for i, j in product(range(1, k + 1), range(1, n + 1))}


@pytest.mark.parametrize("case", reference("pfaffian"), ids=lambda case: "{k}-{n}-{i}-{j}".format(**case))
def test_the_published_matrix(case):
    *where, alpha, x = (case[key] for key in ("k", "n", "i", "j", "alpha", "x"))
    for given in {}, {"alpha": alpha}, {"x": x}, {"alpha": alpha, "x": x}:
        assert pfaffian_matrix(*where, **given).xreplace(values(alpha, x)) == Matrix(case["matrix"])


@pytest.mark.parametrize(("k", "n"), [(1, 2), (2, 1), (2, 2)])  # a 2x2 table has one variable, and no condition
def test_the_system_is_integrable(k, n):
    matrices = cleared(*(pfaffian_matrix(k, n, *cell) for cell in cells(k, n).values()))
    for (x, a), (y, b) in combinations(zip(cells(k, n), matrices), 2):
        assert a.derivative(y) + a @ b == b.derivative(x) + b @ a, (x, y)
        assert a.derivative(y) + a @ b != b.derivative(x) + a @ a


@SHAPES
def test_the_system_is_compatible_with_contiguity(k, n):
    """Differentiating U F, the vector at the next alpha, gives dU + U A = A_next U."""
    for direction, (x, cell) in product(range(1, k + n + 2), cells(k, n).items()):
        later = pfaffian_matrix(k, n, *cell, moved(free_alpha(k, n), direction))
        u, a, a_next = cleared(contiguity_matrix(k, n, direction), pfaffian_matrix(k, n, *cell), later)
        assert u.derivative(x) + u @ a == a_next @ u, (direction, x)
        assert u.derivative(x) + u @ a != a @ u


@pytest.mark.parametrize(
    ("rows", "cols"), [([3, 4], [2, 5]), ([2, 2, 3], [1, 2, 2, 2]), ([2, 1, 2, 2], [0, 4, 3]), ([0, 3, 2], [1, 2, 2])]
)
def test_the_vector_solves_the_system(rows, cols):
    k, n, vector = len(rows) - 1, len(cols) - 1, gauss_manin_vector(rows, cols)
    for x, cell in cells(k, n).items():
        assert same_products([pfaffian_matrix(k, n, *cell, *parameters(rows, cols)), vector], [vector.diff(x)]), x


def test_2x2_is_the_hypergeometric_equation():
    """The vector is (f, x f' / a_2) for f = 2F1(a, b; c; x)."""
    a, b, c, x = sympy.symbols("a b c x")
    gauss = Matrix([[0, 1 / x], [a * b / (1 - x), (a * x + b * x - c + 1) / (x * (1 - x))]])
    scale, matrix = sympy.diag(1, -b), pfaffian_matrix(1, 1, 1, 1, [b - c + 1, a, -b, c - a - 1], [[x]])
    assert (scale * matrix * scale.inv() - gauss).applyfunc(sympy.cancel) == sympy.zeros(2)


def test_the_matrix_is_a_sum_of_intersection_numbers():
    """A C is the sum of prod(alpha over J) <B, J> <J, B> d log det(J) / dx_ij, over all sets J of k + 1 hyperplanes."""
    alpha, x = [-41, 2, 3, 5, 7, 11, 4, 9], Matrix([[2, 3, 5], [7, 23, 13], [17, 59, 101]])
    planes = Matrix.hstack(sympy.eye(4), Matrix.vstack(sympy.ones(1, 3), x), sympy.ones(4, 1))

    def intersection(s, t):
        shared = set(s) & set(t)
        if s == t:
            return sympy.Rational(sum(alpha[h] for h in s), prod(alpha[h] for h in s))
        places = [form.index(h) for form in (s, t) for h in form if h not in shared]
        return sympy.Rational((-1) ** sum(places), prod(alpha[h] for h in shared)) if len(shared) == 3 else 0

    forms, total = [form.planes for form in basis(3, 3)], sympy.zeros(20)
    for subset in (subset for subset in combinations(range(8), 4) if 6 in subset):
        column = Matrix([intersection(form, subset) for form in forms])
        log_derivative = planes[:, list(subset)].inv()[subset.index(6), 2]
        total += column * column.T * prod(alpha[h] for h in subset) * log_derivative
    assert pfaffian_matrix(3, 3, 2, 3, alpha, x) * Matrix([[intersection(s, t) for t in forms] for s in forms]) == total


def test_numbers_are_refused_exactly_at_the_poles():
    general, rng, outcomes = pfaffian_matrix(2, 2, 2, 1), np.random.default_rng(0), set()
    denominators = {sympy.denom(entry) for entry in general}
    for _ in range(80):
        free, x = rng.integers(-1, 3, 5).tolist(), rng.integers(-3, 6, (2, 2)).tolist()
        alpha = [*free, -sum(free)]
        point = values(alpha, x)
        outcomes.add(pole := any(factor.xreplace(point) == 0 for factor in denominators))
        if pole:
            with pytest.raises(InputError, match="x is singular"):
                pfaffian_matrix(2, 2, 2, 1, alpha, x)
        else:
            assert pfaffian_matrix(2, 2, 2, 1, alpha, x) == general.xreplace(point), (alpha, x)
    assert outcomes == {False, True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 1, 1, 1), "k must be a positive integer"),
        ((1, 2, 2, 1), "the row i must be an integer from 1 to k = 1, not 2"),
        ((2, 2, 1, 0), "the column j must be an integer from 1 to n = 2, not 0"),
        ((1, 1, 1, 1, [2, 2, 3, 4]), "add up to 0, not 11"),
        ((1, 1, 1, 1, None, [[1]]), r"hyperplanes 2, 3, det\[1, 1; x_1_1, 1\], is 0"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        pfaffian_matrix(*arguments)


@pytest.mark.parametrize(
    ("k", "n"), [(4, 4), (30, 30), (10**9, 10**9), (1, 10**400), (10**6, 1), (1, 40)], ids=range(6)
)
def test_a_huge_matrix_is_refused(k, n):
    with pytest.raises(TooLargeError):
        pfaffian_matrix(k, n, 1, 1)
