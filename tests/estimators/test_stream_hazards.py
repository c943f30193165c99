"""What goes wrong in other streaming learners."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from streaming import PLAIN, in_batches, labels, linear_rows, noisy, saved_bytes

from shrinkboost import DataError, ShrinkboostWarning, StreamClassifier, StreamRegressor, load
from shrinkboost.sgd import slots, spool


def test_raw_units_and_a_late_flag():
    random, rows = np.random.default_rng(0), 20_000
    flag = (np.arange(rows) >= 600) & (random.random(rows) < 0.2)
    X = np.c_[random.uniform(18, 80, rows), random.lognormal(15, 0.5, rows), flag]
    y = noisy(X @ [0.05, 1e-6, 2])
    model = in_batches(StreamRegressor(), X, y, 100)
    np.testing.assert_allclose(
        model.coef_, LinearRegression().fit(X / X.std(axis=0), y).coef_ / X.std(axis=0), rtol=0.03
    )
    for factors in ([1e6, 1, 1], [1, 1e-6, 1], [1, 1, 1e6], [1, 1, 1e-6]):
        rescaled = in_batches(StreamRegressor(), X * factors, y, 100)
        np.testing.assert_allclose(rescaled.predict(X * factors), model.predict(X), atol=1e-4)


def test_a_column_that_opens_blank():
    X, scores = linear_rows(6000)
    X[:1000, 0] = np.nan
    model = in_batches(StreamRegressor(), X + 1e6, noisy(scores), 300)
    np.testing.assert_allclose(model.coef_[:5], np.linspace(1, -1, 5), atol=0.06)


def test_counts_that_open_with_zeros():
    X, scores = linear_rows(20_000)
    model = StreamRegressor(loss="poisson").partial_fit(X[:600], np.zeros(600))
    model.partial_fit(X, np.random.default_rng(1).poisson(np.exp(scores / 2)))
    np.testing.assert_allclose(model.coef_, np.linspace(0.5, -0.5, 5), atol=0.03)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_a_target_in_an_absurd_unit_is_refused(unit):
    X, scores = linear_rows(1000)
    with pytest.raises(DataError, match="Change its unit"):
        StreamRegressor().partial_fit(X, scores * unit)


def test_a_column_that_drifts():
    X, scores = linear_rows(50_000)
    X, y = np.c_[X, 1.7e9 + np.arange(50_000)], noisy(scores + np.arange(50_000) / 10_000)
    model = StreamRegressor().partial_fit(X, y)
    np.testing.assert_allclose(model.coef_, [*np.linspace(1, -1, 5), 1e-4], atol=0.03)
    assert np.mean((model.predict(X) - y) ** 2) < 1.03


def test_a_stream_longer_than_its_counts_can_hold(monkeypatch):
    monkeypatch.setattr(slots, "_REMEMBERED", 2000)
    X, scores = linear_rows(20_000)
    X = sparse.csr_array(np.c_[X + 3, X[:, 0] > 1])
    model = StreamRegressor().partial_fit(X, noisy(scores))
    assert np.mean((model.predict(X) - scores) ** 2) < 0.005


@pytest.mark.parametrize("chunk_bytes", [50_000, 1 << 30])
def test_a_file_sorted_by_label(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(spool, "CHUNK_BYTES", chunk_bytes)
    X, scores = linear_rows(10_000)
    y = labels(scores)
    order = np.argsort(-y)
    batches = ((X[rows], y[rows]) for rows in np.split(order, 20))
    exact = log_loss(y, LogisticRegression().fit(X, y).predict_proba(X))
    assert log_loss(y, StreamClassifier().fit(batches).predict_proba(X)) < 1.005 * exact
    pd.DataFrame(X).add_prefix("x").assign(y=y).iloc[order].to_csv(tmp_path / "a.csv", index=False)
    model = StreamClassifier(max_iter=1).fit(tmp_path / "a.csv", "y")
    assert log_loss(y, model.predict_proba(pd.DataFrame(X).add_prefix("x"))) < 1.005 * exact


@pytest.mark.parametrize("kind", [StreamClassifier, StreamRegressor])
def test_a_sorted_stream_warns_once(kind):
    X, scores = linear_rows(3000)
    y = labels(scores) if kind is StreamClassifier else noisy(scores)
    with pytest.warns(ShrinkboostWarning, match="look sorted") as caught:
        in_batches(kind(), X[np.argsort(y)], np.sort(y), 50).predict(X)
    assert len(caught) == 1


@pytest.mark.parametrize("row", [0, 300, 2500, 4990])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e12, 1e300])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_wild_value(form, value, row):
    X, scores = linear_rows(5000)
    wild = X.copy()
    wild[row, 0] = value
    model = in_batches(StreamRegressor(), form(wild), noisy(scores), 500)
    assert np.mean((model.predict(X) - scores) ** 2) < 0.01


@pytest.mark.parametrize("row", [0, 3, 2500, 4990])
def test_one_wild_target_or_value_over_many_epochs(row):
    X, scores = linear_rows(5000)
    y, wild = noisy(scores), X.copy()
    y[row], wild[row + 1, 0] = 1e12, 1e12
    for model in (in_batches(StreamRegressor(), wild, y, 500), StreamRegressor().fit(wild, y)):
        assert np.mean((model.predict(X) - scores) ** 2) < 0.06


@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
@pytest.mark.parametrize("opening", [10, 700])
def test_classes_may_come_late(opening, loss):
    X = linear_rows(8000)[0]
    y = np.array(["low", "mid", "high"])[
        np.digitize(X[:, 0] + X[:, 1], [-0.5, 0.5]) if loss == "log_loss" else X[:, :3].argmax(axis=1)
    ]
    model = StreamClassifier(loss=loss).partial_fit(X[y == "mid"][:opening], ["mid"] * opening)
    assert model.predict(X[:2]).tolist() == ["mid", "mid"]
    two = np.flatnonzero(y != "high")[:2000]
    assert model.partial_fit(X[two], y[two]).score(X[two], y[two]) > 0.9
    model.partial_fit(X[:0], y[:0]).partial_fit(X[two[:1]], y[two[:1]], classes=["high"])
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert model.score(X[two], y[two]) > 0.9
    assert model.partial_fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("settings", [{}, PLAIN, {"alpha": 0.01, "l1_ratio": 0.5, "loss": "huber"}])
@pytest.mark.parametrize("cut", [100, 1500])
def test_saving_between_batches_changes_nothing(tmp_path, cut, settings):
    X, scores = linear_rows(3000)
    frame = pd.DataFrame(
        {"a": X[:, 0], "b": np.where(X[:, 1] > 1, np.nan, X[:, 1]), "k": (X[:, 2] * 4).round().astype(str)}
    )
    y = noisy(scores)
    unbroken = StreamRegressor(**settings).partial_fit(frame[:cut], y[:cut])
    unbroken.save(tmp_path / "a.sb")
    resumed = load(tmp_path / "a.sb").partial_fit(frame[cut:], y[cut:])
    assert saved_bytes(resumed, tmp_path) == saved_bytes(unbroken.partial_fit(frame[cut:], y[cut:]), tmp_path)


@pytest.mark.parametrize("rows", [100, 1000])
def test_weightless_and_refused_batches_change_nothing(tmp_path, rows):
    X, scores = linear_rows(rows)
    known, new = {"a": X[:, 0], "k": ["old"] * rows}, {"a": [1.0, 2.0], "k": ["new", "newer"]}
    model = StreamClassifier().partial_fit(known, labels(scores))
    before = saved_bytes(model, tmp_path)
    model.partial_fit(new, [7, 8], sample_weight=[0, 0])
    refused = [
        (new, [7, np.nan]),
        (new, [7, 8], None, [1, -1]),
        (new, ["yes", "no"]),
        (new, [0.25, 0.5]),
        (new | {"a": ["1", "two"]}, [7, 8]),
        ({"k": ["new", "newer"]}, [7, 8]),
    ]
    for batch in refused:
        with pytest.raises(DataError):
            model.partial_fit(*batch)
    assert saved_bytes(model, tmp_path) == before


@pytest.mark.parametrize("settings", [{}, PLAIN, {"alpha": 0.001, "l1_ratio": 0.2, "batch_size": 4}])
def test_sparse_and_dense_give_the_same_model(settings):
    random = np.random.default_rng(0)
    X = (random.normal(size=(4000, 30)) + 1) * (random.random((4000, 30)) < np.linspace(0.02, 1, 30))
    y = labels(X @ random.normal(size=30) / 3)
    X[random.random(X.shape) < 0.001] = np.nan
    dense = StreamClassifier(**settings).partial_fit(X, y)
    for first, second in (
        (sparse.csr_array, sparse.csc_matrix),
        (sparse.csr_array, np.asarray),
        (np.asfortranarray, sparse.csr_array),
    ):
        mixed = (
            StreamClassifier(**settings).partial_fit(first(X[:2000]), y[:2000]).partial_fit(second(X[2000:]), y[2000:])
        )
        np.testing.assert_allclose(mixed.predict_proba(first(X)), dense.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("rows", [1, 5, 50])
def test_a_few_more_rows_do_not_undo_a_fit(rows):
    X, scores = linear_rows(8000, 8)
    model = StreamClassifier(n_jobs=1).fit(X[:5000], (y := labels(scores))[:5000])
    before = model.predict_proba(X)
    model.partial_fit(X[5000 : 5000 + rows], y[5000 : 5000 + rows])
    assert 0 < np.abs(model.predict_proba(X) - before).mean() < 0.01


def test_a_named_weight_column_weighs_the_validation_rows_too():
    X, scores = linear_rows(400, 1)
    rows = {"x": X[:, 0], "y": noisy(scores), "w": np.arange(400) % 7}
    named, given = (
        StreamRegressor(max_iter=2).fit(rows, "y", "w", X_val=rows, sample_weight_val=weight) for weight in (None, "w")
    )
    assert named.path_.table() == given.path_.table()
