"""False alarms and misses of the cross-check: python -m benchmarks.checks [RUNS] [WORD IN A SAMPLER'S NAME].

At the default alpha a false alarm is too rare to measure well, so correct samplers are also judged at 0.05.
"""

import sys
import time

import numpy as np

import hgm
from benchmarks import samplers
from benchmarks.measure import print_table

ALPHA, LOOSE_ALPHA = 0.001, 0.05
SMALL, ODDS = ([4, 5, 3], [2, 4, 6]), np.array([[1, 2, 7], [1, 1, 1], [4, 5, 1]])
SQUARE, EVEN, BINARY = ([6, 5, 6, 4], [5, 6, 4, 6]), ([6] * 3, [6] * 3), ([3, 2, 4, 1, 2], [2, 3, 2, 3, 2])
HAIR_EYE = [108, 286, 71, 127], [220, 215, 93, 64]
NO_DIAGONAL = np.where(np.eye(4), 0, np.inf)


def swaps(margins, draws, p=None, *, chains=1, upper=None, told=None, as_chain=True, **options):
    """From the north-west corner table, with no warm-up. The check is `told` the odds, which are p by default."""

    def make(runs, rng):
        start = samplers.corner_table(*margins) if upper is None else hgm.uniform_tables(*margins, rng=0, upper=upper)
        bounds = np.inf if upper is None else upper
        states = samplers.swap_chains(start, runs * chains, draws, rng, p=p, upper=bounds, **options)
        law = {"law": "uniform"} if p is None else {"p": p if told is None else told}
        for run in states.reshape(runs, chains, *states.shape[1:]):
            yield margins, {"draws": run, "chain": as_chain, "upper": upper, **law}

    return make


def weighted(sampler, margins, draws, *, clip=1.0, told=None, **options):
    def make(runs, rng):
        for _ in range(runs):
            tables, logs = sampler(*margins, draws, rng, **options)
            law = {"p": options["p"] if told is None else told} if "p" in options else {"law": "uniform"}
            logs = np.minimum(logs, np.quantile(logs, clip)) if clip < 1 else logs
            yield margins, {"draws": tables, "log_weights": logs, "upper": options.get("upper"), **law}

    return make


def sticky(sampler, margins, draws):
    def make(runs, rng):
        tables, logs = sampler(*margins, runs * draws, rng)
        for run in samplers.independence_chains(tables.reshape(runs, draws, -1), logs.reshape(runs, draws), rng):
            yield margins, {"draws": run.reshape(-1, *tables.shape[1:]), "chain": True, "law": "uniform"}

    return make


def independent(margins, draws, p):
    def make(runs, rng):
        for run in hgm.TableDistribution(*margins, p).rvs((runs, draws), rng):
            yield margins, {"draws": run, "p": p}

    return make


def even_permutations(runs, rng):
    for run in samplers.even_permutation_chains(6, runs, 2000, rng):
        yield ([1] * 6, [1] * 6), {"draws": run, "chain": True, "law": "uniform"}


