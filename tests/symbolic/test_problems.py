from itertools import combinations, product
from math import factorial, prod

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from sympy import Matrix, Rational

from hgm import InputError, TableDistribution, TooLargeError
from hgm.symbolic import basis, contiguity_matrix, gauss_manin_vector, matrix_factorial, parameters, z_polynomial
from tests.symbolic.identities import same_products
from tests.truth import all_tables, direct_z, small_problems


def multiplied_out(f):
    v = f.start
    for leg in f.legs:
        for t in leg.range:
            v = leg.matrix.xreplace({f.t: sympy.Integer(t)}) * v
        v = leg.finish * v
    assert v.shape == (1, 1)
    return v[0]


def rational(number):
    return Rational(int(number.numerator), int(number.denominator))


def vector_by_definition(rows, cols, p):
    """For each form, its determinant times Z at lowered margins, over the sums of its columns."""
    k, n = len(rows) - 1, len(cols) - 1
    planes = Matrix.hstack(sympy.eye(k + 1), Matrix([p[-1], *p[:-1]])[:, 1:])
    entries = []
    for rest in combinations(range(1, k + n + 1), k):
        low_rows = [count - (i < k and i + 1 not in rest) for i, count in enumerate(rows)]
        low_cols = [count - (j > 0 and k + j in rest) for j, count in enumerate(cols)]
        sums = prod(cols[plane - k] for plane in rest if plane > k)
        entries.append(planes[:, [0, *rest]].det() * rational(direct_z(low_rows, low_cols, p)) / sums)
    return Matrix(entries)


@settings(max_examples=150)
@given(small_problems())
def test_the_factorial_multiplies_out_to_z(problem):
    assert multiplied_out(matrix_factorial(*problem)) == rational(direct_z(*problem))


@pytest.mark.parametrize(
    "p", [None, [[1, 2, 3], [4, 5, 6], [7, 8, 9]], [[0, 1, 1], [1, 0, 1], [1, 1, 0]], np.sqrt(np.eye(3) + 2).round(2)]
)
def test_a_longer_factorial_is_the_distributions_z(p):
    rows, cols = [20, 31, 12], [25, 17, 21]
    assert multiplied_out(matrix_factorial(rows, cols, p)) == rational(TableDistribution(rows, cols, p, exact=True).z())


def test_a_pivot_with_a_large_vanishing_minor_is_replaced():
    p = [[1, 1, 2, 2], [1, 2, 3, 7], [1, 3, 4, 17]]  # the third column is the sum of the first two
    for rows, cols in ([4, 3, 3], [4, 3, 2, 1]), ([1, 1, 8], [3, 3, 3, 1]):
        assert multiplied_out(matrix_factorial(rows, cols, p)) == rational(direct_z(rows, cols, p))


def test_the_factorial_prints_its_legs():
    text = repr(matrix_factorial([0, 4000, 5000], [6000, 3000], [[1, 1], [1, "1/2"], [1, 1]]))
    assert "column 2: v = M(t) v for t = 8999 down to 6001" in text
    assert "digits)" in text


def test_the_factorial_prints_odds_that_are_too_long_for_str():
    assert "0" * 5000 in repr(matrix_factorial([4, 5], [6, 3], [[1, "1e5000"], [1, 1]]))


def test_the_vector_has_the_values_in_the_gtt_ekn3_manual():
    vector = gauss_manin_vector([5, 1], [3, 3], [["1/2", "1/3"], ["1/7", "1/5"]])
    assert vector == Matrix(["775/27783", "200/9261"])
    assert parameters([1, 4], [2, 3])[0] == [-4, -1, 3, 2]


@settings(max_examples=200)
@given(small_problems())
def test_the_vector_is_its_definition(problem):
    rows, cols, p = problem
    assume(len(rows) > 1 and len(cols) > 1)
    rows[-1], cols[1:] = rows[-1] + cols[1:].count(0), [max(count, 1) for count in cols[1:]]
    p = [*([1, *row[1:]] for row in p[:-1]), [1] * len(cols)]
    assert gauss_manin_vector(rows, cols, p) == vector_by_definition(rows, cols, p)


@pytest.mark.parametrize("i", range(1, 7))
def test_the_matrices_move_the_symbolic_vector(i):
    rows, cols = [2, 1, 3], [1, 2, 1, 2]
    more_rows = [rows[0] - (i == 1), rows[1] - (i == 2), rows[2] + 1]
    more_cols = [count + (i == (2 + j if j else 6)) for j, count in enumerate(cols)]
    up = contiguity_matrix(2, 3, i, *parameters(rows, cols))
    assert same_products([up, gauss_manin_vector(rows, cols)], [gauss_manin_vector(more_rows, more_cols)])


