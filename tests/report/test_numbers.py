from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpfr, mpq, mpz
from hypothesis import given
from hypothesis import strategies as st

from hgm.report.numbers import format_decimal, format_number, format_whole


@given(
    st.integers(-(10**30), 10**30), st.integers(1, 10**30) | st.sampled_from([1, 2, 8, 40, 1000]), st.integers(1, 25)
)
def test_rounding_equals_the_decimal_module(above, below, digits):
    assert Decimal(format_decimal(mpq(above, below), digits)) == Context(digits).divide(above, below)


@given(st.floats(allow_nan=False, allow_infinity=False), st.integers(1, 17))
def test_floats_round_as_printf_does(value, digits):
    assert Decimal(format_decimal(value, digits)) == Decimal(f"{value:.{digits}g}")
    assert float(format_whole(value)) == float(format_whole(mpfr(value))) == value


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (np.int64(7), "7"),
        (Fraction(-1, 3), "-1/3"),
        (10**24 - 1, "9" * 24),
        (10**24, "1e+24 (an integer of 25 digits)"),
        (10**30 - 1, "1.000e+30 (an integer of 30 digits)"),
        (1 + mpq(1, 10**20), "1.000 (a fraction of 21/21 digits)"),
        (0.25, "0.25"),
        (1200.0, "1200"),
        (0.00012345678, "0.0001235"),
        (np.float64(12345.0), "1.234e+04"),
        (float("-inf"), "-inf"),
        (float("nan"), "nan"),
        (mpfr("-1.23456e-123456789"), "-1.235e-123456789"),
    ],
)
def test_examples(value, text):
    assert format_number(value, 4) == text


def test_numbers_past_the_limit_of_str():
    value = int(mpz(10) ** 1_000_000 // 3)
    assert format_number(value, 4) == "3.333e+999999 (an integer of 1,000,000 digits)"
    assert format_number(value, all_digits=True) == "3" * 1_000_000
