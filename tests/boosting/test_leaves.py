import numpy as np
import pytest
from samples import classifier, codes_of, leaves_of, numbers, regressor, trees, weights

X, Y = numbers()


def first_tree(model):
    tree = trees(model)[0]
    return tree, leaves_of(tree, codes_of(model, X))


def test_a_leaf_is_a_mean_shrunk_by_l2_rows_of_average_weight():
    weight = 1000 * weights()
    tree, leaves = first_tree(regressor(n_estimators=1, l2_regularization=7).fit(X, Y, weight))
    totals, residual = np.bincount(leaves, weight), Y - np.average(Y, weights=weight)
    expected = np.bincount(leaves, weight * residual) / (totals + 7 * weight.mean())
    np.testing.assert_allclose(tree.values[0], expected, atol=1e-7)
    np.testing.assert_allclose(tree.cover, totals / weight.sum())


def test_a_classifiers_leaf_is_a_newton_step_on_the_true_gradient():
    y = Y > 1
    tree, leaves = first_tree(classifier(n_estimators=1, l2_regularization=2).fit(X, y))
    expected = np.bincount(leaves, y - y.mean()) / (np.bincount(leaves) * y.var() + 2)
    np.testing.assert_allclose(tree.values[0], expected, atol=1e-6)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_quantile_leaf_falls_just_short_of_its_residuals_quantile(share):
    model = regressor(loss="quantile", quantile=share, n_estimators=1, l2_regularization=0).fit(X, Y, weights())
    (tree, leaves), residual = first_tree(model), Y - model.model_.start
    for leaf, value in enumerate(tree.values[0]):
        true = np.quantile(residual[leaves == leaf], share, weights=weights()[leaves == leaf], method="inverted_cdf")
        assert value * true >= 0
        assert 8 / 9 * abs(true) <= abs(value) <= abs(true)


def test_leaves_are_bounded_where_a_newton_step_is_wild():
    rare = X[:, 0].argsort().argsort() < 3
    model = classifier(learning_rate=1.0, min_samples_leaf=1, l2_regularization=0).fit(X, rare)
    assert np.abs(model.model_.forest.values).max() == 5
