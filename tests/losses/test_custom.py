import numpy as np
import pytest
from samples import classifier, log_cosh, numbers, regressor, reloaded, weights
from scipy.special import expit
from sklearn.base import clone

from shrinkboost import CustomLoss, SettingError, ShrinkboostError

X, Y = numbers()


def squared(y, score):
    return (score - y) ** 2 / 2, score - y, 1.0


def poisson(y, score):
    return np.exp(score) - y * score, np.exp(score) - y, np.exp(score)


def logistic(y, score):
    return np.logaddexp(0, score) - y * score, expit(score) - y, expit(score) * expit(-score)


@pytest.mark.parametrize(("own", "name"), [(squared, "squared_error"), (CustomLoss(poisson, "log"), "poisson")])
def test_a_copy_of_a_built_in_loss_gives_its_model_and_its_score(own, name):
    y = np.round(Y) * 5000
    custom, built_in = (regressor(loss=loss).fit(X, y, weights()) for loss in (own, name))
    np.testing.assert_allclose(custom.predict(X), built_in.predict(X), rtol=1e-4, atol=1e-2)
    assert custom.score(X, y) == pytest.approx(built_in.score(X, y), rel=1e-4)


def test_a_copy_of_log_loss_gives_its_model():
    custom, built_in = (classifier(loss=loss).fit(X, Y > 1) for loss in (logistic, "log_loss"))
    np.testing.assert_allclose(custom.predict_proba(X), built_in.predict_proba(X), atol=1e-6)


def test_a_loss_that_is_not_convex_never_rises():
    def cauchy(y, score):
        spread = 1 + (score - y) ** 2
        return np.log(spread), 2 * (score - y) / spread, 2 * (2 - spread) / spread**2

    losses = regressor(loss=cauchy, learning_rate=1.0).fit(X, 5 * Y).training_loss_
    assert (np.diff(losses) <= 0).all()
    assert losses[-1] < losses[0] / 2


def test_a_function_that_writes_to_its_arguments_does_no_harm():
    def careless(y, score):
        score -= y
        y[:] = 0
        return score**2 / 2, score, 1.0

    assert np.array_equal(*(regressor(loss=loss).fit(X, Y).predict(X) for loss in (careless, squared)))


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, score: (score - y, np.ones(len(y))), "three arrays"),
        (lambda y, score: (y[:5], y[:5], y[:5]), "a number for each row"),
        (lambda y, score: (y, y * np.nan, y), "not finite"),
        (lambda y, score: ((score - y) ** 2, y - score, 1), "sign of its gradient"),
        (lambda y, score: (abs(score - y), np.sign(score - y), 0), "no positive curvature"),
        (CustomLoss(squared, "logit"), "'identity' or 'log'"),
    ],
)
def test_a_faulty_loss_is_refused(loss, message):
    with pytest.raises(ShrinkboostError, match=message):
        regressor(loss=loss).fit(X, Y)


def test_more_than_two_classes_are_refused():
    with pytest.raises(SettingError, match="two classes"):
        classifier(loss=logistic).fit(X, np.arange(len(X)) % 3)


def test_a_loaded_model_predicts_and_asks_for_its_loss_to_do_more(tmp_path):
    model = regressor(loss=log_cosh).fit(X, Y)
    loaded = reloaded(model, tmp_path)
    assert np.array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(SettingError, match="set_params"):
        loaded.score(X, Y)
    with pytest.raises(SettingError, match="loss must be"):
        clone(loaded).fit(X, Y)
    assert loaded.set_params(loss=log_cosh).score(X, Y) == model.score(X, Y)
    loaded.set_params(warm_start=True, n_estimators=25).fit(X, Y)
    np.testing.assert_allclose(loaded.predict(X), model.set_params(n_estimators=25).fit(X, Y).predict(X))
