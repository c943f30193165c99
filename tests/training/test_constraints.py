import numpy as np
import pandas as pd
import pytest
from samples import REGRESSION_LOSSES, mixed, numbers, outputs, paths, problem, regressor, trees, weights

from shrinkboost import SettingError

FRAME, Y = mixed()


def used_together(model):
    features = model.model_.features
    return {frozenset(c for i in path for c in features[i].columns) for tree in trees(model) for path in paths(tree)}


@pytest.mark.parametrize(
    ("loss", "settings"),
    [
        *((loss, {}) for loss in [*REGRESSION_LOSSES, "binary"]),
        ("quantile", {"quantile": [0.1, 0.5, 0.9]}),
        ("absolute_error", {"subsample": 0.5, "splitter": "random"}),
        ("huber", {"splitter": "symmetric"}),
        ("gamma", {"splitter": "mixed"}),
        ("poisson", {"n_estimators": "auto"}),
    ],
)
def test_monotone_at_every_threshold(loss, settings):
    signs = {"power": 1, "noise": -1}
    model, y = problem(loss, Y, monotone_constraints=signs, learning_rate=0.8, min_samples_leaf=3, **settings)
    model.fit(FRAME, y, weights())
    for name, sign in signs.items():
        grid = np.unique(FRAME[name].dropna())
        rows = FRAME.loc[np.arange(25).repeat(len(grid))].assign(**{name: np.tile(grid, 25)})
        predicted = outputs(model, rows)[:, 1] if loss == "binary" else model.predict(rows)
        changes = sign * np.diff(predicted.reshape(25, len(grid), -1), axis=1)
        assert changes.min() >= 0
        assert changes.max() > 0 or name == "noise"


def test_a_true_constraint_costs_little():
    X, y = numbers(4000)
    free, bound = (regressor(monotone_constraints=signs).fit(X[::2], y[::2]) for signs in (None, {0: 1}))
    assert bound.score(X[1::2], y[1::2]) > free.score(X[1::2], y[1::2]) - 0.01


@pytest.mark.parametrize("signs", [{2: -1}, [0, 0, -1, 0, 0, 0], [0, -1, 0, 0, 0], {"years": 0, "power": -1}], ids=str)
def test_signs_find_their_column_past_a_special_one(signs):
    frame = pd.concat([pd.Series(weights() + 1, name="years"), FRAME], axis=1)
    fits = (regressor(exposure="years", monotone_constraints=each).fit(frame, Y) for each in (signs, {"power": -1}))
    assert np.array_equal(*(model.predict(frame) for model in fits))


@pytest.mark.parametrize("sampling", [{}, {"max_features": 0.5}, {"splitter": "symmetric"}])
def test_no_path_leaves_its_interaction_group(sampling):
    X, _ = numbers(2000, 20)
    y = X[:, :3].prod(axis=1) + X[:, :3].sum(axis=1) + X[:, 17] + X[:, 18]
    used = used_together(regressor(interaction_constraints=[[0, 1], [1, 2]], n_estimators=40, **sampling).fit(X, y))
    assert all(columns <= {0, 1} or columns <= {1, 2} or min(columns) > 2 for columns in used)
    assert {frozenset({0, 1}), frozenset({1, 2}), frozenset({17, 18})} <= used


def test_groups_of_one_give_an_additive_model():
    model = regressor(interaction_constraints=[[name] for name in FRAME]).fit(FRAME, Y)
    assert max(map(len, used_together(model))) == 1
    assert model.score(FRAME, Y) > 0.5


@pytest.mark.parametrize(
    ("loss", "settings", "message"),
    [
        ("gamma", {"monotone_constraints": {"region": 1}}, "'region' is a category"),
        ("gamma", {"monotone_constraints": {"Age": 1}}, "Did you mean 'age'"),
        ("gamma", {"monotone_constraints": {"age": 2}}, "-1, 0 or 1"),
        ("gamma", {"monotone_constraints": [1, 0]}, "2 signs for 5 features"),
        ("gamma", {"monotone_constraints": {"age": 1}, "offset": "age"}, "not a feature"),
        ("multiclass", {"monotone_constraints": {"age": 1}}, "two classes at most"),
        ("gamma", {"interaction_constraints": [["age", 9]]}, "names 9"),
        ("gamma", {"interaction_constraints": ["age", "power"]}, "list of lists"),
    ],
)
def test_constraints_that_cannot_hold_are_refused(loss, settings, message):
    model, y = problem(loss, Y, **settings)
    with pytest.raises(SettingError, match=message):
        model.fit(FRAME, y)
