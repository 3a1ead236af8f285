import numpy as np
import pytest

from hgm.problem.forest import Forest, around


def margins(table):
    return np.concatenate([table.sum(axis=1), table.sum(axis=0)])


@pytest.mark.parametrize("seed", range(20))
def test_cycles_keep_the_margins_and_flows_change_them(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 7, 2)
    values = rng.integers(1, 50, shape) * (rng.random(shape) < 0.5)
    forest, on_forest = Forest.heaviest(values), np.zeros(shape, int)
    for cell, flow in forest.flows().items():
        on_forest[cell] = flow @ margins(values)
    np.testing.assert_array_equal(margins(on_forest), margins(values))
    for cell in map(tuple, np.argwhere(forest.free).tolist()):
        cycle, signs = forest.cycle(cell), np.zeros(shape, int)
        signs[tuple(np.transpose(list(cycle)))] = list(cycle.values())
        assert not margins(signs).any()
        assert values[cell] == values[signs != 0].min()
        assert around(cycle, values) == forest.cycle_sums(values)[cell]