@pytest.mark.parametrize("cols", [[100, 80, 70, 50], [20, 30, 240, 10]])
def test_the_matrices_move_a_large_vector(cols):
    p = [[2, 3, 5, 7], [11, "1/13", 17, 19], [23, 29, 31, 37], [41, 43, 47, "1/53"]]
    rows, more_cols = [60, 70, 80, 90], [*cols[:3], cols[3] + 1]
    up = contiguity_matrix(3, 3, 6, *parameters(rows, cols, p))
    assert up * gauss_manin_vector(rows, cols, p) == gauss_manin_vector([60, 70, 80, 91], more_cols, p)


def test_forms_name_their_minors():
    rows, cols, p = [3, 2, 2], [2, 3, 2], [[1, 2, 0], [1, 2, 5], [1, 1, 1]]
    d = TableDistribution(rows, cols, p)
    for form, entry in zip(basis(2, 2), gauss_manin_vector(rows, cols, p)):
        if len(form.cols) == 1:
            assert entry == rational(form.sign * d.z() * d.mean()[form.rows[0], form.cols[0]] / cols[form.cols[0]])


@settings(max_examples=60)
@given(small_problems())
def test_the_polynomial_has_a_term_for_each_table(problem):
    rows, cols, p = problem
    z = z_polynomial(rows, cols)
    assert len(sympy.Add.make_args(z)) == len(list(all_tables(rows, cols)))
    point = {sympy.Symbol(f"p_{i + 1}_{j + 1}"): Rational(p[i][j]) for i, j in np.ndindex(len(rows), len(cols))}
    assert z.xreplace(point) == z_polynomial(rows, cols, p) == rational(direct_z(rows, cols, p))


@pytest.mark.parametrize(("top", "first", "second"), list(product([1, 4], [4, 7], [1, 5])))
def test_z_of_a_2x2_table_is_a_2f1(top, first, second):
    p11, p12, p21, p22 = sympy.symbols("p_1:3_1:3")
    corner = p11**top * p21 ** (first - top) * p22**second / prod(map(factorial, [top, first - top, second]))
    x = sympy.Symbol("x")
    series = sympy.hyperexpand(sympy.hyper([-top, -second], [first - top + 1], x)).subs(x, p12 * p21 / (p11 * p22))
    assert z_polynomial([top, first + second - top], [first, second]) == sympy.expand(corner * series)


@pytest.mark.parametrize(
    "p", [[[1, 0, 2], [1, 2, 2], [0, 3, 1]], [[1, 1, 1], [1, 1, 2], [1, 2, 2]], [[0, 1, 1], [1, 0, 1], [1, 1, 0]]]
)
def test_interpolating_on_a_line_agrees_with_the_auxiliary_pivot(p):
    """Z and Z E[U] have degree N on a line, so N + 1 generic points fix them, and with them E[U] at any point."""
    rows, cols, s = [3, 2, 2], [2, 2, 3], sympy.Symbol("s")
    direction = np.array([[101, 307, 53], [11, 719, 211], [401, 37, 997]], dtype=object)
    samples = []
    for step in range(1, sum(rows) + 2):
        d = TableDistribution(rows, cols, p + step * direction)
        assert "real pivot" in d.plan().detail
        samples.append([rational(d.z() * moment) for moment in (1, *d.mean().flat)])
    z, *moments = (sympy.interpolate(list(values), s).subs(s, 0) for values in zip(*samples))
    degenerate = TableDistribution(rows, cols, p)
    assert "auxiliary pivot" in degenerate.plan().detail or "anchored pivot" in degenerate.plan().detail
    assert z == rational(degenerate.z()) == multiplied_out(matrix_factorial(rows, cols, p))
    assert [moment / z for moment in moments] == list(map(rational, degenerate.mean().flat))


@pytest.mark.parametrize(
    ("build", "arguments", "message"),
    [
        (gauss_manin_vector, ([3], [1, 2]), "at least 2 rows"),
        (gauss_manin_vector, ([1, 2], [3, 0]), "a_2, column sum 2"),
        (gauss_manin_vector, ([1, 2], [2, 1], [[1, 2], [3, 0]]), "row 2, column 2 is 0"),
        (z_polynomial, ([1, 2], [2, 2]), "add up to 3"),
        (z_polynomial, ([1, 2], [2, 1], [[1, -2], [3, 1]]), "row 1, column 2 is negative"),
        (matrix_factorial, ([1, 2], [2, 1], [[1, sympy.Symbol("s")], [3, 1]]), "not a finite number"),
    ],
)
def test_bad_input_is_named(build, arguments, message):
    with pytest.raises(InputError, match=message):
        build(*arguments)


@pytest.mark.parametrize("build", [z_polynomial, gauss_manin_vector, matrix_factorial])
@pytest.mark.parametrize("sums", [[50] * 30, [10**12, 10**12], [10**12, 1], [1] * 40], ids=range(4))
def test_huge_problems_are_refused(build, sums):
    for p in None, np.random.default_rng(0).integers(1, 1000, (len(sums), len(sums))):
        with pytest.raises(TooLargeError):
            build(sums, sums, p)


def test_the_polynomials_limit_is_stated():
    with pytest.raises(TooLargeError, match="100,000 terms"):
        z_polynomial([4, 14, 5, 2, 1], [10, 6, 5, 2, 3])
