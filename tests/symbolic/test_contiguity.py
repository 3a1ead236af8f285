import subprocess
import sys
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
import sympy
from gmpy2 import mpq
from sympy import Matrix, Rational, eye, symbols

from hgm import InputError, TooLargeError
from hgm.symbolic import basis, contiguity_matrix, theorem_factors
from tests.symbolic.identities import free_alpha, moved, same_products, values
from tests.truth import reference

CASES = pytest.mark.parametrize("case", reference("contiguity"), ids=lambda case: "{k}-{n}-{i}".format(**case))
SHAPES = [(1, 1), (1, 2), (2, 1), (2, 2)]
DIRECTIONS = pytest.mark.parametrize(("k", "n", "i"), [(k, n, i) for k, n in SHAPES for i in range(1, k + n + 2)])
s = sympy.Symbol("s")


@CASES
def test_numbers_give_the_published_matrix(case):
    assert contiguity_matrix(case["k"], case["n"], case["i"], case["alpha"], case["x"]) == Matrix(case["matrix"])


@CASES
def test_substituting_gives_the_published_matrix(case):
    k, n, i, alpha, x = (case[key] for key in ("k", "n", "i", "alpha", "x"))
    for given in {}, {"alpha": alpha}, {"x": x}, {"alpha": symbols(f"a_:{k + n + 2}")}:
        assert contiguity_matrix(k, n, i, **given).xreplace(values(alpha, x)) == Matrix(case["matrix"])


@CASES
def test_the_theorem_gives_the_published_matrix(case):
    f = theorem_factors(case["k"], case["n"], case["i"], case["alpha"], case["x"])
    assert f.C_next * f.P_next.inv() * f.D * f.Q * f.C.inv() / f.divisor == Matrix(case["matrix"])


@DIRECTIONS
def test_the_step_is_the_theorems_product(k, n, i):
    f = theorem_factors(k, n, i)
    p_inverse = f.P_next.to_DM().to_field().inv().to_Matrix().applyfunc(sympy.factor)
    assert same_products([contiguity_matrix(k, n, i) * f.divisor, f.C], [f.C_next, p_inverse, f.D, f.Q])
    after = theorem_factors(k, n, i, moved(free_alpha(k, n), i))
    assert (f.C_next, f.P_next) == (after.C, after.P)


@DIRECTIONS
def test_up_then_down_is_the_identity(k, n, i):
    up, down = contiguity_matrix(k, n, i), contiguity_matrix(k, n, i, moved(free_alpha(k, n), i), down=True)
    assert same_products([down, up], [eye(up.rows)])
    assert not same_products([contiguity_matrix(k, n, i, down=True), up], [eye(up.rows)])


@pytest.mark.parametrize(("k", "n"), SHAPES)
def test_directions_commute(k, n):
    def path(first, second):
        return [contiguity_matrix(k, n, second, moved(free_alpha(k, n), first)), contiguity_matrix(k, n, first)]

    for i, j in combinations(range(1, k + n + 2), 2):
        assert same_products(path(i, j), path(j, i)), (i, j)


def test_2x2_is_the_gauss_relation():
    """F(a) = (E + A(a) / a)^-1 F(a + 1), for F = (f, x f') and f = 2F1(a, b; c; x)."""
    a, b, c, x = symbols("a b c x")
    gauss = eye(2) + Matrix([[0, 1], [a * b * x / (1 - x), (a * x + b * x - c + 1) / (1 - x)]]) / a
    # Raising a with b and c fixed raises a_1 and lowers a_3. The vector is (f, x f' / a_2) / ((-a)! (-b)! (c - 1)!).
    alpha = [b - c + 1, a, -b, c - a - 1]
    step = contiguity_matrix(1, 1, 3, moved(alpha, 1), [[x]], down=True) * contiguity_matrix(1, 1, 1, alpha, [[x]])
    scale = sympy.diag(1, -b)
    assert (scale * step * scale.inv() / -a - gauss).applyfunc(sympy.cancel) == sympy.zeros(2)


@pytest.mark.parametrize("down", [False, True])
@pytest.mark.parametrize("i", range(1, 6))
def test_numbers_are_refused_exactly_at_the_poles(i, down):
    general, rng, outcomes = contiguity_matrix(2, 2, i, down=down), np.random.default_rng(i), set()
    denominators = {sympy.denom(entry) for entry in general}
    for _ in range(40):
        free, x = rng.integers(-1, 3, 5).tolist(), rng.integers(-3, 6, (2, 2)).tolist()
        alpha = [*free, -sum(free)]
        point = values(alpha, x)
        outcomes.add(pole := any(factor.xreplace(point) == 0 for factor in denominators))
        if pole:
            with pytest.raises(InputError, match="is singular"):
                contiguity_matrix(2, 2, i, alpha, x, down=down)
        else:
            assert contiguity_matrix(2, 2, i, alpha, x, down=down) == general.xreplace(point), (alpha, x)
    assert outcomes == {False, True}


def test_entries_are_factored_and_in_lowest_terms():
    for down in False, True:
        for entry in contiguity_matrix(2, 2, 3, down=down):
            numerator, denominator = sympy.fraction(entry)
            assert sympy.gcd(numerator, denominator).is_number
            assert sympy.count_ops(denominator) <= sympy.count_ops(sympy.factor(denominator))


def test_long_entries_are_right():
    alpha, x = [-30, 2, 3, 4, 5, 6, 7, 3], [[2, 3, 5], [7, 11, 13], [17, 19, 29]]
    assert contiguity_matrix(3, 3, 4).xreplace(values(alpha, x)) == contiguity_matrix(3, 3, 4, alpha, x)


