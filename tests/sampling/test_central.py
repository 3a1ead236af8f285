import numpy as np
import pytest

import hgm
from hgm.sampling import central, inversion
from tests.sampling.test_draw import assert_margins, fit_to_law
from tests.truth import direct_law

WAYS = [central._in_batches, central._by_shuffling, central._row_by_row, inversion.draw]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("rows", "cols"),
    [([3, 4, 2], [2, 4, 3]), ([0, 9, 0, 1], [1, 8, 1]), ([60, 68], [90, 38]), ([7, 1, 0], [1, 1, 5, 1])],
)
def test_every_way_follows_the_full_law(way, rows, cols):
    draws = way(np.array(cols), np.tile(rows, (20_000, 1)), np.random.default_rng(0))
    law = direct_law(rows, cols, [[1] * len(cols)] * len(rows))
    assert fit_to_law(np.ascontiguousarray(draws), law) > 1e-4


@pytest.mark.parametrize("way", WAYS)
def test_each_table_has_its_own_row_sums(way):
    rng = np.random.default_rng(0)
    rows = rng.multinomial(12, [0.1, 0.6, 0.3], 50)
    assert_margins(way(np.array([5, 1, 6]), rows, rng), rows, [5, 1, 6])


def test_inversion_at_its_largest_total():
    table = np.array([[2**19, 3, 10**5], [7, 0, 2**18], [10**5, 1, 0]])
    rows, cols = table.sum(axis=1), table.sum(axis=0)
    draws = inversion.draw(cols, np.tile(rows, (50_000, 1)), np.random.default_rng(0))
    assert hgm.crosscheck(rows, cols, draws=draws).ok


def test_a_compiled_run_has_one_result_for_any_number_of_workers():
    sums = [400] * 8
    assert central.choose_central(8, sums, 70_000).draw.func is inversion.draw
    one, two = (hgm.TableDistribution(sums, sums, workers=n).rvs(70_000, rng=0) for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert_margins(one, sums, sums)
