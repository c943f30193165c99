"""Stopping at a given rate, and the losses that a fit reports."""

from functools import partial

import numpy as np
import pytest
from samples import EVERY_LOSS, mixed, numbers, outputs, problem, regressor, reloaded, weights
from sklearn import metrics

from shrinkboost import DataError, SettingError

X, Y = numbers(900)
Y = Y * np.random.default_rng(3).gamma(4, 1 / 4, 900)
METRICS = {
    "squared_error": metrics.mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "quantile": partial(metrics.mean_pinball_loss, alpha=0.8),
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
    "tweedie": partial(metrics.mean_tweedie_deviance, power=1.5),
    "binary": metrics.log_loss,
    "multiclass": metrics.log_loss,
}


def validated(model, y=Y, **weighting):
    return model.fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:], **weighting)


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_the_best_round_is_kept(loss, tmp_path):
    model, y = problem(loss, Y, n_estimators=2000, n_iter_no_change=60, max_depth=4)
    best = validated(model, y).held_out_loss_.argmin()
    assert 0 < model.n_estimators_ == best <= len(model.held_out_loss_) - 61 < 1000
    assert len(list(model.staged_predict(X))) == best
    shape = {name: value for name, value in model.shape_.items() if name in model.get_params()}
    plain = problem(loss, Y, n_estimators=best, **shape)[0]
    assert np.array_equal(outputs(reloaded(model, tmp_path), X), outputs(plain.fit(X[:600], y[:600]), X))


@pytest.mark.parametrize("loss", METRICS)
def test_reported_losses_are_those_of_the_predictions_before_the_balance(loss):
    (model, y), weight = problem(loss, Y), weights(900)
    validated(model, y, sample_weight=weight[:600], sample_weight_val=weight[600:])
    predicted = outputs(model, X) / np.exp(model.model_.balance)
    for curve, rows in ((model.training_loss_, slice(600)), (model.held_out_loss_, slice(600, None))):
        expected = METRICS[loss](y[rows], predicted[rows], sample_weight=weight[rows])
        assert curve[model.n_estimators_] == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1e-15, 1e15])
def test_the_unit_of_the_validation_weights_does_not_matter(unit):
    curves = [validated(regressor(), sample_weight_val=weights(300) * each).held_out_loss_ for each in (1, unit)]
    np.testing.assert_allclose(*curves)


def test_named_targets_and_weights_serve_the_validation_rows_too():
    frame, y = mixed(900)
    frame = frame.drop(columns="shop").assign(y=y, w=weights(900))
    implied = regressor().fit(frame[:600], "y", "w", X_val=frame[600:])
    spelt = regressor().fit(frame[:600], "y", "w", X_val=frame[600:], y_val="y", sample_weight_val="w")
    assert np.array_equal(implied.held_out_loss_, spelt.held_out_loss_)


def test_validation_rows_that_disagree_give_zero_trees():
    model = regressor().fit(X, X[:, 0], X_val=X, y_val=-X[:, 0])
    assert model.n_estimators_ == 0
    assert model.predict(X) == pytest.approx(X[:, 0].mean())


def test_a_given_count_is_a_cap_with_validation_rows_and_exact_without(rng):
    assert validated(regressor(learning_rate=0.01, n_estimators=7)).n_estimators_ == 7
    plain = regressor(n_estimators=70).fit(X, rng.normal(size=900))
    assert (plain.n_estimators_, len(plain.held_out_loss_)) == (70, 0)


def test_internal_folds_stop_on_noise_and_learn_a_signal(rng):
    model = regressor(n_estimators="auto")
    assert model.fit(X, rng.normal(size=900)).predict(X).std() < 0.1
    assert model.fit(X[:600], Y[:600]).score(X[600:], Y[600:]) > 0.3


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        ({"X_val": X}, "needs y_val"),
        ({"y_val": Y}, "need X_val"),
        ({"X_val": X[:, :2], "y_val": Y}, "2 features"),
        ({"X_val": X[:0], "y_val": Y[:0]}, "0 rows"),
    ],
)
def test_unusable_validation_rows_are_refused(validation, message):
    with pytest.raises((DataError, SettingError), match=message):
        regressor().fit(X, Y, **validation)
