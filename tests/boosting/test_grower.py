"""Grown trees against a search of every split."""

import numpy as np
import pytest
from samples import codes_of, leaves_of, numbers, paths, regressor, trees, visits, weights

from shrinkboost.boosting import grower


def fall(y, weight, right, l2=0.0):
    """How much a split lowers the penalised squared error."""
    fits = [(weight[rows] @ y[rows]) ** 2 / (weight[rows].sum() + l2) for rows in (right, ~right, right | ~right)]
    return fits[0] + fits[1] - fits[2]


def every_split(X):
    for column, line in enumerate(X.T):
        for cut in np.r_[-np.inf, np.unique(line[~np.isnan(line)])]:
            yield column, line > cut
            yield column, (line > cut) | np.isnan(line)


def coarse(seed, columns):
    X, y = numbers(400, columns, seed)
    rng = np.random.default_rng(seed + 100)
    blank = rng.random(X.shape) < rng.choice([0, 0.2], columns)
    return np.where(blank, np.nan, np.round(2 * X)), y + blank[:, -1]


@pytest.mark.parametrize(
    ("seed", "columns", "least", "l2"), [(0, 3, 1, 0), (1, 4, 25, 0), (2, 19, 10, 0), (3, 3, 5, 30)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_split_is_the_best(seed, columns, least, l2, weighted):
    """No row is so light that it counts as faint, and is rounded at random."""
    (X, y), weight = coarse(seed, columns), 1 + weights(400) if weighted else np.ones(400)
    model = regressor(n_estimators=1, max_depth=3, min_samples_leaf=least, l2_regularization=l2).fit(X, y, weight)
    tree, residual, penalty = trees(model)[0], y - np.average(y, weights=weight), l2 * weight.mean()
    reached, depths = visits(tree, codes_of(model, X)), np.zeros(len(tree.nodes))
    for number, (rows, node) in enumerate(zip(reached, tree.nodes, strict=True)):
        own, floor = weight[rows], (least - 0.5) * weight[rows].mean()
        allowed = [right for _, right in every_split(X[rows]) if min(own @ right, own @ ~right) >= floor]
        best = max((fall(residual[rows], own, right, penalty) for right in allowed), default=0)
        if node["left"] == number:
            assert depths[number] == 3 or rows.sum() < 2 * least or best < 1e-6
            continue
        chosen, depths[node["left"] : node["left"] + 2] = reached[node["left"] + 1][rows], depths[number] + 1
        assert min(own @ chosen, own @ ~chosen) >= floor
        assert fall(residual[rows], own, chosen, penalty) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_monotone_split_is_the_best_that_goes_the_right_way(seed):
    (X, y), signs, ones = coarse(seed, 3), np.array([-1, 1, -1]) * (-1) ** (seed // 4), np.ones(400)
    settings = {"min_samples_leaf": 1, "l2_regularization": 0, "monotone_constraints": signs}
    model = regressor(n_estimators=1, max_depth=1, learning_rate=1.0, **settings).fit(X, y)
    best = max(
        fall(y, ones, right)
        for column, right in every_split(X)
        if 0 < right.sum() < 400 and signs[column] * (y[right].mean() - y[~right].mean()) > 0
    )
    assert 400 * (y.var() - np.mean((model.predict(X) - y) ** 2)) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("budget", [1, 100_000, 300_000])
@pytest.mark.parametrize("threads", [1, 2])
def test_levels_built_in_batches_give_the_same_trees(budget, threads, monkeypatch):
    X, y = numbers(1500)
    model = regressor(n_estimators=3, max_depth=8, min_samples_leaf=3, max_features=0.7)
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr(grower, "HISTOGRAM_BYTES", budget)
    assert np.array_equal(model.set_params(n_jobs=threads).fit(X, y).predict(X), expected)


@pytest.mark.parametrize("splitter", ["best", "random", "symmetric"])
def test_depth_and_smallest_leaf_are_kept(splitter):
    X, y = numbers()
    model = regressor(max_depth=4, min_samples_leaf=33, splitter=splitter).fit(X, y)
    assert max(len(path) for tree in trees(model) for path in paths(tree)) == 4
    assert min(np.bincount(leaves_of(tree, codes_of(model, X))).min() for tree in trees(model)) == 33
    assert model.score(X, y) > 0.6


def test_the_deepest_trees_fit_every_row():
    X, y = numbers(2000)
    model = regressor(max_depth=32, min_samples_leaf=1, l2_regularization=0, learning_rate=1.0, n_estimators=4)
    np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=1e-4)


def test_feature_sampling_offers_each_node_its_share():
    X, _ = numbers(columns=20)
    model = regressor(n_estimators=400, learning_rate=1e-4, max_depth=1, max_features=0.25).fit(X, X[:, 17])
    roots = [model.model_.features[tree.nodes["feature"][0]].column for tree in trees(model)]
    assert roots.count(17) / 400 == pytest.approx(0.25, abs=0.06)


def test_a_pure_node_is_not_split():
    X, _ = numbers()
    X[:, 0] = X[:, 0] > 0
    assert {len(tree.cover) for tree in trees(regressor().fit(X, 3.3 * X[:, 0]))} == {2}
