"""How hgm behaves as part of a process: imports, limits, signals, threads and folders."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller

import pytest

from hgm import TableDistribution

PROBLEM = [100, 200, 300], [150, 200, 250], [[1, 1, 2], [1, 4, 3], [5, 1, 0]]
CHECK_VECTOR = f"""
import hgm
vector, split = (hgm.TableDistribution(*{PROBLEM}, method=method).mean() for method in ("vector", "split"))
assert (vector == split).all()
"""


def run(script, **environment):
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_a_small_problem_imports_neither_numba_nor_sympy():
    script = f"import hgm, sys; d = hgm.TableDistribution(*{PROBLEM}); d.mean(), d.z(); print(*sys.modules)"
    assert not {"numba", "sympy"} & set(run(script).stdout.split())


def test_the_kernel_is_right_on_a_cpu_without_avx_or_fma_and_is_cached(tmp_path):
    run(CHECK_VECTOR, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=str(tmp_path))
    reuse = CHECK_VECTOR + "assert hgm.engines.walk.vector_kernel.run_walk.stats.cache_hits"
    run(reuse, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=str(tmp_path))


def test_the_kernel_runs_where_no_folder_is_writable():
    read_only = """
import tempfile
def refuse(*args, **options): raise PermissionError
tempfile.TemporaryFile = refuse  # how numba tries a folder
"""
    run(read_only + CHECK_VECTOR + "assert hgm.engines.walk.vector_kernel.run_walk.stats.cache_path is None")


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_work_past_the_limits_is_refused_under_a_memory_cap():
    run("""
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
import numpy as np, pytest, hgm
from hgm import TableDistribution as D, symbolic
odds = lambda m, n: np.random.default_rng(0).integers(1, 1000, (m, n))
crimtab = hgm.load_table("crimtab")
for call in [
    lambda: D([50] * 30, [50] * 30, odds(30, 30)).mean(),
    lambda: D([2] * 14, [2] * 14, odds(14, 14), max_seconds=None).mean(),
    lambda: D([10**12] * 2, [10**12] * 2, odds(2, 2)).mean(),
    lambda: D([10**12] * 2, [10**12] * 2, odds(2, 2), max_seconds=None).cov(),
    lambda: D([10**12] * 2, [10**12] * 2, max_seconds=None).z(),
    lambda: D([10**12] * 2, [10**12] * 2).gradient(),
    lambda: D([10**12] * 2, [10**12] * 2).pmf([[10**12 // 2] * 2] * 2),
    lambda: D([1, 1], [1, 1], [["1e999999999", 1], [1, 1]]),
    lambda: D([200] * 200, [200] * 200, exact=False).cov(),
    lambda: D(crimtab.row_sums, crimtab.col_sums, odds(42, 22)).z(),
    lambda: D([1] * 30000, [1] * 30000, max_seconds=None).mean(),
    lambda: D([1] * 30000, [1] * 30000, exact=False).log_z(),
    lambda: D([10**5] * 2, [5] * 40000, [[1, 3] * 20000, [2, 1] * 20000], max_seconds=None).mean(),
    lambda: D([10**5] * 2, [1000] * 200, [[1, 3] * 100, [2, 1] * 100], max_seconds=None).cov(),
    lambda: D([4, 5], [6, 3]).rvs(10**12),
    lambda: symbolic.contiguity_matrix(30, 30, 1),
]:
    with pytest.raises(hgm.TooLargeError):
        call()
""")


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.parametrize(
    "arguments",
    [
        "[2] * 11, [2] * 11, np.random.default_rng(0).integers(1, 10**6, (11, 11)), method='vector'",
        "[20000] * 2, [20] * 2000, [[1, 3] * 1000, [2, 1] * 1000]",
        "range(600), range(600)",
    ],
)
def test_work_that_is_just_allowed_under_a_memory_cap_runs(arguments):
    run(f"""
import resource, numpy as np, hgm
d = hgm.TableDistribution({arguments}, workers=2)
plan, cap = d.plan(), 4 * 10**9
while plan.fits(None):
    cap -= 10**7
    resource.setrlimit(resource.RLIMIT_AS, (cap, resource.getrlimit(resource.RLIMIT_AS)[1]))
resource.setrlimit(resource.RLIMIT_AS, (cap + 2 * 10**7,) * 2)
assert d.mean()[-1].sum() == d.problem.row_sums[-1]
""")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("method", ["vector", "split", "modular"])
def test_ctrl_c_stops_a_long_run_that_shows_progress(method):
    script = f"""
import hgm, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
p = [[i * j % 17 + i for j in range(1, 7)] for i in range(1, 7)]
try:
    hgm.TableDistribution([6000] * 6, [6000] * 6, p, method="{method}", progress=True, max_seconds=None).mean()
except KeyboardInterrupt:
    print([thread.name for thread in threading.enumerate() if not thread.daemon])
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert b"%" in process.stderr.read(20)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0].strip() == b"['MainThread']"
        finally:
            process.kill()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_several_callers_at_once(kind):
    expected = TableDistribution(*PROBLEM, method="vector").mean().tolist()
    fresh = [TableDistribution(*PROBLEM, method=method) for method in ("vector", "split", "modular") * 2]
    with ThreadPoolExecutor(4) if kind == "threads" else multiprocessing.get_context(kind).Pool(2) as pool:
        assert [mean.tolist() for mean in pool.map(methodcaller("mean"), fresh)] == [expected] * 6
