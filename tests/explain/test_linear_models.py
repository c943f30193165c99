import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from shrinkboost import SettingError, StreamClassifier, StreamRegressor, load


def counts(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.normal(40, 9, rows), "zone": random.choice(list("abc"), rows)})
    X["years"] = random.uniform(0.2, 1, rows)
    return X, random.poisson(X.years * np.exp(5 - X.age / 20 + 0.5 * (X.zone == "b")))


@pytest.fixture(scope="module")
def model():
    return StreamRegressor(loss="poisson", exposure="years").fit(*counts(20_000, 0))


def test_contributions_are_terms_less_their_means(model):
    X = counts(20_000, 0)[0]
    values = model.shap_values(X)
    np.testing.assert_allclose(np.exp(values.sum(axis=1)) * X.years, model.predict(X))
    np.testing.assert_allclose(values[:, 0], model.coef_[0] * (X.age - np.average(X.age, weights=X.years)), atol=0.01)


def test_a_fit_keeps_evidence_and_knows_its_own_rows(model, tmp_path):
    X, y = counts(5000, 1)
    low, high = model.predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.025)
    assert model.checks(*counts(20_000, 0)) is model.checks()
    model.report(tmp_path / "report.html", X, y)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Streaming linear model", "Yes, the model beats", "Partial dependence"))


def test_calibrating_does_not_interrupt_a_stream(tmp_path):
    plain, calibrated = (StreamRegressor(loss="poisson", exposure="years").partial_fit(*counts(900, 0)) for _ in "ab")
    calibrated.calibrate(*counts(300, 1)).save(tmp_path / "model.sb")
    X, loaded = counts(5, 2)[0], load(tmp_path / "model.sb")
    np.testing.assert_array_equal(loaded.predict_interval(X), calibrated.predict_interval(X))
    expected = plain.partial_fit(*counts(900, 3)).predict(X)
    for model in (calibrated, loaded):
        np.testing.assert_array_equal(model.partial_fit(*counts(900, 3)).predict(X), expected)
        with pytest.raises(SettingError, match="held-out rows"):
            model.predict_interval(X)


def test_importance_is_the_same_for_sparse_rows():
    X = scipy.sparse.random_array((400, 6), density=0.3, format="csr", rng=0)
    model = StreamClassifier().partial_fit(X, X @ np.arange(6) > 2)
    assert model.importance(X) == pytest.approx(model.importance(X.toarray()))
    halves = scipy.sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    assert model.importance(halves) == pytest.approx(model.importance(X))
    with pytest.raises(SettingError, match="Pass X"):
        model.importance()
