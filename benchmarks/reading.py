"""Reading a million subjects, from a file and from a DataFrame, beside pandas."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import hgm
from benchmarks.measure import best_seconds, print_table

LINES = 10**6


def rows(path):
    rng = np.random.default_rng(0)
    columns = {
        "smoker": ["never", "former", "current"],
        "grade": [1, 2, 3, 4],
        "site": list("ABCDEF"),
        "age": range(90),
    }
    frame = pd.DataFrame({name: rng.choice(levels, LINES) for name, levels in columns.items()})
    frame.to_csv(path, index_label="id")

    def crosstab(subjects):
        return pd.crosstab([subjects.site, subjects.smoker], subjects.grade)

    command = [sys.executable, "-m", "hgm", "count", path, "--row", "smoker", "--col", "grade", "--by", "site"]
    for name, ours, theirs in [
        ("tabulate", lambda: hgm.tabulate(frame, "smoker", "grade", "site"), lambda: crosstab(frame)),
        (
            "read_table",
            lambda: hgm.read_table(path, row="smoker", col="grade", by="site"),
            lambda: crosstab(pd.read_csv(path)),
        ),
        ("hgm count, whole process", lambda: subprocess.run(command, check=True, capture_output=True), None),
    ]:
        yield name, best_seconds(ours), best_seconds(theirs) if theirs else ""


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_table("A million subjects", ["Call", "hgm (s)", "pandas (s)"], rows(Path(folder) / "subjects.csv"))
