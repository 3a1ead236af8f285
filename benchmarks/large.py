"""Means and fits with a tolerance. Run `python -m benchmarks.large [means] [fits] [reach]`; by default the first two.

Each time is that of one call on a new problem, so it includes the planning.
"""

import sys
import time
from functools import partial

import numpy as np

import hgm
from benchmarks.large_errors import confusion_matrix
from benchmarks.measure import peak_megabytes, print_table
from hgm.runtime.limits import describe_seconds

DRAW_SECONDS = 1.0
SEEDS = range(100, 103)


def moderate(m, n, count, rng):
    """Uneven margins with `count` to a cell on average, and log odds of standard deviation 1."""
    rows, cols = (1 + rng.multinomial(int(count * m * n) - size, rng.dirichlet([8] * size)) for size in (m, n))
    return rows, cols, np.exp(rng.normal(size=(m, n)))


def diagonal(odds, spread, rng):
    return [1000] * 10, [1000] * 10, np.exp(spread * rng.normal(size=(10, 10))) * (1 + (odds - 1) * np.eye(10))


def confused(classes, items, accuracy, rng):
    """The odds are the counts, with three tenths of the average error added so that none is 0."""
    table = confusion_matrix(classes, items, accuracy, rng)
    return table.sum(axis=1), table.sum(axis=0), table + 0.3 * items * (1 - accuracy) / (classes - 1)


def rare(odds, rng):
    sums = [3, 5, *rng.multinomial(99_992, [0.1] * 10)]
    return sums, sums, np.exp(rng.normal(size=(12, 12))) * (1 + (odds - 1) * np.eye(12))


MEANS = [
    ("12x12, 2 to a cell", lambda rng: moderate(12, 12, 2, rng), 1e-5),
    ("12x12, total 2,400", lambda rng: moderate(12, 12, 2400 / 144, rng), 1e-5),
    ("20x30, 2 to a cell", lambda rng: moderate(20, 30, 2, rng), 1e-5),
    ("50x50, 2 to a cell", lambda rng: moderate(50, 50, 2, rng), 1e-5),
    ("200x200, 2 to a cell", lambda rng: moderate(200, 200, 2, rng), 1e-5),
    ("30x30, 0.2 to a cell", lambda rng: moderate(30, 30, 0.2, rng), 1e-4),
    ("10x10, total 10,000, diagonal odds 1,000", lambda rng: diagonal(1e3, 0, rng), 1e-4),
    ("The same, with uneven odds", lambda rng: diagonal(1e3, 1, rng), 1e-4),
    ("The same, diagonal odds 10,000", lambda rng: diagonal(1e4, 0.1, rng), 1e-3),
    ("12x12, total 100,000, two rare categories", lambda rng: rare(1, rng), 1e-4),
    ("The same, diagonal odds 1,000", lambda rng: rare(1e3, rng), 1e-4),
    ("20 classes of 100, 98% right", lambda rng: confused(20, 100, 0.98, rng), 1e-3),
    ("50 classes of 50, 95% right", lambda rng: confused(50, 50, 0.95, rng), 1e-3),
    ("100 classes of 1,000, 99.5% right", lambda rng: confused(100, 1000, 0.995, rng), 1e-3),
]
CONFUSIONS = [(20, 100, 0.98), (50, 50, 0.95), (50, 200, 0.995), (100, 100, 0.99), (100, 100, 0.98)]
MOST_CLASSES = 50  # past this, the covariances behind the standard errors take over a gigabyte


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def draw_seconds(problem, error):
    """How long the mean of exact draws would take to reach this error in its worst cell."""
    d, size = hgm.TableDistribution(*problem, rtol=1e-2, max_seconds=10 * DRAW_SECONDS), 10
    draws = (d.var() / d.mean() ** 2).max() / error**2
    d.rvs(size, rng=0)
    while (seconds := timed(partial(d.rvs, size, rng=0))[1]) < DRAW_SECONDS / 4:
        size *= 4
    return draws * seconds / size


def mean_rows():
    for name, make, rtol in MEANS:
        runs = []
        for seed in SEEDS:
            problem = make(np.random.default_rng(seed))
            error, seconds = timed(lambda: hgm.TableDistribution(*problem, rtol=rtol).relative_error())  # noqa: B023
            runs.append((seconds, error, problem))
        seconds, error, problem = max(runs, key=lambda run: run[0])
        try:
            drawing = draw_seconds(problem, error)
            gain = f"{drawing / seconds:.0e} ({describe_seconds(drawing)})"
        except hgm.TooLargeError:
            gain = "draws are refused"
        yield name, f"{rtol:g}", seconds, f"{error:.0e}", gain


def fit_rows():
    rng = np.random.default_rng(SEEDS[0])
    tables = {f"{m}x{n}, {count} to a cell": rng.poisson(count * rng.gamma(2, 0.5, (m, n)))
        for m, n, count in [(12, 12, 17), (20, 30, 2), (20, 30, 0.5), (50, 50, 4)]}  # fmt: skip
    tables["10x10 confusion matrix, 9 errors to a class"] = rng.poisson(1, (10, 10)) + 990 * np.eye(10, dtype=int)
    tables["crimtab"] = hgm.load_table("crimtab")
    for classes, items, accuracy in CONFUSIONS:
        name = f"{classes} classes of {items}, {100 * accuracy:g}% right"
        tables[name] = confusion_matrix(classes, items, accuracy, rng)
    for name, table in tables.items():
        fit, seconds = timed(partial(hgm.fit, table))
        errors = timed(partial(getattr, fit, "standard_errors"))[1] if len(fit.p) <= MOST_CLASSES else "not run"
        yield name, f"{fit.rtol:g}" if fit.rtol else "12 digits", seconds, errors


def reach_rows():
    """By the plans, within the default limits, for odds of three digits."""
    for size in 2, 3, 5, 8, 10, 12, 14, 20, 50, 200:
        cells = []
        for count in 0.5, 5, 100, 10**4, 10**9:
            rng = np.random.default_rng(SEEDS[0])
            problem = *moderate(size, size, max(count, 1 / size), rng)[:2], rng.integers(100, 1000, (size, size))
            modes = [("fractions", {}), ("12 digits", {"exact": False})]
            modes += [(f"rtol=1e-{digits}", {"rtol": 10.0**-digits}) for digits in range(11, 2, -1)]
            cells.append(next(name for name, mode in modes if hgm.TableDistribution(*problem, **mode).plan().fits(600)))
        yield f"{size}x{size}", *cells


def main(*parts):
    if "means" in parts:
        header = ["Table", "rtol", "Seconds", "Error of a mean", "Gain over exact draws"]
        print_table("Z and the means: the slowest of three problems", header, mean_rows())
    if "fits" in parts:
        print_table("Fits", ["Table", "rtol", "Seconds", "Standard errors"], fit_rows())
    if "reach" in parts:
        print_table("The most digits, by counts to a cell", ["Shape", "0.5", "5", "100", "1e4", "1e9"], reach_rows())
    print(f"\nPeak memory: {peak_megabytes():.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:] or ["means", "fits"])
