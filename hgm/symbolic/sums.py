"""Long sums of products, built several times faster than sympy's own evaluation builds them."""

from collections.abc import Sequence
from functools import cmp_to_key

import sympy


def sum_of_products(terms: Sequence[Sequence[sympy.Expr]], variables: Sequence[sympy.Expr]) -> sympy.Expr:
    """Each term is a non-zero rational followed by powers of `variables`, and no two have the same exponents.

    With distinct symbols nothing can be collected, so all that evaluation would do is sort. Ranking the few
    factors once gives the same order: shorter products first, then by their factors.
    """
    if not all(variable.is_Symbol for variable in variables) or len(set(variables)) < len(variables):
        return sympy.Add(*(sympy.Mul(*term) for term in terms))
    terms = [term[1:] if term[0] is sympy.S.One and len(term) > 1 else term for term in terms]
    factors = sorted({factor for term in terms for factor in term}, key=cmp_to_key(sympy.Basic.compare))
    rank = {factor: index for index, factor in enumerate(factors)}
    ranked = sorted((len(term), sorted(rank[factor] for factor in term)) for term in terms)
    products = (sympy.Mul(*(factors[index] for index in term), evaluate=False) for _, term in ranked)
    return sympy.Add(*products, evaluate=False)
