import numpy as np
import pytest

from shrinkboost.data.binning import empty_codes
from shrinkboost.machine.team import ALONE
from shrinkboost.shards import histograms
from shrinkboost.shards.growing import AHEAD
from shrinkboost.shards.layout import TILE, Layout


@pytest.mark.parametrize("values", [1, 2, 3, 4, 255])
@pytest.mark.parametrize("columns", [*range(1, TILE + 1), 41])
def test_each_bin_has_its_rows_sum(values, columns):
    rng = np.random.default_rng(values)
    codes = empty_codes(columns, 999)
    codes[:, :999] = rng.integers(values + 1, size=(columns, 999))
    layout, packed = Layout.of([values + 1] * columns), rng.integers(-(1 << 40), 1 << 40, 999)
    lists, room = np.zeros((2, 999 + AHEAD), np.uint32), layout.room(1)
    lists[0, :999] = range(999)
    job, span, by_row = np.zeros((1, 3), int), np.array([[[0, 999]]]), histograms.RowCodes.of(codes, 999, layout, ALONE)
    near = histograms.NodeRows(by_row, packed, lists, span)
    histograms.accumulate(ALONE, job, 0, 0, near, room, layout.room(1), np.empty(1, int))
    found = room.reshape(-1, values + 1, TILE).transpose(0, 2, 1).reshape(-1, values + 1)
    assert found[:columns].tolist() == [[packed[line[:999] == c].sum() for c in range(values + 1)] for line in codes]
    assert not found[columns:].any()
