"""Forests drawn at random, so that they hold every kind of split, against the library's own prediction."""

import itertools
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from shrinkboost import BoostClassifier, BoostRegressor
from shrinkboost.data.cells import FIRST_LEVEL
from shrinkboost.data.features import LevelFeature, NumberFeature, Pair
from shrinkboost.export.dialects import DIALECTS
from shrinkboost.model.forest import Forest, Round, Term
from shrinkboost.model.tree import NO_CUT, NODE, Tree

LARGEST = np.finfo(float).max
LEVELS = ["a", "b", "B", "it's", "é"]


def random_features(random, edges):
    keys = [(first << 32) + second for first, second in itertools.product(range(1, 7), repeat=2)]
    pair = Pair((2, 3), np.sort(random.choice(keys, 20, replace=False)))
    sizes = {2: len(LEVELS), 3: len(LEVELS), pair: len(pair.keys)}
    levels = [
        LevelFeature(source, random.integers(0, 6, size + FIRST_LEVEL, np.uint8))
        for source, size in [*sizes.items()] * 2
    ]
    return (*(NumberFeature(column, np.unique(own)) for column, own in enumerate(edges)), *levels)


def random_tree(random, features, outputs, first_output, splits_at):
    """`splits_at(depth, number)` says whether a node is split."""
    nodes, waiting, splits = [], [(0, 0)], 0
    for number, (depth, leaf) in enumerate(waiting):
        if splits_at(depth, number):
            feature = random.integers(len(features)) if random.random() < 0.5 else random.integers(2)
            cut, splits = random.integers(min(features[feature].bins, NO_CUT)), splits + 1
            nodes.append((feature, 2 * splits - 1, leaf, cut, cut > 0 and random.random() < 0.5, 0))
            waiting += [(depth + 1, leaf), (depth + 1, splits)]
        else:
            nodes.append((0, number, leaf, NO_CUT, 0, 0))
    values = random.normal(size=(outputs, splits + 1))
    return Tree(np.array(nodes, NODE), waiting[-1][0], values, np.ones(splits + 1), first_output)


def planted(random, edges, trees, classes=0, wide=False, splits_at=None):
    """An estimator of the columns x, z, c and d, whose trees are random."""
    X = {"x": np.arange(5.0), "z": np.arange(5.0), "c": LEVELS, "d": LEVELS}
    estimator = (BoostClassifier if classes else BoostRegressor)(learning_rate=0.1, n_estimators=0)
    estimator.fit(X, np.arange(5) % classes if classes else np.arange(5.0) + 100)
    features, outputs = random_features(random, edges), estimator.model_.task.loss.outputs
    splits_at = splits_at or (lambda depth, number: depth < 5 and random.random() < 0.8)
    shapes = [(outputs, 0) if wide and random.random() < 0.8 else (1, random.integers(outputs)) for _ in range(trees)]
    rounds = [Round(0.1, [Term(random_tree(random, features, *shape, splits_at), 1.3, 0.2)]) for shape in shapes]
    estimator.model_ = replace(estimator.model_, features=features, forest=Forest.of(rounds), balance=0.25)
    return estimator


def probing_rows(random, edges, copies):
    """Each threshold and the floats beside it, the infinities, blanks and unseen levels, in random company."""
    every = np.concatenate(edges)
    with np.errstate(over="ignore"):
        near = np.r_[every, np.nextafter(every, np.inf), np.nextafter(every, -np.inf), np.inf, -np.inf, np.nan]
    numbers, levels = [*near.tolist(), None] * copies, [*LEVELS, "new", "A", None]
    columns = {name: pa.array(random.permutation(np.array(numbers, object)).tolist(), pa.float64()) for name in "xz"}
    return pa.table(columns | {name: [levels[i] for i in random.integers(8, size=len(numbers))] for name in "cd"})


@pytest.fixture(params=["cases", "lists"])
def form(request, runtime, monkeypatch):
    """Both ways of writing trees in SQL, whatever the forest's size."""
    if runtime.dialect:
        monkeypatch.setattr(DIALECTS[runtime.dialect], "most_cases", np.inf if request.param == "cases" else 0)


@pytest.mark.usefixtures("form")
@pytest.mark.parametrize("seed", range(6))
def test_each_threshold_and_its_neighbours_reach_the_same_leaves(runtime, agrees, seed):
    random = np.random.default_rng(seed)
    special = [-LARGEST, LARGEST, 0.0, 0.1, 20180131.5, 2.0**53, 5e-324, 1e-310, 1e22, 1e23, float(np.float32(0.1))]
    edges = [np.array(special), random.normal(size=5) * 10.0 ** random.integers(-300, 300, 5)]
    agrees(runtime, planted(random, edges, 25), probing_rows(random, edges, 12))


@pytest.mark.usefixtures("form")
def test_every_threshold_of_a_full_feature_is_read_to_the_last_bit(runtime, agrees):
    random = np.random.default_rng(0)
    edges = [random.normal(size=254), random.normal(size=254) * 10.0 ** random.integers(-20, 20, 254)]
    estimator = planted(random, edges, 0)
    stumps = []
    for feature, cut in itertools.product((0, 1), range(NO_CUT)):
        stumps.append(tree := random_tree(random, estimator.model_.features, 1, 0, lambda depth, _: depth < 1))
        tree.nodes[0] = (feature, 1, 0, cut, 0, 0)
    estimator.model_ = replace(estimator.model_, forest=Forest.of([Round(1.0, [Term(tree, 1.0) for tree in stumps])]))
    agrees(runtime, estimator, probing_rows(random, edges, 1))


@pytest.mark.usefixtures("form")
@pytest.mark.parametrize(("classes", "wide"), [(2, False), (3, False), (4, True)])
def test_trees_for_one_class_or_for_all(runtime, agrees, classes, wide):
    random, edges = np.random.default_rng(classes), [[0.0, 1.0], [-1.5]]
    agrees(runtime, planted(random, edges, 45, classes, wide), probing_rows(random, edges, 8))


@pytest.mark.parametrize("wide", [False, True])
def test_thousands_of_trees(runtime, agrees, wide):
    random, edges = np.random.default_rng(0), [[0.0, 1.0], [-1.5]]
    estimator = planted(random, edges, 3000, 3 * wide, wide, lambda depth, _: depth < 2)
    agrees(runtime, estimator, probing_rows(random, edges, 3))


@pytest.mark.parametrize(
    "splits_at",
    [
        lambda depth, number: depth < 32 and number % 2 == (depth > 0),
        lambda depth, number: depth < 32 and number % 2 == 0,
        lambda depth, number: depth < 15,
    ],
    ids=["left", "right", "full"],
)
def test_the_deepest_and_the_largest_tree(runtime, agrees, splits_at):
    random, edges = np.random.default_rng(0), [[0.0, 1.0], [-1.5]]
    agrees(runtime, planted(random, edges, 1, splits_at=splits_at), probing_rows(random, edges, 8))


@pytest.mark.usefixtures("form")
@pytest.mark.parametrize("rows", [0, 1, 2, 3, 5000])
def test_any_count_of_rows_comes_back_in_order(runtime, agrees, rows):
    random, edges = np.random.default_rng(0), [[0.0, 1.0], [-1.5]]
    agrees(runtime, planted(random, edges, 5), probing_rows(random, edges, 400).slice(0, rows))
