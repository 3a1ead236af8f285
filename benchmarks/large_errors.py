"""Is the stated error of quasi-Monte Carlo honest? Run `python -m benchmarks.large_errors [problems]`.

The truth is the exact walk, so each total is as large as lets that walk take about a second.
"""

import sys
from collections import defaultdict

import numpy as np

import hgm
from benchmarks.measure import print_table

KINDS = "moderate", "sparse", "lopsided", "nearly diagonal", "zeros", "extreme odds"
TOLERANCES = 1e-2, 1e-3, 1e-4, 1e-5
WALK_SECONDS = 1.0
MOST_COVARIANCE_LINES = 16  # rows and columns together; past this the walk's covariances are slow


def random_problem(kind, rng, m, n, total):
    """The margins of a random table, and whole odds, which keep the walk short."""
    odds = np.exp(rng.normal(size=(m, n)) * rng.uniform(0.3, 2))
    shares = np.outer(*(rng.dirichlet([0.4 if kind == "lopsided" else 5] * size) for size in (m, n)))
    table = np.zeros((m, n), dtype=int)
    table[np.arange(max(m, n)) % m, np.arange(max(m, n)) % n] = 1
    if kind == "nearly diagonal":
        odds = odds * (1 + np.eye(m, n) * total * 10 ** rng.uniform(-1.5, 2))
        shares = shares * (np.eye(m, n) + rng.choice([0, 0.01]))
    elif kind == "zeros":
        allowed = (rng.random((m, n)) < rng.uniform(0.25, 0.8)) | (table > 0)
        odds, shares = odds * allowed, shares * allowed
    table += rng.multinomial(total, shares.ravel() / shares.sum()).reshape(m, n)
    odds = np.ceil(8 * odds).astype(int).astype(object)
    if kind == "extreme odds":
        odds *= 10 ** rng.integers(0, rng.choice([4, 10, 30]), (m, n)).astype(object)
    return table.sum(axis=1), table.sum(axis=0), odds


def confusion_matrix(classes, items, accuracy, rng):
    """Classes differ in difficulty, and each is mistaken mostly for a few others, which tend to return the favour."""
    likeness = rng.gamma(0.3, size=(classes, classes)) * (1 - np.eye(classes))
    likeness += likeness.T / 2
    missed = np.minimum((1 - accuracy) * rng.gamma(3, 1 / 3, (classes, 1)), 0.7)
    return rng.multinomial(items, missed * likeness / likeness.sum(axis=1)[:, None] + (1 - missed) * np.eye(classes))


def solved_problem(number):
    """Its kind, its arguments, and log Z, the means and perhaps the covariances from the walk."""
    kind, rng = KINDS[number % len(KINDS)], np.random.default_rng(number)
    m, n = rng.integers(5, 13, 2)
    n = m if kind == "nearly diagonal" else n
    total = rng.integers(1, m * n // 2) if kind == "sparse" else int(m * n * 10 ** rng.uniform(0, 1.7))
    covariance = m + n <= MOST_COVARIANCE_LINES
    while True:
        problem = random_problem(kind, rng, m, n, total)
        walk = hgm.TableDistribution(*problem, exact=False, method="vector", max_seconds=None)
        if walk.plan(covariance).work < WALK_SECONDS or total < max(m, n):
            return kind, problem, (walk.log_z(), walk.mean(), walk.cov() if covariance else None)
        total = total * 2 // 3


def errors(problem, truth, rtol, max_seconds=2.0):
    """For each quantity, its largest error and the stated one. It stops at a refusal."""
    log_z, mean, cov = truth
    d = hgm.TableDistribution(*problem, rtol=rtol, method="qmc", workers=1, max_seconds=max_seconds)
    yield "mean", np.max(abs(d.mean() - mean)[mean > 0] / mean[mean > 0]), d.relative_error()
    yield "z", abs(d.log_z() - log_z), d.relative_error("z")
    if cov is not None:
        var = np.einsum("ijij->ij", cov)
        deviations = np.where(var > 0, var, 1) ** 0.5
        yield "var", np.max(abs(d.var() - var) / deviations**2), d.relative_error("var")
        yield "cov", np.max(abs(d.cov() - cov) / deviations / deviations[..., None, None]), d.relative_error("cov")


def study(solved):
    """Each problem is run at the least of its tolerances that is in reach."""
    ratios, refused = defaultdict(list), 0
    for number, (kind, problem, truth) in enumerate(solved):
        found = {}
        for rtol in TOLERANCES[number // len(KINDS) % len(TOLERANCES) :: -1]:
            try:
                for name, error, stated in errors(problem, truth, rtol):
                    found[name] = float(error / stated)
                break
            except hgm.TooLargeError:
                continue
        refused += not found
        for name, ratio in found.items():
            ratios[name].append(ratio)
        ratios[f"mean, {kind}"] += [found["mean"]] if found else []
    rows = [
        (name, len(values), np.median(values), 100 * np.mean(np.less(values, 4)), max(values))
        for name, values in sorted(ratios.items())
    ]
    print_table("The error over the stated one", ["", "Problems", "Median", "% within 4", "Largest"], rows)
    print(f"{refused} refused at every tolerance")


if __name__ == "__main__":
    study(map(solved_problem, range(int(sys.argv[1]) if sys.argv[1:] else 360)))
