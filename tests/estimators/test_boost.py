from functools import partial

import numpy as np
import pytest
from samples import EVERY_LOSS, REGRESSION_LOSSES, classifier, mixed, numbers, outputs, problem, regressor, weights
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.exceptions import NotFittedError

from shrinkboost import BoostRegressor, DataError, SettingError

X, Y = numbers()
FRAME, TARGET = mixed()
HIGH, BAND = Y > 1.5, np.digitize(Y, [0.7, 1.5])


def test_the_rate_scales_the_trees_and_never_the_start():
    half, whole = (regressor(learning_rate=rate, n_estimators=1).fit(X, Y + 100).predict(X) for rate in (0.5, 1.0))
    np.testing.assert_allclose(half - 100 - Y.mean(), (whole - 100 - Y.mean()) / 2, atol=1e-10)


def test_zero_trees_give_the_best_constant():
    assert regressor(n_estimators=0).fit(X, Y, weights()).predict(X) == pytest.approx(np.average(Y, weights=weights()))
    assert regressor(n_estimators=0, loss="absolute_error").fit(X, Y).predict(X) == pytest.approx(np.median(Y))
    assert classifier(n_estimators=0).fit(X, BAND).predict_proba(X)[0] == pytest.approx(np.bincount(BAND) / 600)


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
@pytest.mark.parametrize("rows", [1, 2, 600])
def test_a_constant_target_is_predicted(loss, rows):
    assert regressor(loss=loss).fit(X[:rows], [3] * rows).predict(X) == pytest.approx(3)


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        ("squared_error", metrics.r2_score),
        ("absolute_error", metrics.d2_absolute_error_score),
        ("poisson", partial(metrics.d2_tweedie_score, power=1)),
        ("gamma", partial(metrics.d2_tweedie_score, power=2)),
        ("tweedie", partial(metrics.d2_tweedie_score, power=1.5)),
        ("quantile", partial(metrics.d2_pinball_score, alpha=0.8)),
        ("binary", metrics.accuracy_score),
        ("multiclass", metrics.accuracy_score),
    ],
)
def test_score_is_the_share_of_the_loss_explained_or_the_accuracy(loss, metric):
    model, y = problem(loss, Y)
    expected = metric(y[300:], model.fit(X[:300], y[:300]).predict(X[300:]), sample_weight=weights(300))
    assert model.score(X[300:], y[300:], weights(300)) == pytest.approx(expected)


def test_rows_without_a_claim_can_be_scored():
    assert regressor(loss="poisson").fit(X, Y).score(X, 0 * Y) == 0


def test_accuracy_matches_labels_by_value_and_counts_new_ones_as_wrong():
    model = classifier().fit(X, HIGH)
    right = model.predict(X) == HIGH
    assert model.score(X, HIGH.astype(int)) == model.score(X, HIGH.astype(str)) == right.mean()
    assert model.score(X, np.where(HIGH, 7, 0)) == (right & ~HIGH).mean()


@pytest.mark.parametrize("estimator", [regressor, classifier])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [((X[:0], HIGH[:0]), "0 rows"), ((X, HIGH, 0 * Y), "zero"), ((X, np.where(HIGH, np.nan, 0)), "missing")],
)
def test_score_refuses_what_it_cannot_judge(estimator, arguments, message):
    with pytest.raises(DataError, match=message):
        estimator().fit(X, HIGH).score(*arguments)


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_stages_are_the_shorter_fits_and_end_at_the_prediction(loss):
    model, y = problem(loss, TARGET, n_estimators=6)
    stages = list(getattr(model.fit(FRAME, y), "staged_predict_proba", model.staged_predict)(FRAME))
    assert len(stages) == model.n_estimators_ == 6
    assert np.array_equal(stages[-1], outputs(model, FRAME))
    assert np.array_equal(list(model.staged_predict(FRAME))[-1], model.predict(FRAME))
    shorter = model.set_params(n_estimators=3).fit(FRAME, y)
    np.testing.assert_allclose(stages[2] * np.exp(shorter.model_.balance), outputs(shorter, FRAME))


def test_probabilities_follow_from_the_decision_function():
    two, three = classifier().fit(X, HIGH), classifier().fit(X, BAND)
    np.testing.assert_allclose(two.predict_proba(X)[:, 1], expit(two.decision_function(X)))
    np.testing.assert_allclose(three.predict_proba(X), softmax(three.decision_function(X), axis=1))


def test_probabilities_are_the_true_ones(rng):
    x = rng.integers(3, size=30_000)
    y = rng.random(len(x)) < np.array([0.02, 0.3, 0.9])[x]
    predicted = classifier(n_estimators=60).fit(x[:, None], y).predict_proba([[0], [1], [2]])[:, 1]
    np.testing.assert_allclose(predicted, np.bincount(x, y) / np.bincount(x), rtol=1e-3)


