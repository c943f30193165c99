import numpy as np
import pytest
from scipy import sparse

from shrinkboost.losses.target import Target
from shrinkboost.sgd import spool
from shrinkboost.sgd.batch import Batch, join


def numbered(first, last):
    """Row i has i as its target and in its dense column, and i % 3 entries of value i."""
    rows = np.arange(first, last, dtype=np.float64)
    counts = rows.astype(int) % 3
    values, starts = rows.repeat(counts), np.r_[0, counts.cumsum()]
    return Batch(rows[:, None], starts, np.ones(len(values), np.int32), values, Target(rows, rows + 1))


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(("chunk_bytes", "runs"), [(20_000, 64), (7000, 15), (1 << 30, 64)])
def test_each_row_comes_once_and_whole(monkeypatch, chunk_bytes, runs, shuffled):
    monkeypatch.setattr(spool, "_MOST_RUNS", runs)
    monkeypatch.setattr(spool, "CHUNK_BYTES", chunk_bytes)
    kept = spool.Spool(0, shuffled)
    for first in range(0, 6000, 150):
        kept.add(numbered(first, first + 150))
    kept.finish(None)
    held, epoch, again = kept.lowest(0.2), join(list(kept.parts(0, 0.2))), join(list(kept.parts(1, 0.2)))
    kept.close()
    rows = join([held, epoch])
    y = rows.target.y
    np.testing.assert_array_equal(np.sort(y), np.arange(6000))
    np.testing.assert_array_equal(rows.dense[:, 0], y)
    np.testing.assert_array_equal(rows.target.weight, y + 1)
    np.testing.assert_array_equal(sparse.csr_array((rows.values, rows.slots, rows.starts)).sum(axis=1), y * (y % 3))
    assert len(held) == pytest.approx(1200, abs=100)
    if shuffled:
        np.testing.assert_allclose(epoch.target.y[:4000].reshape(20, -1).mean(axis=1), 3000, rtol=0.15)
        assert not np.array_equal(epoch.target.y, again.target.y)
    else:
        assert (np.diff(epoch.target.y) > 0).all()
