"""Scripts that run in a fresh process."""

import os
import subprocess
import sys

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
