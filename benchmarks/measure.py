"""Timing and printing, shared by the benchmarks."""

import resource
import sys
import time


def best_seconds(call, budget=1.0, most=20):
    """The least wall time over a few calls. The first call warms up, and counts only if it is long."""
    times = []
    while len(times) <= most and (sum(times) < budget or (len(times) < 2 and times[0] < 10 * budget)):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes():
    """The peak resident memory of this process so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def print_table(title, header, rows):
    """Print Markdown, a row as soon as it is ready."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(
            "|", " | ".join(f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in row), "|", flush=True
        )