def test_the_threshold_may_be_moved_after_the_fit():
    model = classifier().fit(X, HIGH)
    for threshold in (0, 0.1, 0.5, 1.0):
        expected = model.predict_proba(X)[:, 1] > threshold
        assert np.array_equal(model.set_params(threshold=threshold).predict(X), expected)
    with pytest.raises(SettingError, match="threshold"):
        model.set_params(threshold=50.0).predict(X)


@pytest.mark.parametrize(
    ("class_weight", "factors"),
    [("balanced", 1 / np.bincount(BAND, weights())), ({2: 5}, [1, 1, 5]), ({"0": 2, 1: 3, 2.0: 4, 9: 1}, [2, 3, 4])],
)
def test_class_weights_multiply_the_rows_weights(class_weight, factors):
    expected = classifier().fit(X, BAND, weights() * np.take(factors, BAND)).predict_proba(X)
    np.testing.assert_allclose(classifier(class_weight=class_weight).fit(X, BAND, weights()).predict_proba(X), expected)


def test_importances_follow_the_columns_of_x():
    model = regressor(offset="noise").fit(FRAME.assign(noise=0.0), 3 * FRAME["age"] + (FRAME["region"] == "west"))
    shares = dict(zip(FRAME, model.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1)
    assert (shares["noise"], shares["age"]) == (0, pytest.approx(0.97, abs=0.02))
    assert shares["region"] > 5 * max(shares["power"], shares["shop"])


def test_nine_deciles_are_ordered_in_every_row(rng):
    y, deciles = X[:200, 0] + 3 * rng.normal(size=200), np.arange(1, 10) / 10
    predicted = regressor(loss="quantile", quantile=deciles, min_samples_leaf=5).fit(X[:200], y).predict(X)
    assert (np.diff(predicted) >= 0).all()
    assert predicted.shape == (600, 9)


def test_quantiles_cover_their_share_of_the_training_rows():
    X, y = numbers(8000)
    model = regressor(loss="quantile", quantile=[0.1, 0.5, 0.9], max_depth=3, n_estimators=60).fit(X, y)
    np.testing.assert_allclose((y[:, None] < model.predict(X)).mean(axis=0), [0.1, 0.5, 0.9], atol=0.005)


@pytest.mark.parametrize(("power", "loss"), [(1, "poisson"), (2, "gamma")])
def test_tweedie_ends_in_poisson_and_gamma(power, loss):
    expected = regressor(loss=loss).fit(X, Y).predict(X)
    assert np.array_equal(regressor(loss="tweedie", power=power).fit(X, Y).predict(X), expected)
    nearly = regressor(loss="tweedie", power=power + (1.5 - power) * 1e-6).fit(X, Y)
    assert np.abs(nearly.predict(X) / expected - 1).mean() < 0.02


def test_defaults_passed_by_name_and_a_second_fit_change_nothing():
    frame, y = mixed(100)
    model = BoostRegressor()
    expected = model.fit(frame, y).predict(frame)
    assert np.array_equal(BoostRegressor(**model.get_params()).fit(frame, y).predict(frame), expected)
    assert np.array_equal(model.fit(frame, y).predict(frame), expected)


@pytest.mark.parametrize("sampling", [{"subsample": 0.5}, {"max_features": 0.5}, {"splitter": "random"}], ids=str)
def test_the_seed_decides_the_sampling(sampling):
    first, again, other = (regressor(random_state=seed, **sampling).fit(X, Y).predict(X) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert metrics.r2_score(Y, other) > 0.75


@pytest.mark.parametrize(
    "setting",
    [
        *({"learning_rate": rate} for rate in (0, -0.1, 1.01, np.nan, True, "fast", lambda number: 1 - number / 4)),
        *({"step_bounds": bounds} for bounds in ((0.5, 1), (-1, 1), (0, 0), 2)),
        *({"quantile": shares} for shares in (1, [0.9, 0.1], [], {0.1, 0.9})),
        {"n_estimators": 2.5},
        {"max_depth": 33},
        {"max_bins": 256},
        {"subsample": 0},
        {"l2_regularization": -1},
        {"loss": "mse"},
        {"power": 2.5},
        {"n_jobs": 0},
        {"categorical_features": "age"},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_a_bad_setting_is_named_and_leaves_the_model_as_it_was(setting):
    model = regressor().fit(X, Y)
    before = model.model_
    with pytest.raises(SettingError, match=f"{next(iter(setting))} must"):
        model.set_params(**setting).fit(X, Y)
    assert model.model_ is before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"class_weight": {"two": 1}}, "'two', which is no class"),
        ({"class_weight": dict.fromkeys(range(3), 0)}, "every row zero weight"),
        ({"offset": 0}, "two classes"),
        ({"loss": "hinge"}, "loss must"),
    ],
)
def test_settings_that_do_not_suit_the_classes_are_refused(settings, message):
    with pytest.raises(SettingError, match=message):
        classifier(**settings).fit(X, BAND)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "staged_predict", "decision_function"])
def test_an_unfitted_estimator_says_so(method):
    with pytest.raises(NotFittedError, match="Call fit"):
        getattr(classifier(), method)(X)
