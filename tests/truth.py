"""Independent truth for the tests: sums over all tables, published values, and random problems."""

import json
from fractions import Fraction
from itertools import product
from math import factorial, prod
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

DATA = Path(__file__).parent.parent / "data"


def reference(name):
    return json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())["cases"]


def all_tables(rows, cols):
    if len(rows) == 1:
        yield (tuple(cols),)
        return
    for first in product(*(range(min(count, rows[0]) + 1) for count in cols)):
        if sum(first) == rows[0]:
            for rest in all_tables(rows[1:], [count - used for count, used in zip(cols, first)]):
                yield (first, *rest)


def weight(table, p):
    return prod(Fraction(odds) ** u / factorial(u) for us, row in zip(table, p) for u, odds in zip(us, row))


def direct_z(rows, cols, p):
    return sum(weight(table, p) for table in all_tables(rows, cols)) if min(*rows, *cols) >= 0 else 0


def direct_law(rows, cols, p):
    """The probability of each table that can occur."""
    weights = {table: weight(table, p) for table in all_tables(rows, cols)}
    z = sum(weights.values())
    return {table: value / z for table, value in weights.items() if value}


def direct_mean(law):
    return sum(np.array(table, dtype=object) * probability for table, probability in law.items())


def direct_cov(law):
    tables, mean = np.array(list(law), dtype=object), direct_mean(law)
    second = np.tensordot(tables.T * np.array(list(law.values())), tables, 1).transpose(1, 0, 2, 3)
    return second - np.multiply.outer(mean, mean)


def direct_gradient(rows, cols, p):
    def lowered(sums, index):
        return [count - (position == index) for position, count in enumerate(sums)]

    return [[direct_z(lowered(rows, i), lowered(cols, j), p) for j in range(len(cols))] for i in range(len(rows))]


ODDS_POOLS = [[1, 2], [0, 1], [0, 1, 2], [1, 1, 1, 3], [0, 2, 3, 5, 7, 11], [Fraction(a, 6) for a in range(1, 60)]]


def small_problem(rng, max_total=11):
    """Margins and odds, rich in zeros, ties and empty margins. Some fit no table, and most need an engine."""
    (style,) = rng.choices(["any", "filled", "degenerate"], [2, 3, 3])
    m, n = rng.choices({"any": [1, 2, 2, 3, 3, 4], "filled": [2, 3, 3, 4], "degenerate": [3, 3, 4]}[style], k=2)
    table = np.zeros((m, n), dtype=int)
    if style != "any":
        for k in range(min(max(m, n), max_total)):
            table[k % m, k % n] = 1
    heavy = rng.choice([1, 1, 6])
    for _ in range(max(rng.randint(0, max_total), rng.randint(0, max_total)) - table.sum()):
        table[rng.randrange(m), rng.choices(range(n), [heavy] + [1] * (n - 1))[0]] += 1
    pool = rng.choice(ODDS_POOLS if style == "any" else [[1, 2], [1, 2, 3], *ODDS_POOLS[-2:]])
    p = [rng.choices(pool, k=n) for _ in range(m)]
    if style != "any" or rng.random() < 0.5:
        p = [[odds or int(count > 0) for odds, count in zip(*pair)] for pair in zip(p, table)]
    if style == "degenerate":  # with a zero in every row and column, none can be the walk's pivot
        for k in range(max(m, n)):
            p[k % m][(k + 1) % n] = 0
    return table.sum(axis=1).tolist(), table.sum(axis=0).tolist(), p


def small_problems(max_total=11):
    return st.randoms(use_true_random=True).map(lambda rng: small_problem(rng, max_total))
