"""Symbolic matrices: the targets, problems that were not tuned on, and refusals."""

import random
import time

import sympy
from sympy.core.cache import clear_cache
from sympy.polys.matrices import DomainMatrix

from benchmarks.measure import best_seconds, peak_megabytes, print_table
from hgm import TooLargeError, symbolic
from hgm.symbolic.costs import Sizes, contiguity_cost

T = sympy.Symbol("t")


def seconds(build, *arguments, **options):
    """sympy's cache is emptied first, so that no run reuses another's expressions."""
    return best_seconds(lambda: (clear_cache(), build(*arguments, **options)), budget=0.2, most=3)


def prime_odds(k, n):
    return [[sympy.Rational(1, sympy.prime(1 + i * n + j)) for j in range(n)] for i in range(k)]


def one_symbolic_exponent(k, n, i):
    alpha = [-100 * (plane + 1) for plane in range(k + 1)] + [100 * (plane + 1) for plane in range(n + 1)]
    alpha[i] = T
    return [-sum(alpha[1:]), *alpha[1:]]


def targets():
    for k, n, numeric, target in [(2, 2, False, 1), (2, 3, False, 5), (4, 4, True, 0.5), (3, 3, False, "none")]:
        times = [
            seconds(
                symbolic.contiguity_matrix,
                *(k, n, i, *((one_symbolic_exponent(k, n, i), prime_odds(k, n)) if numeric else ())),
                down=down,
            )
            for i in range(1, k + n + 2)
            for down in (False, True)
        ]
        name = f"{k + 1}x{n + 1}, " + ("numeric x, one symbolic exponent" if numeric else "fully symbolic")
        yield name, min(times), max(times), target


def breadth(rng):
    for _ in range(14):
        k, n = rng.choice([(1, 30), (9, 1), (2, 6), (5, 2), (3, 3), (3, 4), (4, 3)])
        i, down, share = rng.randint(1, k + n + 1), rng.random() < 0.5, rng.choice([0, 0.3, 0.6, 1])
        cells = [
            sympy.Symbol(f"s_{index}") if rng.random() < share else sympy.Rational(1, rng.randint(2, 10**6))
            for index in range(k * n)
        ]
        x, alpha = sympy.Matrix(k, n, cells), one_symbolic_exponent(k, n, i)
        cost = contiguity_cost(Sizes(k, n).of(list(map(sympy.sympify, alpha)), cells), i, down)
        taken = seconds(symbolic.contiguity_matrix, k, n, i, alpha, x, down=down)
        yield f"{k + 1}x{n + 1}", f"{i} {'down' if down else 'up'}", len(x.free_symbols), taken, cost.seconds


def pfaffians():
    for k, n, numeric, target in [(2, 2, False, "none"), (2, 3, False, 1), (3, 3, False, "none"), (4, 4, True, "none")]:
        cells = [(i, j) for i in range(1, k + 1) for j in range(1, n + 1)][:: 4 if k == 3 else 1]
        times = [
            seconds(symbolic.pfaffian_matrix, k, n, *cell, x=prime_odds(k, n) if numeric else None) for cell in cells
        ]
        yield f"{k + 1}x{n + 1}, " + ("numeric x" if numeric else "fully symbolic"), min(times), max(times), target


def column_factorial(k, steps):
    """The published matrix that doubles the second column of a square table, and the vector that it starts from."""
    problem = [steps] * (k + 1), [steps] * (k + 1), [[1, *row] for row in [*prime_odds(k, k), [1] * k]]
    alpha, x = symbolic.parameters(*problem)
    alpha[0], alpha[k + 1] = alpha[0] - T, alpha[k + 1] + T
    return symbolic.contiguity_matrix(k, k, k + 1, alpha, x), range(steps), symbolic.gauss_manin_vector(*problem)


def with_domain_matrices(matrix, values, start):
    """The peer: sympy's quickest exact matrices, one step at a time."""
    field, v = sympy.QQ.frac_field(T), sympy.Matrix(start).to_DM(sympy.QQ)
    entries = matrix.to_DM(field).to_dok()
    for value in values:
        numbers = {cell: entry.numer(value) / entry.denom(value) for cell, entry in entries.items()}
        v = DomainMatrix.from_dok(numbers, matrix.shape, sympy.QQ) * v
    return v.to_Matrix()


