"""Prediction against a plain walk down each tree."""

import numpy as np
import pytest
from samples import codes_of, leaves_of, numbers, problem

from shrinkboost.model import boosted

X, Y = numbers(3000)
X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan


def walked(model, X):
    """start + the sum of rate * step * tree + balance."""
    fitted, codes = model.model_, codes_of(model, X)
    scores = np.tile(fitted.start[:, None], len(X))
    for rate, terms in fitted.forest.rounds():
        for tree, step, weight in terms:
            lines = slice(tree.first_output, tree.first_output + len(tree.values))
            scores[lines] += rate * step * weight * tree.values[:, leaves_of(tree, codes)]
    return scores + fitted.balance


def scores(model, X, threads=1):
    return model.model_.cell_scores(model.model_.read(X).cells, threads)


# The top of a tree is walked by byte compares, the rest node by node, and a lone row down many trees at once.
@pytest.mark.parametrize("depth", [1, 6, 8, 14])
@pytest.mark.parametrize(
    ("loss", "settings"), [("poisson", {}), ("multiclass", {}), ("multiclass", {"class_trees": "shared"})]
)
def test_all_walks_reach_the_right_leaves(depth, loss, settings):
    model, y = problem(loss, Y, n_estimators=12, max_depth=depth, min_samples_leaf=1, **settings)
    expected = walked(model.fit(X, y), X)
    np.testing.assert_allclose(scores(model, X), expected, atol=1e-13)
    for rows in (1, 4, 5, 40, 255, 256, 257):
        assert np.array_equal(scores(model, X[-rows:]), scores(model, X)[:, -rows:])


@pytest.mark.parametrize("threads", [1, 3])
def test_chunks_and_threads_change_no_prediction(threads, monkeypatch):
    model, y = problem("multiclass", Y)
    expected = scores(model.fit(X, y), X)
    monkeypatch.setattr(boosted, "_CHUNK_CODES", 1)
    monkeypatch.setattr(boosted, "_WORK_TO_SHARE", 0)
    assert np.array_equal(scores(model, X, threads), expected)
