import numpy as np
import pandas as pd
import pytest

import hgm
from hgm.tables.strata import read_tables, whole_counts

CELLS = [[[1, 2, 0], [3, 4, 5]], [[6, 7, 8], [9, 0, 1]]]


@pytest.mark.parametrize(
    "given",
    [CELLS, np.array(CELLS), np.array(CELLS, dtype=float), list(np.array(CELLS)), dict(zip("ab", CELLS))],
)
def test_every_form_of_strata_gives_the_same_counts(given):
    assert whole_counts(read_tables(given)).tolist() == CELLS


def test_labelled_tables_follow_the_first():
    first, second = (pd.DataFrame(cells, ["a", "b"], ["x", "y", "z"]) for cells in CELLS)
    assert whole_counts(read_tables([first, second.iloc[::-1, ::-1].T])).tolist() == CELLS


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([[1, -2], [3, 4]], "table 2 .index 1.: .*row 1, column 2 is negative"),
        ([[1, 2], [True, 4]], "table 2 .*.*boolean"),
        ([[1, 2], [np.nan, 4]], "table 2 .*.*not a finite number"),
        ([[1, 2], [3, 4.5]], "2 at row 2, column 2 is not a whole number"),
        ([[1, 2, 3], [3, 4, 5]], "table 2 .* is 2x3"),
    ],
)
def test_a_bad_table_is_named(second, message):
    with pytest.raises(hgm.InputError, match=message):
        whole_counts(read_tables([[[1, 2], [3, 4]], second]))


def test_frames_keep_labels_and_variable_names():
    subjects = pd.DataFrame({"arm": list("aabb"), "grade": [1, 2, 2, 2], "site": list("xyxy")})
    crosstab = pd.crosstab(subjects.arm, subjects.grade)
    pd.testing.assert_frame_equal(hgm.tabulate(subjects, "arm", "grade").to_frame(), crosstab)
    stacked = pd.crosstab([subjects.site, subjects.arm], subjects.grade)
    pd.testing.assert_frame_equal(hgm.tabulate(subjects, "arm", "grade", "site").to_frame(), stacked)


def test_a_slice_of_strata_keeps_their_names():
    strata = hgm.load_table("ucb_admissions")
    frame = hgm.common_odds_ratio(strata[1:3]).to_frame()
    assert (frame.index.name, list(frame.index), frame.a["B"]) == ("dept", ["B", "C", "common"], 353)
    with pytest.raises(hgm.InputError, match="none of the 6 strata"):
        strata[6:]
