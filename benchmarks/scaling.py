"""How the exact path scales with N and with cores, and the plot of time against N.

Usage: python -m benchmarks.scaling [plot.png]
"""

import math
import sys
import time
from concurrent.futures import Executor, Future

from matplotlib.figure import Figure

import hgm
from benchmarks.exact import REFERENCE, warm_up
from benchmarks.measure import best_seconds, print_table

CASES = {case["name"]: case for case in REFERENCE["cases"]}
FAMILIES = {"3x3": [1, 3, 10, 30, 100, 300], "3x5": [10, 30, 100, 300, 1000, 3000], "5x5": [10, 30, 100, 300, 1000]}


def distribution(shape, size, **options):
    """The reference problem "<shape> N=100" with its margins scaled to N=size."""
    case = CASES[f"{shape} N=100"]
    rows, cols = ([count * size // 100 for count in case[key]] for key in ("row_sums", "col_sums"))
    rows[-1] += sum(cols) - sum(rows)
    return hgm.TableDistribution(rows, cols, case["p"], **options)


def seconds(shape, size, **options):
    return best_seconds(lambda: distribution(shape, size, **options).mean(), budget=2.0, most=5)


def cores(shape, size, method="auto"):
    one, two = (seconds(shape, size, method=method, workers=workers) for workers in (1, 2))
    return f"{shape} N={size}", distribution(shape, size, method=method).plan().method, one, two, one / two, 1.7


def growth(shape, size, method):
    small, large = (seconds(shape, n, method=method) for n in (size, 10 * size))
    return f"{shape} N={size} to {10 * size}", method, small, large, math.log10(large / small)


class Stopwatch(Executor):
    """Runs tasks at once, and adds up their time."""

    seconds = 0.0

    def submit(self, function, *arguments):
        start, future = time.perf_counter(), Future()
        future.set_result(function(*arguments))
        self.seconds += time.perf_counter() - start
        return future


def client_share(shape, size):
    executor, start = Stopwatch(), time.perf_counter()
    distribution(shape, size, executor=executor).mean()
    client = time.perf_counter() - start - executor.seconds
    return f"{shape} N={size}", executor.seconds, client, round(executor.seconds / client)


def plot(path):
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for colour, (shape, sizes) in zip(["C0", "C1", "C2"], FAMILIES.items()):
        totals = [distribution(shape, size).problem.total for size in sizes]
        axes.loglog(totals, [seconds(shape, size) for size in sizes], "o-", color=colour, label=f"hgm, {shape}")
        peer = [case for name, case in CASES.items() if name.startswith(shape) and "peer_seconds" in case]
        times = [sum(case["row_sums"]) for case in peer], [case["peer_seconds"] for case in peer]
        axes.loglog(*times, "s--", color=colour, label=f"gtt_ekn3, {shape} (stored)")
    axes.set(xlabel="Total of the table", ylabel="Seconds for exact means")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    warm_up()
    runs = [("5x5", 1500), ("7x7", 150), ("3x5", 6000), ("5x5", 300, "modular"), ("2x2", 20_000)]
    header = ["Problem", "Method", "One core (s)", "Two cores (s)", "Gain", "Target"]
    print_table("Cores", header, (cores(*run) for run in runs))
    runs = [("5x5", 300, "vector"), ("3x5", 100, "modular"), ("2x2", 2000, "split")]
    print_table("Growth", ["Problem", "Method", "Before (s)", "After (s)", "Exponent"], (growth(*run) for run in runs))
    runs = [("5x5", 300), ("5x5", 3000), ("7x7", 300)]
    header = ["Problem", "Tasks (core s)", "Client (s)", "Cores at which they are equal"]
    print_table("Client's share", header, (client_share(*run) for run in runs))
    if sys.argv[1:]:
        plot(sys.argv[1])
