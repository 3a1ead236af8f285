import math
import pickle

import numpy as np
import pandas as pd
import pytest

import hgm
from hgm.models import summary
from hgm.report.layout import as_text
from tests.truth import DATA


def read(name):
    return pd.read_csv(DATA / f"{name}.csv", index_col=0)


def numbers_on_line(text, label):
    [line] = [line for line in text.splitlines() if line.startswith(label)]
    return [float(word) for word in line.removeprefix(label).split()]


def test_two_by_two_shows_the_usual_ratio_and_its_exact_interval():
    text = str(hgm.fit([[75, 285], [1, 1140]]))
    conditional, sample, _, low, high = numbers_on_line(text, "row 1 against row 2")
    assert (conditional, sample, low, high) == (298.973, 300, 51.5568, 12015.2)
    assert "exact" in text


def test_a_small_table_shows_profile_intervals_at_empty_cells_too():
    fit = hgm.fit(read("sleep_males"))
    text = as_text(fit.report(0.9))
    high = fit.confidence_interval(("24-25", "after 25"), (0, 1), confidence_level=0.9).high
    assert numbers_on_line(text, "24-25, under 6 hours") == pytest.approx([0, 0, math.inf, 0, high], rel=1e-5)
    assert all(part in text for part in ["90% low", "from the profile likelihood", *fit.notes])


def test_a_larger_table_shows_wald_intervals_unless_asked():
    fit = hgm.fit(read("titanic_survived_by_class").T.assign(Other=[9, 8, 7, 6], Last=[1, 2, 3, 4]))
    rows, cols = ("1st", "Crew"), ("Yes", "No")
    ratio, error = fit.odds_ratio(rows, cols), fit.standard_error(rows, cols)
    limits = ratio * np.exp([-1.959964 * error, 1.959964 * error])
    expected = [ratio, 203 * 673 / (122 * 212), error, *limits]
    assert numbers_on_line(str(fit), "1st, Yes") == pytest.approx(expected, rel=5e-4)
    assert "Wald intervals." in str(fit)
    asked = numbers_on_line(as_text(fit.report(profile=True)), "1st, Yes")
    assert asked[3:] == pytest.approx(fit.confidence_interval(rows, cols), rel=1e-5)


def test_costly_standard_errors_give_way_to_large_sample_ones(monkeypatch):
    monkeypatch.setattr(summary, "_PATIENCE_SECONDS", 1e-9)
    table = np.random.default_rng(0).integers(1, 9, (2, 150))
    text = str(hgm.fit(table))
    assert numbers_on_line(text, "1, 2 ")[2] == pytest.approx(math.sqrt((1 / table[:, :2]).sum()), rel=5e-4)
    assert "large-sample" in text


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ([[0, 0], [0, 0]], "The table is empty"),
        ([[5, 0], [5, 0]], "Empty column 2"),
        ([[1, 2, 3]], "only this table"),
        ([[3, 0, 0], [0, 1, 2], [0, 2, 1]], "Empty cells (1, 2), (1, 3), (2, 1), (3, 1)"),
        ([[5, 1e-200], [1e-200, 5]], "profile likelihood"),
    ],
)
def test_degenerate_tables_print_their_reason(table, reason):
    assert reason in str(hgm.fit(table))


def test_labels_stay_text_in_html():
    assert "<b>" not in hgm.fit(pd.DataFrame([[1, 0], [3, 4]], index=["<b>", "x"]))._repr_html_()


def test_a_fit_pickles():
    fit = hgm.fit(read("drugs"))
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


def test_printing_a_long_table_does_not_take_gigabytes():
    table = [[1 + j % 7 for j in range(2000)], [1 + j % 5 for j in range(2000)]]
    assert "large-sample" in repr(hgm.fit(table))
