"""Many numerators over one denominator, as reduced fractions or as floats."""

from dataclasses import dataclass
from fractions import Fraction
from numbers import Rational

import gmpy2
import numpy as np
from gmpy2 import mpfr, mpq, mpz

from hgm.exact.threads import LEAST_THREADED_BITS, map_long_integers
from hgm.problem.moments import Array
from hgm.runtime.settings import Settings

_LEAST_SHARED_BITS = 3000  # on shorter integers, one gcd for each fraction is as quick


@Rational.register
@dataclass(frozen=True)
class _LowestTerms:
    """Fraction trusts a Rational to be in lowest terms, and mpq trusts a Fraction, so no gcd is repeated."""

    numerator: int
    denominator: int


def reduced_fractions(numerators: Array, denominator: mpz, settings: Settings) -> Array:
    bits = denominator.bit_length()
    if bits < _LEAST_SHARED_BITS:
        fractions = [mpq(numerator, denominator) for numerator in numerators.flat]
        return np.array(fractions, dtype=object).reshape(numerators.shape)

    # gcd(a, d) depends only on ±a modulo d, and divides gcd(product of all a, d), which is mostly short.
    # A modular product costs several times less than a gcd.
    def fold(numerator: mpz) -> mpz:
        return min(numerator % denominator, -numerator % denominator)

    def divisors(group: list[mpz]) -> list[mpz]:
        whole = group[0]
        for residue in group[1:]:
            whole = whole * residue % denominator
        shared = gmpy2.gcd(whole, denominator)
        return [gmpy2.gcd(residue, shared) for residue in group] if len(group) > 1 else [shared]

    folded = {numerator: fold(numerator) for numerator in numerators.flat}
    residues = list(set(folded.values()) - {0})
    groups = _deal(residues, bits, settings.cores)
    divisor_of = {0: denominator}
    for group, found in zip(groups, map_long_integers(divisors, groups, bits, settings)):
        divisor_of.update(zip(group, found))

    def reduce(numerator: mpz) -> mpq:
        divisor = divisor_of[folded[numerator]]
        terms = _LowestTerms(int(gmpy2.divexact(numerator, divisor)), int(gmpy2.divexact(denominator, divisor)))
        return mpq(Fraction(terms))  # type: ignore[call-overload]

    fraction_of = dict(zip(folded, map_long_integers(reduce, list(folded), bits, settings)))
    return np.array([fraction_of[numerator] for numerator in numerators.flat], dtype=object).reshape(numerators.shape)


def _deal(residues: list[mpz], bits: int, cores: int) -> list[list[mpz]]:
    """Groups that are short enough for Ctrl-C, and one for each core if threads pay."""
    count = max(len(residues) * bits // 10**7, cores if bits >= LEAST_THREADED_BITS else 1)
    return [residues[start::count] for start in range(min(count, len(residues)))]


def rounded_floats(numerators: Array, denominator: mpz) -> Array:
    with gmpy2.context(precision=128):
        below = mpfr(denominator)
        return np.array([float(mpfr(numerator) / below) for numerator in numerators.flat]).reshape(numerators.shape)
