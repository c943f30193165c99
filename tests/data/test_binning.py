import numpy as np
import pytest
from scipy import sparse

from shrinkboost.data import cells as cells_module
from shrinkboost.data.binning import Binner
from shrinkboost.data.cells import UNSEEN, Cells
from shrinkboost.data.features import LevelFeature, NumberFeature, Pair
from shrinkboost.machine.team import ALONE, Team

LAYOUTS = {
    "rows": lambda X: Cells(len(X), given=X),
    "columns": lambda X: Cells(len(X), given=np.asfortranarray(X)),
    "backwards": lambda X: Cells(len(X), given=X[::-1, ::-1].copy()[::-1, ::-1]),
    "strided": lambda X: Cells(len(X), given=X.repeat(2, axis=0)[::2]),
    "sparse": lambda X: Cells(len(X), given=sparse.csr_array(X)),
    "apart": lambda X: Cells(len(X), {i: line.astype(float) if i % 2 else line for i, line in enumerate(X.T)}),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_codes_count_the_edges_below(layout, dtype, rng, monkeypatch):
    monkeypatch.setattr(cells_module, "_DENSE_CELLS", 3000)
    edges = [np.sort(rng.normal(size=size)) for size in (0, 1, 15, 16, 17, 254)] + [np.array([-1e300, 1e-300, 1e300])]
    near = np.concatenate(edges[:-1]).astype(dtype)
    values = np.r_[near, np.nextafter(near, 9), np.nextafter(near, -9), np.nan, np.inf, -np.inf, 0, -0.0]
    X = np.column_stack([rng.permutation(values) for _ in edges]).astype(dtype)
    features = [NumberFeature(column, own) for column, own in enumerate(edges)][::-1]
    with Team(3) as team:
        codes = Binner(features).codes(LAYOUTS[layout](X), team.crew)[:, : len(X)]
    for line, feature in zip(codes, features, strict=True):
        column = X[:, feature.column].astype(np.float64)
        assert np.array_equal(line, np.where(np.isnan(column), 0, 1 + feature.edges.searchsorted(column)))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.int64])
@pytest.mark.parametrize("layout", ["rows", "columns", "backwards"])
def test_integers_are_binned_where_they_lie(layout, dtype, rng):
    X = rng.integers(-128, 256, (700, 3)).astype(dtype)
    features = [NumberFeature(column, np.linspace(-100, 200, size)) for column, size in enumerate((4, 61, 254))]
    codes = Binner(features).codes(LAYOUTS[layout](X), ALONE)[:, : len(X)]
    assert codes.tolist() == [(1 + each.edges.searchsorted(X[:, each.column])).tolist() for each in features]


def test_levels_and_pairs_are_looked_up():
    cells = Cells(4, {0: np.array([2, 3, UNSEEN, 3], np.int32), 1: np.array([2, 2, 2, 3], np.int32)})
    pair = Pair((0, 1), np.unique(Pair.combine(cells.take(slice(2)), (0, 1))))
    features = [LevelFeature(source, np.array([0, 5, 6, 7], np.uint8)) for source in (0, pair)]
    assert Binner(features).codes(cells, ALONE)[:, :4].tolist() == [[6, 7, 0, 7], [6, 7, 0, 0]]