@pytest.mark.parametrize(
    "cell", [(s + 1) ** 2 / (s - 2), sympy.sqrt(2), sympy.exp(s), 2 + sympy.I, 10**30 * s + 7, 1 / s + s / 10**20]
)
def test_any_expression_may_be_an_entry(cell):
    alpha = [-s - 9, s, 2, 3, 4]
    general = contiguity_matrix(1, 2, 2, alpha).subs({"x_1_1": cell, "x_1_2": 10**20 * s - 1})
    difference = contiguity_matrix(1, 2, 2, alpha, [[cell, 10**20 * s - 1]]) - general
    assert difference.subs(s, 5).applyfunc(sympy.simplify) == sympy.zeros(3)


def test_numbers_of_any_type_are_exact():
    expected = contiguity_matrix(1, 1, 2, [-4, -1, 3, 2], [[Rational(1, 10)]])
    for x in [[0.1]], [["1/10"]], [[mpq(1, 10)]], [[Fraction(1, 10)]], np.array([[0.1]]), Matrix([[0.1]]):
        assert contiguity_matrix(np.int64(1), 1, np.int64(2), np.array([-4, -1, 3, 2]), x) == expected


def test_forms_are_labelled():
    assert [str(form) for form in basis(2, 1)] == ["phi<0,1,2>", "phi<0,1,3>", "phi<0,2,3>"]
    assert [form.meaning for form in basis(2, 2)[3:]] == [
        "-Z E[U[1,2]] / J_2",
        "-Z E[U[1,3]] / J_3",
        "Z E[det U[1,2; 2,3]] / (J_2 J_3)",
    ]
    assert sympy.latex(basis(1, 1)[1]) == r"\varphi\langle 0,2 \rangle"
    assert str(theorem_factors(1, 2, 3).p_forms) == "[phi<1,3>, phi<2,3>, phi<3,4>]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 1, 1), "k must be a positive integer"),
        ((1, 1.5, 1), "n must be a positive integer"),
        ((1, 1, 0), "from 1 to k . n . 1 = 3, not 0"),
        ((1, 1, 4), "= 3, not 4"),
        ((1, 1, True), "not True"),
        ((1, 10**5000, -(10**5000)), "5,001 digits"),
        ((1, 1, 1, [10**5000 * sympy.sqrt(2), 2, 3, 4]), "add up to 0, not 9 . 10000"),
        ((1, 1, 1, None, [[1 / (10**5000 * s * (s + 1) - 10**5000 * (s**2 + s))]]), "0000.* divides by zero"),
        ((1, 1, 1, [1, 2, -3]), "4 entries, not 3"),
        ((1, 1, 1, [2, 2, 3, 4]), "add up to 0, not 11"),
        ((1, 1, 1, [s, 2 - s, 3, 4]), "add up to 0, not 9"),
        ((1, 1, 1, [1, 2, 3, -6]), "a_0 - 1 is 0"),
        ((1, 1, 2, [3, 2, -1, -4]), r"a_2 \+ 1 is 0"),
        ((1, 1, 1, [3, 2, "t", -4]), "a_2 is 't', not a finite number"),
        ((1, 1, 1, None, [[sympy.oo]]), "row 1, column 1 is oo"),
        ((1, 1, 1, None, [[1 / ((s + 1) ** 2 - s**2 - 2 * s - 1)]]), "divides by zero"),
        ((1, 2, 1, None, [[2], [3]]), "x is 2x1 but must be 1x2"),
        ((1, 1, 1, None, [[0]]), "hyperplanes 0, 2, x_1_1, is 0"),
        ((2, 2, 1, None, [[2, 3], [4, 6]]), r"hyperplanes 0, 3, 4, det\[x_1_1, x_1_2; x_2_1, x_2_2\], is 0"),
        ((2, 1, 1, None, [[s], [s]]), r"det\[x_1_1, 1; x_2_1, 1\]"),
        ((2, 2, 1, None, [[sympy.sqrt(2), 2], [3, 3 * sympy.sqrt(2)]]), "hyperplanes 0, 3, 4"),
    ],
)
@pytest.mark.parametrize("build", [contiguity_matrix, theorem_factors])
def test_bad_input_is_named(build, arguments, message):
    with pytest.raises(InputError, match=message):
        build(*arguments)


def test_intersection_numbers_need_non_zero_exponents():
    with pytest.raises(InputError, match="a_2 is 0"):
        theorem_factors(1, 1, 1, [-5, 2, 0, 3])


@pytest.mark.parametrize(
    "arguments",
    [(30, 30, 1), (10**9, 10**9, 1), (1, 10**400, 1), (10**6, 1, 1), (9, 9, 1), (1, 1, 1, None, [[s**10**9]])],
    ids=range(6),
)
@pytest.mark.parametrize("build", [contiguity_matrix, theorem_factors])
def test_a_huge_matrix_is_refused(build, arguments):
    with pytest.raises(TooLargeError):
        build(*arguments)


def test_limits_name_what_to_do():
    with pytest.raises(TooLargeError, match="give x as numbers"):
        contiguity_matrix(5, 5, 6)
    with pytest.raises(TooLargeError, match="max_seconds"):
        contiguity_matrix(3, 3, 4, max_seconds=0.001)
    with pytest.raises(TooLargeError, match="smaller k or n"):
        basis(50, 50)


def test_the_module_loads_on_first_use():
    code = "import sys, hgm; assert 'sympy' not in sys.modules; hgm.symbolic.basis(1, 1)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_few_symbols_in_a_wide_table_are_not_refused():
    x, alpha = [[*symbols("s:8"), *range(2, 24)]], [-96, *[3] * 32]
    down = contiguity_matrix(1, 30, 9, moved(alpha, 9), x, down=True)
    assert same_products([down, contiguity_matrix(1, 30, 9, alpha, x)[:, 8]], [eye(31)[:, 8]])