def products(rng):
    apery = sympy.Matrix([[(34 * T**3 - 51 * T**2 + 27 * T - 5) / T**3, -((T - 1) ** 3) / T**3], [1, 0]])
    dense = sympy.Matrix(10, 10, lambda i, j: sum(rng.randint(-9, 9) * T**d for d in range(3)) / (T + 1))
    for name, (matrix, values, start) in {
        "Apéry number 100,000 (target 2 s)": (apery, range(2, 100_001), [5, 1]),
        "3x3 tables, 500 steps": column_factorial(2, 500),
        "5x5 tables, 30 steps": column_factorial(4, 30),
        "Random, rank 10, 500 steps": (dense, range(500), [1] * 10),
    }.items():
        assert symbolic.multiply(matrix, T, values[:5], start) == with_domain_matrices(matrix, values[:5], start)
        times = [seconds(symbolic.multiply, matrix, T, values, start, method) for method in ("split", "modular")]
        yield name, *times, seconds(with_domain_matrices, matrix, values, start)


def polynomials(rng):
    u, v = sympy.symbols("u v")
    for name, rows, cols, cells in [
        ("3x4, total 45, one symbol", [10, 15, 20], [8, 12, 12, 13], {(0, 0): T}),
        ("3x4, total 45, three symbols", [10, 15, 20], [8, 12, 12, 13], {(0, 0): T, (1, 1): u, (2, 3): v}),
        ("3x4, total 900, one symbol", [200, 300, 400], [160, 240, 240, 260], {(0, 0): T}),
        ("4x4, total 200, one symbol on the diagonal", [50] * 4, [50] * 4, {(i, i): T for i in range(4)}),
        ("7x7, total 70, one symbol", [10] * 7, [10] * 7, {(2, 2): T}),
    ]:
        p = sympy.Matrix(len(rows), len(cols), lambda *cell, cells=cells: cells.get(cell, rng.randint(1, 30)))
        yield name, seconds(symbolic.z_polynomial, rows, cols, p)


def problems():
    for size, scale in (3, 100), (5, 10), (5, 100):
        sums = [scale * (i + 1) for i in range(size)]
        p = [[1, *row] for row in [*prime_odds(size - 1, size - 1), [1] * (size - 1)]]
        for build in symbolic.gauss_manin_vector, symbolic.matrix_factorial:
            yield build.__name__, f"{size}x{size}, total {sum(sums)}", seconds(build, sums, sums, p)
    yield "z_polynomial", "4x4, 40,176 terms", seconds(symbolic.z_polynomial, [5] * 4, [5] * 4)


def refusals():
    for build, arguments in [
        (symbolic.contiguity_matrix, (5, 5, 6)),
        (symbolic.contiguity_matrix, (10**9, 10**9, 1)),
        (symbolic.pfaffian_matrix, (4, 4, 1, 1)),
        (symbolic.z_polynomial, ([50] * 30, [50] * 30)),
        (symbolic.z_polynomial, ([1] * 100, [1] * 100)),
        (symbolic.gauss_manin_vector, ([50] * 30, [50] * 30, prime_odds(30, 30))),
        (symbolic.matrix_factorial, ([50] * 30, [50] * 30, prime_odds(30, 30))),
    ]:
        start = time.perf_counter()
        try:
            build(*arguments)
        except TooLargeError:
            size = len(arguments[0]) if isinstance(arguments[0], list) else arguments[0] + 1
            yield build.__name__, f"{size}x{size}", time.perf_counter() - start, 2
        else:
            raise SystemExit(f"{build.__name__} was not refused")


if __name__ == "__main__":
    header = ["Tables", "Fastest (s)", "Slowest (s)", "Target (s)"]
    print_table("Contiguity matrices, every direction", header, targets())
    print_table("Pfaffian matrices", header, pfaffians())
    print_table("Matrix factorials", ["Product", "split (s)", "modular (s)", "sympy (s)"], products(random.Random(0)))
    print_table("Z with few symbols", ["Problem", "Time (s)"], polynomials(random.Random(0)))
    header = ["Tables", "Direction", "Symbols in x", "Time (s)", "Estimate (s)"]
    print_table("Generated matrices", header, breadth(random.Random(0)))
    print_table("Concrete problems", ["Function", "Problem", "Time (s)"], problems())
    print_table("Refusals", ["Function", "Tables", "Time (s)", "Target (s)"], refusals())
    print(f"\nPeak memory: {peak_megabytes():.0f} MB")
