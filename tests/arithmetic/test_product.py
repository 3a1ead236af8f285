import math
from fractions import Fraction
from itertools import combinations

import pytest
from gmpy2 import mpq, mpz
from hypothesis import given
from hypothesis import strategies as st

from hgm.arithmetic.product import Product, coprime_factors

counts = st.lists(st.integers(0, 30), max_size=4).map(tuple)
powers = st.lists(st.tuples(st.builds(mpq, st.integers(1, 400), st.integers(1, 400)), st.integers(-9, 9)), max_size=5)


@given(st.lists(st.integers(1, 5000).map(mpz), max_size=8))
def test_coprime_factors_multiply_back(numbers):
    found = coprime_factors(numbers)
    assert [math.prod(factor**power for factor, power in found[number].items()) for number in numbers] == numbers
    assert all(math.gcd(a, b) == 1 for a, b in combinations({f for factors in found.values() for f in factors}, 2))


@given(powers, counts, counts)
def test_a_product_has_its_value_and_logarithm(powers, above, below):
    value = math.prod(base**exponent for base, exponent in powers)
    value *= Fraction(math.prod(map(math.factorial, above)), math.prod(map(math.factorial, below)))
    product = Product(powers=tuple(powers), above=above) / Product(above=below)
    assert mpq(*product.fraction()) == value
    assert float(product.log()) == pytest.approx(math.log(value), abs=1e-12)
    assert product.bits() == pytest.approx(sum(part.bit_length() for part in product.fraction()), abs=3)
