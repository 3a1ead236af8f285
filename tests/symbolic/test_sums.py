import pytest
import sympy

from hgm.symbolic import contiguity_matrix, z_polynomial


def evaluated(expression):
    return expression.func(*map(evaluated, expression.args)) if expression.args else expression


@pytest.mark.parametrize("sums", [[0, 0], [1], [3], [1, 1], [3, 2, 2], [1, 1, 1, 1], [11, 12]], ids=str)
def test_polynomials_are_in_sympys_canonical_form(sums):
    z = z_polynomial(sums, sums)
    assert z == evaluated(z)


def test_matrix_entries_are_in_sympys_canonical_form():
    s, t = sympy.Symbol("s", positive=True), sympy.Dummy("t")
    for arguments in (3, 2, 1), (2, 2, 3, None, [[s, 2 * t - 7], [s**2 - 1, "3/5"]]):
        for entry in contiguity_matrix(*arguments):
            assert all(part == evaluated(part) for part in entry.atoms(sympy.Add))


def test_a_repeated_symbol_is_collected():
    s = sympy.Symbol("s")
    assert z_polynomial([1, 1], [1, 1], [[s, s], [s, s]]) == 2 * s**2
