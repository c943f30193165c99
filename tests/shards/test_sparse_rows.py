import numpy as np
import pytest
import scipy.sparse

from shrinkboost import BoostRegressor
from shrinkboost.data.edges import find_edges
from shrinkboost.shards import histograms


@pytest.mark.parametrize("threads", [1, 3])
def test_storing_only_unusual_codes_changes_nothing(monkeypatch, threads):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3001, 75))
    X[:, 20:] = np.where(rng.random((3001, 55)) < 0.08, X[:, 20:].round(1), [np.nan] * 25 + [0.0] * 30)
    y, stored, sparse = np.nan_to_num(X) @ rng.normal(size=75), [], histograms._sparse
    monkeypatch.setattr(histograms, "_sparse", lambda *arguments: stored.append(1) or sparse(*arguments))
    model = BoostRegressor(learning_rate=0.3, n_estimators=15, subsample=0.8, n_jobs=threads)
    thin = model.fit(X, y).predict(X)
    monkeypatch.setattr(histograms, "_SPARSE_LANES", 1000)
    assert np.array_equal(model.fit(X, y).predict(X), thin)
    assert stored == [1]


def test_a_sparse_matrix_with_repeated_entries_is_its_dense_self():
    rng = np.random.default_rng(1)
    values, columns = rng.normal(size=9000), rng.integers(60, size=9000)
    values[::50], values[7::90] = 0, np.nan
    X = scipy.sparse.csr_matrix((values, columns, np.arange(0, 9001, 6)), shape=(1500, 5000))
    dense = X.toarray()
    y = np.nan_to_num(dense[:, :10]).sum(axis=1)
    model = BoostRegressor(learning_rate=0.3, n_estimators=10)
    expected = model.fit(dense, y).predict(dense)
    assert np.array_equal(model.predict(X), expected)
    assert np.array_equal(model.fit(X, y).predict(dense), expected)
    assert X.nnz == 9000


@pytest.mark.parametrize("zeros", [1, 30, 5000])
def test_counted_zeros_cut_as_listed_ones(zeros):
    values = np.random.default_rng(2).normal(size=600)
    assert np.array_equal(find_edges(values, 255, zeros), find_edges(np.r_[values, np.zeros(zeros)], 255))
