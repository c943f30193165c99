"""Steps against a true line search, and the promise that the loss never rises."""

from contextlib import nullcontext

import numpy as np
import pytest
from samples import EVERY_LOSS, classifier, codes_of, leaves_of, numbers, outputs, problem, regressor, weights
from scipy.optimize import minimize_scalar

from shrinkboost import ShrinkboostWarning
from shrinkboost.boosting.step import Line
from shrinkboost.losses.target import Target

X, Y = numbers()


def rounds(model):
    """Each round's scores before it, its trees' outputs and its step."""
    fitted, codes = model.model_, codes_of(model, X)
    scores = fitted.starting_scores(len(X))
    for rate, terms in fitted.forest.rounds():
        direction = np.vstack([term.tree.values[:, leaves_of(term.tree, codes)] for term in terms])
        yield scores, direction, terms[0].step
        scores = scores + rate * terms[0].step * direction


def test_the_step_of_squared_error_has_its_closed_form():
    for scores, (h,), step in rounds(regressor(l2_regularization=10).fit(X, Y)):
        assert step == pytest.approx((Y - scores[0]) @ h / (h @ h), rel=1e-5)
        assert step > 1


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_each_step_wins_nearly_all_that_the_best_would(loss):
    model, y = problem(loss, Y, n_estimators=8, step_bounds=(0, 5))
    target, measure = Target(y.astype(float), weights()), model.fit(X, y, weights()).model_.task.loss.mean_loss
    for scores, direction, step in rounds(model):

        def change(step, scores=scores, direction=direction):
            return measure(target, scores + step * direction) - measure(target, scores)

        assert change(step) <= 0.99 * minimize_scalar(change, bounds=(0, 5)).fun < 0


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "binary"])
def test_steps_stay_within_their_bounds(loss):
    model, y = problem(loss, Y, step_bounds=(0, 0.25))
    assert set(model.fit(X, y).model_.forest.trees["step"]) == {0.25}


def test_a_shrunken_step_that_lands_on_a_hump_is_halved():
    def measure(step):
        return (1.0 if 0.4 < step < 0.6 else step * (step / 2 - 1)), step - 1

    assert Line(-1.0, 1.0, measure, convex=False).safe_step(2.0, rate=0.5) == 0.5
    assert Line(-1.0, 1.0, measure, convex=False).safe_step(2.0, rate=0.9) == 1


def test_no_step_is_taken_uphill():
    assert Line(1.0, 1.0).safe_step(2.0, 1.0) == Line(0.0, 0.0).safe_step(2.0, 1.0) == 0


@pytest.mark.filterwarnings("ignore:The target in row")
@pytest.mark.parametrize("rate", [1.0, 0.6, 0.02])
@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_training_loss_never_rises(loss, rate, rng):
    settings = {"min_samples_leaf": 1, "l2_regularization": 0, "step_bounds": (0, 100), "max_depth": 3}
    model, y = problem(loss, np.exp(3 * rng.normal(size=600)), learning_rate=rate, n_estimators=60, **settings)
    losses = model.fit(X, y, np.exp(rng.normal(size=600))).training_loss_
    assert np.diff(losses).max() <= 1e-12 * losses[0]
    assert losses[-1] < losses[0]
    assert np.isfinite(outputs(model, 100 * X)).all()


@pytest.mark.parametrize(("loss", "dominates"), [("squared_error", True), ("poisson", True), ("tweedie", False)])
def test_one_huge_target_is_fitted_safely_and_named_if_it_holds_half_the_loss(loss, dominates):
    y = np.where(np.arange(1000) == 417, 1e6, 0)
    with pytest.warns(ShrinkboostWarning, match=r"row 417 is extreme.*'huber'") if dominates else nullcontext():
        model = regressor(loss=loss, learning_rate=1.0, min_samples_leaf=1, n_estimators=100).fit(y[:, None], y)
    assert np.diff(model.training_loss_).max() <= 1e-12 * model.training_loss_[0]
    np.testing.assert_allclose(model.predict(y[:, None]), y, rtol=1e-3, atol=1)


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_a_robust_loss_resists_one_huge_target(loss):
    model = regressor(loss=loss).fit(X, np.r_[1e9, Y[1:]])
    assert model.score(X[1:], Y[1:]) > 0.9 * regressor(loss=loss).fit(X, Y).score(X[1:], Y[1:])


@pytest.mark.parametrize("class_trees", ["separate", "shared"])
def test_a_class_of_ten_rows_does_not_diverge(class_trees):
    X, _ = numbers(10_000)
    y = np.where(X[:, 1].argsort().argsort() < 20, 2, X[:, 0] > 0)
    model = classifier(learning_rate=1.0, n_estimators=100, class_trees=class_trees).fit(X[::2], y[::2])
    assert -np.log(model.predict_proba(X[1::2])[np.arange(5000), y[1::2]]).mean() < 0.03
