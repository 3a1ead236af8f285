"""Figure 1 of Kijima and Matsui (2003): 2,000 estimates by their scheme and by Dyer and Greenhill's.

Run `python -m benchmarks.kijima_matsui_figure [PICTURE]`. The paper does not give its sample size; ours is SAMPLES.
"""

import sys
import time

import numpy as np

import hgm
from benchmarks.measure import print_table

ROW_SUMS, COL_SUMS = (42, 38), (10,) * 8
EXACT = 9_162_736
RUNS, SAMPLES = 2000, 200
SCHEMES = {"kijima-matsui": "Kijima and Matsui", "dyer-greenhill": "Dyer and Greenhill"}


def run_schemes(runs=RUNS, samples=SAMPLES, seed=0):
    """For each scheme, an array of independent estimates."""
    rng = np.random.default_rng(seed)
    return {
        method: np.array([hgm.estimate_count(ROW_SUMS, COL_SUMS, method, samples, rng).estimate for _ in range(runs)])
        for method in SCHEMES
    }


def summarize(estimates):
    """For each scheme: its name, its mean, its bias with a standard error, and the spread of one estimate."""
    for method, values in estimates.items():
        ratios = values / EXACT
        spread = ratios.std(ddof=1)
        bias = f"{ratios.mean() - 1:+.1%} ± {spread / np.sqrt(len(ratios)):.1%}"
        yield SCHEMES[method], f"{values.mean():,.0f}", bias, f"{spread:.0%}"


def draw(estimates):
    """The histograms, as a matplotlib Figure."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    bins = np.histogram_bin_edges(np.concatenate(list(estimates.values())) / 1e6, 60)
    for (method, values), color in zip(estimates.items(), ["C0", "C1"]):
        axes.hist(values / 1e6, bins, color=color, alpha=0.55, label=SCHEMES[method])
        axes.axvline(values.mean() / 1e6, color=color, linestyle="--", label=f"mean, {values.mean():,.0f}")
    axes.axvline(EXACT / 1e6, color="black", linewidth=1, label=f"exact, {EXACT:,}")
    axes.set(xlabel="estimated number of tables (millions)", ylabel="runs")
    axes.set_title("Row sums 42 and 38, eight column sums of 10")
    axes.legend()
    return figure


if __name__ == "__main__":
    start = time.perf_counter()
    estimates = run_schemes()
    seconds = time.perf_counter() - start
    title = (
        f"{RUNS:,} runs of each scheme, {SAMPLES} samples a stage, against {EXACT:,}: {seconds:.0f} s (target: 60 s)"
    )
    print_table(title, ["scheme", "mean", "bias", "standard deviation"], summarize(estimates))
    if len(sys.argv) > 1:
        draw(estimates).savefig(sys.argv[1], dpi=120)
