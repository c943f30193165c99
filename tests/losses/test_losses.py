"""One suite for all losses."""

import json
from functools import partial

import numpy as np
import pytest
from samples import log_cosh
from scipy import special
from scipy.optimize import minimize
from sklearn import metrics

from shrinkboost.losses.catalogue import classification_loss, describe_loss, regression_loss, restore_loss
from shrinkboost.losses.target import Statistics, Target

ROWS = 301


def averaged(function):
    return lambda y, predicted, sample_weight: np.average(function(y - predicted), weights=sample_weight)


CASES = {
    "squared": (regression_loss("squared_error"), metrics.mean_squared_error),
    "absolute": (regression_loss("absolute_error"), metrics.mean_absolute_error),
    "quantile": (regression_loss("quantile", 0.8), partial(metrics.mean_pinball_loss, alpha=0.8)),
    "huber": (regression_loss("huber", delta=0.7), averaged(partial(special.huber, 0.7))),
    "poisson": (regression_loss("poisson"), metrics.mean_poisson_deviance),
    "gamma": (regression_loss("gamma"), metrics.mean_gamma_deviance),
    "tweedie": (regression_loss("tweedie", power=1.3), partial(metrics.mean_tweedie_deviance, power=1.3)),
    "custom": (regression_loss(log_cosh), averaged(lambda error: np.log(np.cosh(error)))),
    "binary": (classification_loss("log_loss", 2), metrics.log_loss),
    "multiclass": (classification_loss("log_loss", 4), metrics.log_loss),
}
CLASSES = {"binary": 2, "multiclass": 4}


def sample(name, rng):
    loss = CASES[name][0]
    y = rng.integers(CLASSES[name], size=ROWS).astype(float) if name in CLASSES else rng.gamma(2, size=ROWS)
    y[: 50 * (name in ("poisson", "tweedie"))] = 0
    return loss, y, rng.normal(size=(loss.outputs, ROWS))


def differences(function, scores, output):
    nudge = 1e-6 * (np.arange(len(scores)) == output)[:, None]
    return (function(scores + nudge) - function(scores - nudge)) / 2e-6


@pytest.mark.parametrize("name", CASES)
def test_metric_is_the_usual_one(name, rng):
    loss, y, scores = sample(name, rng)
    weight, predicted = rng.exponential(size=ROWS), loss.link.predict(scores).T.squeeze()
    assert loss.mean_loss(Target(y, weight), scores) == pytest.approx(
        CASES[name][1](y, predicted, sample_weight=weight)
    )


@pytest.mark.parametrize("name", CASES)
def test_gradient_is_the_slope_of_the_value(name, rng):
    loss, y, scores = sample(name, rng)
    for output, gradient in enumerate(loss.evaluate(y, scores)[1]):
        slope = differences(lambda moved: loss.evaluate(y, moved)[0].sum(axis=0), scores, output)
        np.testing.assert_allclose(gradient, slope, atol=1e-6)


@pytest.mark.parametrize("name", ["squared", "poisson", "gamma", "tweedie", "binary", "multiclass"])
def test_curvature_is_the_slope_of_the_gradient(name, rng):
    loss, y, scores = sample(name, rng)
    for output, curvature in enumerate(loss.evaluate(y, scores)[2]):
        slope = differences(lambda moved: loss.evaluate(y, moved)[1], scores, output)[output]
        np.testing.assert_allclose(curvature, slope, atol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_terms_are_finite_at_wild_scores(name, rng):
    loss, y, scores = sample(name, rng)
    terms = loss.evaluate(y, scores * 1e4)
    assert np.isfinite(terms).all()
    assert (terms[2] >= 0).all()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_best_constant_cannot_be_bettered(name, weighted, shifted, rng):
    loss, y, _ = sample(name, rng)
    offset = rng.normal(3, 1, ROWS) if shifted and name != "multiclass" else None
    target = Target(y, rng.exponential(size=ROWS) if weighted else None, offset)

    def mean_loss(constant):
        return loss.mean_loss(target, target.scores(constant))

    best = minimize(mean_loss, np.zeros(loss.outputs), method="Powell", tol=1e-9)
    assert mean_loss(loss.best_constant(Statistics(target.add_up))) <= best.fun + 1e-12


@pytest.mark.parametrize("name", ["poisson", "gamma", "tweedie"])
def test_one_row_stands_for_a_leaf(name, rng):
    loss, y, scores = sample(name, rng)
    value, gradient, curvature = loss.evaluate(y, scores).sum(axis=2)
    leaf = loss.leaf_rows(gradient, curvature)
    for move in (-1.5, 0.4):
        change = leaf.weight * (loss.evaluate(leaf.y, move)[0, 0] - loss.evaluate(leaf.y, 0.0)[0, 0])
        assert change == pytest.approx(loss.evaluate(y, scores + move)[0].sum() - value)


@pytest.mark.parametrize("name", [name for name in CASES if name != "custom"])
def test_description_restores_the_loss(name):
    loss = CASES[name][0]
    assert restore_loss(json.loads(json.dumps(describe_loss(loss))), CLASSES.get(name, 0)) == loss


def test_probabilities_keep_their_precision_in_the_tails():
    scores = np.array([[-1e4, -50, 0, 50, 1e4]])
    binary, multiclass = CASES["binary"][0].link, CASES["multiclass"][0].link
    np.testing.assert_allclose(binary.predict(scores), special.expit(np.r_[-scores, scores]), atol=1e-300)
    np.testing.assert_allclose(multiclass.predict(scores.T), special.softmax(scores.T), atol=1e-300)


@pytest.mark.parametrize("classes", [2, 3])
def test_hinge_sets_each_class_against_the_rest(classes, rng):
    loss, y = classification_loss("hinge", classes), rng.integers(classes, size=ROWS).astype(float)
    scores = rng.normal(size=(loss.outputs, ROWS))
    signs = np.where(y == np.arange(classes)[-loss.outputs :, None], 1, -1)
    value, gradient, _ = loss.evaluate(y, scores)
    np.testing.assert_allclose(value, np.maximum(1 - signs * scores, 0))
    assert np.array_equal(gradient, -signs * (value > 0))


def test_hubers_own_delta_follows_the_spread(rng):
    def delta(y):
        return regression_loss("huber").settled(Statistics(Target(y).add_up)).parameters[0]

    assert delta(rng.normal(50, 10, 20_000)) == pytest.approx(13.45, rel=0.03)
    assert 100 < delta(np.r_[np.zeros(900), rng.uniform(100, 200, 100)]) < 400


def test_rows_without_a_claim_have_a_finite_best_constant():
    constant = regression_loss("poisson").best_constant(Statistics(Target(np.zeros(100)).add_up))
    assert 100 * np.exp(constant) == pytest.approx(0.5)