def generated(kind):
    """A new random problem for every ten runs: 2x2 to 4x4, with 1 to 4 counts a cell, and 300 or 3,000 draws."""

    def make(runs, rng):
        for _ in range(runs // 10):
            shape, draws = rng.integers(2, 5, 2), int(rng.choice([300, 3000]))
            table = rng.poisson(rng.uniform(1, 4) * rng.gamma(2, 0.5, shape)) + np.eye(*shape, dtype=int)
            margins, odds = (table.sum(axis=1).tolist(), table.sum(axis=0).tolist()), rng.lognormal(0, 0.7, shape)
            choices = {
                "chains": [
                    swaps(margins, draws),
                    swaps(margins, draws, odds),
                    sticky(samplers.sequential, margins, draws),
                ],
                "weights": [
                    weighted(samplers.sequential, margins, draws),
                    weighted(samplers.reweighted, margins, draws, p=odds),
                    weighted(samplers.reweighted, margins, draws),
                ],
            }
            yield from choices[kind][rng.integers(3)](10, rng)

    return make


TILTED = ODDS * np.where(np.arange(9).reshape(3, 3) == 2, 1.3, 1)
MILD = 1 + np.eye(4) / 5
CORRECT = {
    "exact draws, 3x3, 2,000": independent(SMALL, 2000, ODDS),
    "swap chain, 3x3 with odds, 5,000 steps": swaps(SMALL, 5000, ODDS),
    "swap chain, 3x3 with odds, 500 steps": swaps(SMALL, 500, ODDS),
    "swap chain, hair and eye, 2,000 thinned by 10": swaps(HAIR_EYE, 2000, np.ones((4, 4)), thin=10),
    "swap chain, uniform 4x4, 5,000 steps": swaps(SQUARE, 5000),
    "swap chain, 0/1 5x5, 5,000 steps": swaps(BINARY, 5000, upper=1),
    "swap chain, rare cells, 5,000 steps": swaps(EVEN, 5000, 1 + 40 * np.eye(3)),
    "swap chain, a bottleneck, 5,000 steps": swaps(EVEN, 5000, 1 - 0.97 * np.eye(3)),
    "4 swap chains, uniform 4x4, 1,500 steps": swaps(SQUARE, 1500, chains=4),
    "50 swap chains, 3x3 with odds, 100 steps": swaps(SMALL, 100, ODDS, chains=50),
    "independence chain, uniform 4x4, 3,000 steps": sticky(samplers.sequential, SQUARE, 3000),
    "independence chain, poor proposal, 3,000 steps": sticky(samplers.reweighted, SMALL, 3000),
    "swap chain passed as independent, thinned by 10": swaps(SMALL, 1000, ODDS, thin=10, as_chain=False),
    "sequential weights, 4x4, 3,000": weighted(samplers.sequential, SQUARE, 3000),
    "sequential weights, 4x4, 200": weighted(samplers.sequential, SQUARE, 200),
    "sequential weights, empty diagonal, 3,000": weighted(samplers.sequential, SQUARE, 3000, upper=NO_DIAGONAL),
    "sequential weights, 0/1 5x5, 3,000": weighted(samplers.sequential, BINARY, 3000, upper=1),
    "weights from independence to odds, 3x3, 3,000": weighted(samplers.reweighted, SMALL, 3000, p=ODDS),
    "weights from independence to odds, hair and eye, 3,000": weighted(samplers.reweighted, HAIR_EYE, 3000, p=MILD),
    "weights from independence to uniform, 3x3, 3,000": weighted(samplers.reweighted, SMALL, 3000),
    "weights from independence to uniform, 4x4, 3,000": weighted(samplers.reweighted, SQUARE, 3000),
    "chains on generated problems": generated("chains"),
    "weights on generated problems": generated("weights"),
    "hopeless weights, 2x2, 20,000": weighted(samplers.reweighted, ([20, 20], [20, 20]), 20_000),
    "hopeless independence chain, 2x2, 3,000 steps": sticky(samplers.reweighted, ([20, 20], [20, 20]), 3000),
}
WRONG = {
    "swap chain that retries blocked moves, 3x3, 5,000 steps": swaps(SMALL, 5000, fault="retry"),
    "swap chain that retries blocked moves, 3x3, 50,000 steps": swaps(SMALL, 10_000, thin=5, fault="retry"),
    "swap chain with u for u + 1, 4x4, 20,000 steps": swaps(SQUARE, 5000, np.ones((4, 4)), thin=4, fault="ratio"),
    "swap chain with one odds 30% high, 5,000 steps": swaps(SMALL, 5000, TILTED, told=ODDS),
    "swap chain with one odds 30% high, 50,000 steps": swaps(SMALL, 10_000, TILTED, told=ODDS, thin=5),
    "chain on the even 6x6 permutations, 2,000 steps": even_permutations,
    "sequential weights with widths 1 short, 3,000": weighted(samplers.sequential, SQUARE, 3000, fault="width"),
    "sequential weights with widths 1 short, 30,000": weighted(samplers.sequential, SQUARE, 30_000, fault="width"),
    "sequential draws that miss a range's top, 3,000": weighted(samplers.sequential, SQUARE, 3000, fault="top"),
    "sequential weights clipped at 90%, 3,000": weighted(samplers.sequential, SQUARE, 3000, clip=0.9),
    "sequential weights clipped at 90%, 30,000": weighted(samplers.sequential, SQUARE, 30_000, clip=0.9),
}


def judge(make, runs, alpha, seed=0):
    rng = np.random.default_rng(seed)
    return [hgm.crosscheck(*margins, rng=rng, alpha=alpha, workers=1, **given) for margins, given in make(runs, rng)]


def row(name, make, runs, alpha):
    start, checks = time.process_time(), judge(make, runs, alpha)
    least = [min(map(check.adjusted_p_value, check.failures), default=1.0) for check in checks]
    failed = [sum(p < level for p in least) for level in sorted({ALPHA, alpha})]
    size = float(np.median([check.effective_sample_size for check in checks]))
    return name, size, *failed, sum(bool(check.diagnosis) for check in checks), time.process_time() - start


def main(runs="500", word=""):
    failed = [f"failed at {ALPHA}", f"failed at {LOOSE_ALPHA}"]
    for title, cases, count, alpha, columns in [
        ("Correct", CORRECT, int(runs), LOOSE_ALPHA, failed),
        ("Wrong", WRONG, int(runs) // 5, ALPHA, failed[:1]),
    ]:
        rows = (row(name, make, count, alpha) for name, make in cases.items() if word in name)
        header = ["sampler", "effective size", *columns, "no verdict", "seconds"]
        print_table(f"{title} samplers, {count} runs of each", header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
