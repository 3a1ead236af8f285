"""Conditional maximum likelihood: beside scipy, on the published tables, and on generated ones."""

import time

import numpy as np
import pandas as pd
from scipy.stats.contingency import odds_ratio

import hgm
from benchmarks.measure import best_seconds, peak_megabytes, print_table
from tests.truth import DATA

TWO_BY_TWO = [([[75, 285], [1, 1140]], "2"), ([[4155, 4903], [805463, 8507517]], "50")]
NAMED = [("drugs", "-"), ("hair_eye_color", "0.1"), ("occupational_status", "30"), ("birth_death_months", "-")]
BREADTH = [  # rows, columns, total
    *[(2, 2, 10**power) for power in (2, 6, 12)],
    *[(3, 3, 10**power) for power in (1, 3, 12)],
    (2, 200, 2000),
    (2, 2000, 10**5),
    (40, 3, 500),
    (4, 4, 10**9),
    (4, 12, 300),
    (5, 5, 100),
    (5, 5, 10**5),
    (6, 6, 500),
    (7, 7, 200),
    (9, 9, 80),
]


def timed(call):
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def beside_scipy():
    for table, target in TWO_BY_TWO:
        ours = best_seconds(lambda table=table: hgm.fit(table).confidence_interval())
        theirs = best_seconds(lambda table=table: odds_ratio(table).confidence_interval())
        limits = np.array(hgm.fit(table).confidence_interval())
        gap = np.abs(limits / odds_ratio(table).confidence_interval() - 1).max()
        yield table, 1e3 * ours, 1e3 * theirs, theirs / ours, target, gap


def published():
    for name, target in NAMED:
        table = pd.read_csv(DATA / f"{name}.csv", index_col=0)
        fit, seconds = timed(lambda table=table: hgm.fit(table))
        if seconds < 2:
            seconds = best_seconds(lambda table=table: hgm.fit(table))
        shape, total = "{}x{}".format(*table.shape), int(table.sum().sum())
        yield name, shape, total, seconds, target, timed(fit.report)[1], round(peak_megabytes())


def breadth():
    rng = np.random.default_rng(2027)
    for m, n, total in BREADTH:
        shares = np.outer(rng.lognormal(size=m), rng.lognormal(size=n)) ** 0.5 * rng.lognormal(size=(m, n))
        table = rng.multinomial(total, shares.ravel() / shares.sum()).reshape(m, n)
        seconds = best_seconds(lambda table=table: hgm.fit(table), budget=0.2)
        fit, filled = hgm.fit(table), table > 0
        error = np.abs(fit.distribution.mean()[filled] / table[filled] - 1).max()
        yield f"{m}x{n}", f"{total:.0e}", int((~filled).sum()), seconds, timed(fit.confidence_interval)[1], error


def main():
    header = ["table", "hgm, ms", "scipy, ms", "ratio", "target", "gap in the limits"]
    print_table("A 2x2 fit with its interval", header, beside_scipy())
    header = ["shape", "N", "empty cells", "fit, s", "one interval, s", "error of E[U]"]
    print_table("Generated tables", header, breadth())
    header = ["table", "shape", "N", "fit, s", "target, s", "report, s", "peak MB so far (target 1000)"]
    print_table("Published tables", header, published())


if __name__ == "__main__":
    main()
