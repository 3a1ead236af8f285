import pandas as pd
import pytest

from hgm import InputError, TableDistribution
from hgm.tables.labels import Labels, align_odds
from hgm.tables.totals import without_totals

TABLE = pd.DataFrame([[1, 2, 3], [4, 5, 7]], index=["a", "b"], columns=["x", "y", "z"])
ROWS, COLS = TABLE.sum(axis=1), TABLE.sum(axis=0)
LABELS = Labels(("a", "b"), ("x", "y", "z"))


@pytest.mark.parametrize("p", [TABLE, TABLE.iloc[::-1, [2, 0, 1]], TABLE.T.iloc[::-1], pd.DataFrame(TABLE.to_numpy())])
def test_odds_follow_the_labels_of_the_margins(p):
    assert align_odds(ROWS, COLS, p) == ([[1, 2, 3], [4, 5, 7]], LABELS)


def test_case_matters_only_where_it_tells_labels_apart():
    assert align_odds(ROWS, COLS, TABLE.rename(columns=str.upper).iloc[:, ::-1])[0] == [[1, 2, 3], [4, 5, 7]]
    rows = pd.Series([1, 1], index=["Aa", "aa"])
    assert align_odds(rows, [2], pd.DataFrame([[1], [2]], index=["aa", "Aa"]))[0] == [[2], [1]]


def test_plain_margins_take_the_labels_of_p_or_numbers():
    assert align_odds([6, 16], [5, 7, 10], TABLE) == ([[1, 2, 3], [4, 5, 7]], LABELS)
    assert align_odds([6, 16], [22], None) == (None, Labels(("1", "2"), ("1",)))


def test_numeric_labels_match_however_they_are_written():
    rows = pd.Series([1, 2], index=[10.0, 9.5])
    assert align_odds(rows, [3], pd.DataFrame([[1], [2]], index=["9.50", "10"]))[0] == [[2], [1]]


@pytest.mark.parametrize(
    ("p", "message"),
    [
        (TABLE.rename(columns={"y": "w"}), "p has no column 'y'"),
        (TABLE.assign(w=1), "p has an extra column 'w'"),
        (TABLE.iloc[[0, 1, 1]], "row label 'b' is repeated"),
    ],
)
def test_labels_that_do_not_match_are_refused(p, message):
    with pytest.raises(InputError, match=message):
        align_odds(ROWS, COLS, p)


@pytest.mark.parametrize("name", ["All", "Total", "Grand Total", "Sum"])
@pytest.mark.parametrize("normalize", [False, True])
def test_totals_are_dropped(name, normalize):
    pairs = list("aabbbbb"), list("xyxyyzz")
    table = pd.crosstab(*pairs, margins=True, margins_name=name, normalize=normalize)
    assert without_totals(table).equals(table.iloc[:2, :3])


def test_all_may_be_a_category():
    table = TABLE.set_axis(["None", "Some", "All"], axis=1)
    table.iloc[0, 2] = 9
    assert without_totals(table).equals(table)


@pytest.mark.parametrize("name", ["All", "Total"])
def test_a_total_with_a_slip_is_refused(name):
    with pytest.raises(InputError, match=f"column '{name}' has 17 where the other columns add up to 16"):
        without_totals(TABLE.assign(**{name: [6, 17]}))


@pytest.mark.parametrize("margins", [(ROWS, COLS), (list(ROWS), list(COLS))])
def test_pmf_matches_a_table_by_label(margins):
    distribution = TableDistribution(*margins, TABLE)
    expected = distribution.pmf(TABLE.to_numpy())
    assert distribution.pmf(TABLE.iloc[::-1, ::-1]) == distribution.pmf(TABLE.T) == expected > 0
    with pytest.raises(InputError, match=r"^the table has no column 'y'"):
        distribution.pmf(TABLE.rename(columns={"y": "w"}))
    with pytest.raises(InputError, match=r"^the table is empty"):
        distribution.pmf(TABLE.iloc[:0])


def test_totals_are_neither_odds_nor_margins():
    assert align_odds(ROWS, COLS, TABLE.assign(All=[6, 16]))[0] == [[1, 2, 3], [4, 5, 7]]
    with pytest.raises(InputError, match="column sum 'All' is the total"):
        align_odds(ROWS, TABLE.assign(All=[6, 16]).sum(), None)


@pytest.mark.parametrize("names", [(["1", "2"], ["V1", "V2", "V3"]), (["[1,]", "[2,]"], ["[,1]", "[,2]", "[,3]"])])
def test_the_names_that_r_makes_up_are_no_labels(names):
    assert align_odds(ROWS, COLS, pd.DataFrame(TABLE.to_numpy(), *names)) == ([[1, 2, 3], [4, 5, 7]], LABELS)
