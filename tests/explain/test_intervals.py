import numpy as np
import pytest

from shrinkboost import BoostClassifier, BoostRegressor, DataError, SettingError

PLAIN = {"learning_rate": 0.3, "n_estimators": 20, "max_depth": 3}


def noisy(rows, seed):
    """The noise grows with a column that has no effect on the mean."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, 4))
    return X, 3 * X[:, 0] + (0.2 + np.abs(X[:, 1])) * random.normal(size=rows)


def covered(ends, y):
    return (ends[:, 0] <= y) & (y <= ends[:, 1])


def test_intervals_cover_as_asked_in_quiet_rows_and_in_noisy_ones():
    model, (X, y) = BoostRegressor(learning_rate=0.3, max_depth=3).fit(*noisy(6000, 0)), noisy(20_000, 1)
    for coverage in (0.5, 0.9, 0.99):
        assert covered(model.predict_interval(X, coverage), y).mean() == pytest.approx(coverage, abs=0.02)
    ends, quiet, loud = model.predict_interval(X), np.abs(X[:, 1]) < 0.2, np.abs(X[:, 1]) > 0.8
    assert np.diff(ends[loud]).mean() > 2.5 * np.diff(ends[quiet]).mean()
    assert [covered(ends, y)[part].mean() for part in (quiet, loud)] == pytest.approx([0.9, 0.9], abs=0.03)


def test_few_held_out_rows_still_cover_on_average():
    model, (X, y) = BoostRegressor(**PLAIN).fit(*noisy(500, 0)), noisy(1000, 1)
    shares = [covered(model.calibrate(*noisy(59, seed)).predict_interval(X), y).mean() for seed in range(2, 152)]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.012)


def test_with_no_noise_factor_the_ends_are_order_statistics():
    X, random = np.zeros((138, 1)), np.random.default_rng(0)
    y = random.normal(size=len(X))
    model = BoostRegressor(**PLAIN).fit(X[:99], y[:99], X_val=X[99:], y_val=y[99:])
    np.testing.assert_allclose(model.predict_interval(X[:1]), [np.sort(y[99:])[[1, -2]]])


@pytest.mark.parametrize(("mean", "from_zero"), [(2, True), (500, False)])
def test_intervals_are_for_totals_whatever_the_weights(mean, from_zero):
    def counts(seed):
        random = np.random.default_rng(seed)
        X = {"x": random.uniform(size=8000), "years": random.uniform(0.1, 1, 8000)}
        return X, random.poisson(mean * X["years"] * (0.5 + X["x"])), random.uniform(1, 50, 8000)

    model = BoostRegressor(loss="poisson", exposure="years", learning_rate=0.3, max_depth=2).fit(*counts(0))
    ends = model.predict_interval((test := counts(1))[0])
    assert covered(ends, test[1]).mean() == pytest.approx(0.9, abs=0.015)
    assert (ends[:, 0] == 0).all() if from_zero else (ends[:, 0] > 0).all()


def test_what_cannot_be_answered_is_refused():
    X, y = noisy(200, 0)
    model = BoostRegressor(**PLAIN).fit(X, y)
    with pytest.raises(SettingError, match="X_val"):
        model.predict_interval(X)
    model.calibrate(*noisy(30, 1))
    with pytest.raises(DataError, match="needs 199 held-out rows"):
        model.predict_interval(X, 0.99)
    with pytest.raises(SettingError, match="between 0 and 1"):
        model.predict_interval(X, 90)
    with pytest.raises(SettingError, match="for regressors"):
        BoostClassifier(**PLAIN).fit(X, y > 0).predict_interval(X)


def test_more_rounds_drop_the_old_calibration():
    model = BoostRegressor(**PLAIN, warm_start=True).fit(*noisy(200, 0)).calibrate(*noisy(100, 1))
    with pytest.raises(SettingError, match="held-out rows"):
        model.set_params(n_estimators=25).fit(*noisy(200, 0)).predict_interval(noisy(5, 2)[0])
