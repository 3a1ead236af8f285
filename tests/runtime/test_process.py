"""How hgm behaves as part of a process: imports, limits, signals, threads and folders."""

import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller

import pytest

from hgm import TableDistribution
from tests.runtime.scripts import PROBLEM, run


def test_a_small_problem_imports_neither_numba_nor_sympy():
    small = [10, 20, 30], [15, 20, 25], PROBLEM[2]
    script = f"import hgm, sys; d = hgm.TableDistribution(*{small}); d.mean(), d.z(); print(*sys.modules)"
    assert not {"numba", "sympy", "loky"} & set(run(script).stdout.split())


def test_a_middling_command_does_not_wait_for_numba():
    arguments = ["eval", "hair_eye_color", "--p", "2,1,1/2,1; 1,1,1,1; 1,3/4,1,0; 1/5,3,1,1"]
    run(f"import sys; from hgm.cli.program import run; assert run({arguments}) == 0 and 'numba' not in sys.modules")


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


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_a_cap_on_the_data_segment_counts():
    run("""
import resource, psutil, pytest, hgm
d = hgm.TableDistribution([40] * 50, [40] * 50)
assert d.plan(covariance=True).bytes > 10**9
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 5 * 10**8,) * 2)
with pytest.raises(hgm.TooLargeError, match="of memory, with [12]..? MB available"):
    d.cov()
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
            output, errors = process.communicate(timeout=60)  # the pipes stay open while any worker lives
            assert output.strip() == b"['MainThread']"
            assert b"Traceback" not in errors
        finally:
            process.kill()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_several_callers_at_once(kind):
    expected = TableDistribution(*PROBLEM, method="vector").mean().tolist()
    fresh = [TableDistribution(*PROBLEM, method=method) for method in ("vector", "split", "modular") * 2]
    with ThreadPoolExecutor(4) if kind == "threads" else multiprocessing.get_context(kind).Pool(2) as pool:
        assert [mean.tolist() for mean in pool.map(methodcaller("mean"), fresh)] == [expected] * 6
