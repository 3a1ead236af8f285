"""Exact means beside gtt_ekn3, whose times are the stored ones of tests/reference/benchmarks.json."""

import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import hgm
from benchmarks.measure import best_seconds, peak_megabytes, print_table

REFERENCE = json.loads((Path(__file__).parent.parent / "tests/reference/benchmarks.json").read_text())
LIMITS = {"2x2 N=10000": "1 s", "5x5 N=1000": "1.5 s", "7x7 N=100": "1.5 s"}


def warm_up():
    """Load numba and the kernel."""
    hgm.TableDistribution([3, 4], [5, 2], [[1, 2], [3, 1]], method="vector").mean()


def residue(fraction):
    return fraction.numerator * pow(fraction.denominator, -1, REFERENCE["modulus"]) % REFERENCE["modulus"]


def measure(case):
    def fresh():
        return hgm.TableDistribution(case["row_sums"], case["col_sums"], case["p"])

    warm_up()
    seconds = best_seconds(lambda: fresh().mean(), budget=2.0)
    if [list(map(residue, row)) for row in fresh().mean()] != case["mean_mod"]:
        raise SystemExit(f"{case['name']}: the means are wrong")
    return fresh().plan(), seconds, peak_megabytes()


def measure_all(cases):
    """Each case has its own process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in cases:
            yield case, *pool.submit(measure, case).result()


def row(case, plan, seconds, megabytes):
    name, peer = case["name"], case.get("peer_seconds")
    target = ("500x" if name[0] in "56" else "50x") if peer else LIMITS.get(name, "5 s")
    return name, plan.method, 1e3 * seconds, peer or "", f"{peer / seconds:.0f}x" if peer else "", target, megabytes


if __name__ == "__main__":
    cases = [case for case in REFERENCE["cases"] if all(word in case["name"] for word in sys.argv[1:])]
    header = ["Problem", "Method", "hgm (ms)", "gtt_ekn3 (s)", "Ratio", "Target", "Peak MB"]
    print_table("Exact means", header, (row(*result) for result in measure_all(cases)))
