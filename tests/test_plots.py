import io

import numpy as np
import pandas as pd
import pytest

import hgm
from hgm.plots import new_axes, plot_check, plot_expected, plot_likelihood


@pytest.fixture
def ax():
    axes = new_axes(for_file=True)
    yield axes
    axes.figure.savefig(io.BytesIO())


def points(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xdata().tolist()


def test_expected_counts_follow_the_labels(ax):
    table = pd.DataFrame([[1, 3], [2, 6]], [r"$\nonsense$", "b"], ["x", "y"]) + np.eye(2, dtype=int)
    plot_expected(table.iloc[::-1], hgm.TableDistribution(table.sum(axis=1), table.sum()), ax=ax)
    assert points(ax, "observed") == [2, 3, 2, 7]
    assert points(ax, "expected") == pytest.approx([20 / 14, 50 / 14, 36 / 14, 90 / 14])


def test_a_large_table_shows_the_cells_that_differ_most(ax):
    table = np.ones((8, 8), dtype=int)
    table[7, 7] = 50
    plot_expected(table, ax=ax)
    assert (len(points(ax, "observed")), points(ax, "observed")[-1]) == (30, 50)


def test_the_likelihood_is_the_probability_of_the_table(ax):
    plot_likelihood(hgm.fit([[1, 0], [0, 1]]), ax=ax)
    ratios, heights = ax.lines[0].get_data()
    assert heights == pytest.approx(ratios / (1 + ratios))
    assert ax.collections[0].get_paths()[0].vertices[:, 0].min() == pytest.approx(0.025 / 0.975)


def test_an_odds_ratio_without_data_is_refused(ax):
    with pytest.raises(hgm.InputError, match="say nothing"):
        plot_likelihood(hgm.fit([[0, 0], [3, 4]]), ax=ax)


def test_estimates_stand_at_their_scores(ax):
    check = hgm.crosscheck([2, 2], [2, 2], estimate=[[1.1, 0.9], [2, 9]], stderr=[[0.1] * 2] * 2)
    plot_check(check, ax=ax)
    passed, failed = (bars.lines[0].get_xdata().tolist() for bars in ax.containers)
    assert (passed, failed) == (pytest.approx([1, -1]), pytest.approx([10]))
    assert [23, 3] in [point for marks in ax.collections for point in marks.get_offsets().tolist()]


@pytest.mark.parametrize("method", ["profile", "exact"])
def test_the_likelihood_names_its_kind_of_interval(ax, method):
    plot_likelihood(hgm.fit(hgm.load_table("drugs")), method=method, ax=ax)
    assert ax.collections[0].get_label().startswith(f"95% {method} interval")
