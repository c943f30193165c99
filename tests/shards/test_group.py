import copy
import pickle

import numpy as np
import pytest
from samples import classifier, numbers, regressor

from shrinkboost.shards import group
from shrinkboost.shards.cluster import Holding, _Recipe
from shrinkboost.shards.pool import Pool

X, Y = numbers()


def _copied(partition):
    return copy.deepcopy(partition[1])


def lost_before_every_call(pool):
    """A group whose one worker is always new, and must first be brought up to date."""
    (shard,), recipe = pool.gather(lambda item: item), _Recipe(1, _Recipe(0), pickle.dumps((_copied, ())))

    def total(function, *arguments):
        calls = [*recipe.making, group.Call(Holding.total, (1, function, arguments))]
        return group.make_calls(Holding(1, [0], shard), calls)

    return group.ShardGroup(total, recipe.history)


@pytest.mark.parametrize("splitter", ["best", "random", "symmetric"])
@pytest.mark.parametrize(
    ("make", "y"), [(regressor, Y), (lambda **own: classifier(class_trees="separate", **own), np.digitize(Y, [1, 2]))]
)
def test_a_group_gives_the_same_trees_though_it_is_made_again_at_every_call(monkeypatch, splitter, make, y):
    """The weights make a node's lighter child often the one with more rows."""
    model, weights = make(n_estimators=3, max_depth=5, splitter=splitter, min_samples_leaf=8), np.exp(X[:, 0])
    expected = model.fit(X, y, weights).model_.forest
    monkeypatch.setattr(Pool, "as_shard", lost_before_every_call)
    found = model.fit(X, y, weights).model_.forest
    np.testing.assert_array_equal(found.nodes, expected.nodes)
    np.testing.assert_array_equal(found.values, expected.values)


def test_borrowed_memory_is_not_lent_again_while_a_view_of_it_lives():
    view = memoryview(group._borrowed(100).reshape(10, 10).view(np.uint8))
    other = group._borrowed(100)
    assert not np.shares_memory(other, view)
    address = other.ctypes.data
    del other
    assert group._borrowed(50).ctypes.data == address


@pytest.mark.parametrize("splitter", ["best", "random", "symmetric"])
@pytest.mark.parametrize("threads", [1, 3])
def test_tiles_built_by_the_search_give_the_trees_that_kept_histograms_do(monkeypatch, splitter, threads):
    """A group keeps them all. These columns make dense, sparse and few-bin tiles, with blanks."""
    random = np.random.default_rng(1)
    dense = random.normal(size=(3000, 130))
    X = np.c_[dense[:, :40], dense[:, 40:90] * (dense[:, 40:90] > 1.2), dense[:, 90:110].round(1), dense[:, 110:] > 0]
    y = np.sin(X @ random.normal(size=130) / 4)
    X[random.random(X.shape) < 0.02] = np.nan
    model = regressor(n_estimators=3, max_depth=8, splitter=splitter, min_samples_leaf=3, n_jobs=threads)
    found = model.fit(X, y).model_.forest
    monkeypatch.setattr(Pool, "as_shard", lambda pool: group.ShardGroup(pool.total))
    np.testing.assert_array_equal(found.nodes, model.fit(X, y).model_.forest.nodes)
    assert found.trees["depth"].max() == 8
