import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from shrinkboost import BoostClassifier, BoostRegressor, ShrinkboostWarning
from shrinkboost.data.cells import FIRST_LEVEL
from shrinkboost.data.features import LevelFeature, Pair
from shrinkboost.model.tree import NO_CUT

PLAIN = {"learning_rate": 0.3, "n_estimators": 3, "min_samples_leaf": 2}


def frame(rows=400, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({name: random.normal(size=rows) for name in "ab"})
    X["few"], X["many"], X["more"] = (random.integers(count, size=rows).astype(str) for count in (3, 40, 5))
    y = X.a * X.b + (X.few == "1") * X.a + X.many.astype(int) % 3 + random.normal(size=rows)
    X.loc[::7, "a"] = np.nan
    return X, y.to_numpy()


def worth(model, codes, known):
    """The expected score, (rows, outputs), when only the columns in `known` are."""

    def visit(tree, number):
        node = tree.nodes[number]
        if node["cut"] == NO_CUT:
            return np.tile(tree.values[:, node["leaf"]], (codes.shape[1], 1)), tree.cover[node["leaf"]]
        (left, left_cover), (right, right_cover) = visit(tree, node["left"]), visit(tree, node["left"] + 1)
        line, share = codes[node["feature"]][:, None], right_cover / (left_cover + right_cover)
        if set(model.features[node["feature"]].columns) <= known:
            share = np.where(line == 0, node["blank_right"], line > node["cut"])
        return left + share * (right - left), left_cover + right_cover

    total = np.tile(model.start + model.balance, (codes.shape[1], 1))
    for rate, terms in model.forest.rounds():
        for tree, step, weight in terms:
            total[:, tree.first_output :][:, : len(tree.values)] += rate * step * weight * visit(tree, 0)[0]
    return total


def brute_force(model, X):
    count, codes = len(model.task.schema.columns), model.codes(model.read(X).cells)[:, : len(X)]
    sets = [frozenset(each) for size in range(count + 1) for each in itertools.combinations(range(count), size)]
    worths = {known: worth(model, codes, known) for known in sets}
    values = [
        sum((worths[s | {i}] - worths[s]) / (count * math.comb(count - 1, len(s))) for s in sets if i not in s)
        for i in range(count)
    ]
    values = np.stack([*values, worths[frozenset()]], axis=1)
    return values[:, :, 0] if values.shape[2] == 1 else values


@pytest.mark.parametrize("depth", [1, 2, 5, 12])
def test_equal_to_brute_force(depth):
    X, y = frame(seed=depth)
    model = BoostRegressor(**PLAIN, max_depth=depth).fit(X, y)
    np.testing.assert_allclose(model.shap_values(X[:40]), brute_force(model.model_, X[:40]), atol=1e-11)


@pytest.mark.parametrize("class_trees", ["separate", "shared"])
def test_classes_equal_brute_force(class_trees):
    X, y = frame()
    model = BoostClassifier(**PLAIN, max_depth=4, class_trees=class_trees).fit(X, np.digitize(y, [0, 1, 2]))
    values = model.shap_values(X[:9])
    np.testing.assert_allclose(values, brute_force(model.model_, X[:9]), atol=1e-11)
    np.testing.assert_allclose(values.sum(axis=1), model.decision_function(X[:9]), atol=1e-11)


@pytest.mark.parametrize(("depth", "pairs"), [(1, [(2, 3)]), (3, [(2, 3)]), (9, [(2, 3), (3, 4), (2, 4)])])
def test_a_split_on_a_pair_needs_both_columns(depth, pairs):
    X, y = frame()
    model = BoostRegressor(**PLAIN, max_depth=depth).fit(X, y)
    fitted, random = model.model_, np.random.default_rng(0)
    features, cells = list(fitted.features), fitted.read(X).cells
    busiest = np.bincount(fitted.forest.nodes["feature"][fitted.forest.splits]).argsort()[::-1]
    for place, columns in zip(busiest[::2], pairs, strict=False):
        pair = Pair(columns, np.unique(Pair.combine(cells, columns)))
        codes = random.integers(1, features[place].bins, len(pair.keys) + FIRST_LEVEL)
        features[place] = LevelFeature(pair, codes.astype(np.uint8))
    model.model_ = replace(fitted, features=tuple(features))
    np.testing.assert_allclose(model.shap_values(X[:40]), brute_force(model.model_, X[:40]), atol=1e-11)


def test_an_automatic_fit_sums_to_the_log_rate_with_its_offset():
    X, y = frame(1000)
    X["years"], X["tariff"] = np.linspace(0.2, 2, len(X)), X.b / 10
    counts = np.random.default_rng(0).poisson(X.years * np.exp(y.clip(-3, 3) / 2))
    model = BoostRegressor(loss="poisson", exposure="years", offset="tariff").fit(X, counts)
    values = model.shap_values(X)
    assert values.shape == (len(X), 6)
    np.testing.assert_allclose(np.exp(values.sum(axis=1)) * X.years, model.predict(X), rtol=1e-10)
    assert np.ptp(values[:, -1] - X.tariff) < 1e-12


def test_quantiles_sum_to_the_ordered_predictions():
    X, y = frame()
    model = BoostRegressor(loss="quantile", quantile=[0.45, 0.5, 0.55], learning_rate=0.5, n_estimators=20).fit(X, y)
    assert (np.diff(model.model_.scores(model.model_.read(X).cells, None), axis=0) < 0).any()
    np.testing.assert_allclose(model.shap_values(X).sum(axis=1), model.predict(X), atol=1e-11)


def test_a_row_does_not_depend_on_its_neighbours_or_the_threads(monkeypatch):
    X, y = frame()
    model = BoostRegressor(**PLAIN, n_jobs=1).fit(X, y)
    values = model.shap_values(X)
    monkeypatch.setattr("shrinkboost.explain.contributions._LEAVES_A_CALL", 1)
    np.testing.assert_array_equal(model.set_params(n_jobs=3).shap_values(X), values)
    np.testing.assert_array_equal(model.shap_values(X[77:78]), values[77:78])
    assert model.shap_values(X[:0]).shape == (0, 6)


def test_no_trees_and_unseen_levels():
    X, y = frame()
    constant = BoostRegressor(learning_rate=0.1, n_estimators=0).fit(X, y)
    np.testing.assert_allclose(constant.shap_values(X[:2]), [[0, 0, 0, 0, 0, y.mean()]] * 2)
    model, new = BoostRegressor(**PLAIN).fit(X, y), X[:5].assign(many="new")
    with pytest.warns(ShrinkboostWarning, match="unseen level"):
        np.testing.assert_allclose(model.shap_values(new).sum(axis=1), model.predict(new))
