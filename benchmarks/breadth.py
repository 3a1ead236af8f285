"""Exact means on generated problems: is "auto" near the best method, and is plan() near the truth?

Usage: python -m benchmarks.breadth [seed]
"""

import multiprocessing
import random
import statistics
import sys
from fractions import Fraction

import numpy as np
import psutil

import hgm
from benchmarks.exact import warm_up
from benchmarks.measure import best_seconds, peak_megabytes, print_table
from hgm.runtime.compiled import SHARE_OF_LOAD_SECONDS

PROBLEMS = 200
LARGE_PROBLEMS, LARGE_SECONDS, LARGE_BYTES = 10, 12.0, 2e7  # less memory than this is lost in the noise
LONGEST_SECONDS = 2.0


def margin(rng, size, total, lopsided):
    shares = [rng.choice([2, 4, 10]) ** -index if lopsided else rng.uniform(1, 1.5) for index in range(size)]
    sums = [1 + int((total - size) * share / sum(shares)) for share in shares]
    sums[0] += total - sum(sums)
    return rng.sample(sums, size)


def odds_of_kind(rng, kind, m, n):
    """The odds, and generic odds of the same length."""
    if kind == "decimal":
        return ([[Fraction(rng.randint(100, 9999), 1000) for _ in range(n)] for _ in range(m)],) * 2
    generic = [[rng.randint(2, 400) for _ in range(n)] for _ in range(m)]
    if kind == "tied" and rng.random() < 0.5:
        values = rng.sample(range(2, 400), 3)
        return [rng.choices(values, k=n) for _ in range(m)], generic
    odds = [list(row) for row in generic]
    for _ in range(0 if kind == "generic" else max(1, m * n // 5)):
        (i, a), (j, b) = rng.sample(range(m), 2), rng.sample(range(n), 2)
        if kind == "sparse":
            odds[i][j] = 0
        else:
            odds[i][j], odds[i][b] = odds[a][j], odds[a][b]
    return odds, generic


def problems(seed, wanted=lambda plan: plan.seconds < LONGEST_SECONDS, largest=9):
    rng = random.Random(seed)
    while True:
        m, n = rng.randint(2, largest), rng.randint(2, largest)
        if rng.random() < 0.15:
            m, n = rng.sample([rng.randint(2, 3), rng.randint(10, 60)], 2)
        total = max(m, n, round(10 ** rng.uniform(1, 5)))
        kind, lopsided = rng.choice(["generic", "tied", "sparse", "decimal"]), rng.random() < 0.5
        rows, cols = margin(rng, m, total, lopsided), margin(rng, n, total, lopsided and rng.random() < 0.7)
        odds, generic = odds_of_kind(rng, kind, m, n)
        plan = hgm.TableDistribution(rows, cols, odds).plan()
        if plan.method != "closed form" and wanted(plan):
            yield f"{m}x{n} N={total} {kind}{' lopsided' * lopsided}", rows, cols, odds, generic


def seconds(rows, cols, odds, method="auto"):
    return best_seconds(lambda: hgm.TableDistribution(rows, cols, odds, method=method).mean(), budget=0.1)


def megabytes(rows, cols, odds):
    before = psutil.Process().memory_info().rss / 1e6
    hgm.TableDistribution(rows, cols, odds).mean()
    return peak_megabytes() - before


def ratios(rows, cols, odds, generic):
    plan, auto = hgm.TableDistribution(rows, cols, odds).plan(), seconds(rows, cols, odds)
    rivals = [
        seconds(rows, cols, odds, method) + SHARE_OF_LOAD_SECONDS * (method == "vector")
        for method in {"modular", "vector", "split"} - {plan.method}
        if hgm.TableDistribution(rows, cols, odds, method=method).plan().seconds < 6 * auto
    ]
    # Both sides of each ratio include what a library call is charged for loading numba.
    charged = auto + SHARE_OF_LOAD_SECONDS * (plan.method == "vector")
    result = {
        "auto / best method": charged / min(charged, *rivals, np.inf),
        "time, plan against truth": apart(plan.seconds, charged),
    }
    if odds != generic:
        result["degenerate / generic"] = auto / seconds(rows, cols, generic)
    return result


def memory_ratio(rows, cols, odds):
    plan = hgm.TableDistribution(rows, cols, odds).plan()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return apart(plan.bytes / 1e6, pool.apply(megabytes, (rows, cols, odds)))


def apart(a, b):
    return max(a / b, b / a)


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 31
    warm_up()
    targets = {"auto / best method": 1.5, "time, plan against truth": 3, "memory, plan against truth": 3}
    targets["degenerate / generic"] = 3
    found = {name: [] for name in targets}
    for _, (name, *problem) in zip(range(PROBLEMS), problems(seed)):
        for measure, value in ratios(*problem).items():
            found[measure].append((value, name))
    large = problems(seed, lambda plan: plan.bytes > LARGE_BYTES and plan.seconds < LARGE_SECONDS, largest=12)
    for _, (name, *problem) in zip(range(LARGE_PROBLEMS), large):
        found["memory, plan against truth"].append((memory_ratio(*problem[:3]), name))
    rows = [
        (name, len(values), statistics.median(v for v, _ in values), *max(values), targets[name])
        for name, values in found.items()
    ]
    print_table("Breadth", ["Ratio", "Problems", "Median", "Worst", "Worst problem", "Target"], rows)
