"""Trees as exports take them: thresholds in place of cuts, and leaves that are already scaled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.features import MAX_BINS, Feature, NumberFeature
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.forest import Forest
from shrinkboost.model.tree import NO_CUT


@dataclass(frozen=True)
class Grove:
    """Trees that add to the same outputs, their splits and leaves numbered straight through.

    A feature's value is its column's, or a category's code, where code 0 counts as blank. A row goes right
    if the value is above the threshold. Under a threshold of minus infinity, all values but blanks do.
    """

    first_output: int
    roots: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    blank_right: NDArray[np.bool_]
    children: NDArray[np.int64]  # (splits, 2); a split's number, or ~number for a leaf
    values: NDArray[np.float64]  # (outputs, leaves)


def _thresholds(features: Sequence[Feature]) -> NDArray:
    """By feature and cut."""
    table = np.tile(np.arange(MAX_BINS, dtype=np.float64), (len(features), 1))
    for line, feature in zip(table, features, strict=True):
        if isinstance(feature, NumberFeature):
            line[1:] = np.r_[feature.edges, np.full(MAX_BINS - 1 - len(feature.edges), np.inf)]
    table[:, 0] = -np.inf
    return table


def _grove(forest: Forest, numbers: NDArray, thresholds: NDArray) -> Grove:
    trees, splits, children, roots, leaves = [forest.tree(number) for number in numbers], [], [], [0], 0
    for tree in trees:
        is_split = tree.nodes["cut"] != NO_CUT
        places = np.where(is_split, roots[-1] + is_split.cumsum() - 1, ~(leaves + tree.nodes["leaf"].astype(np.int64)))
        splits.append(tree.nodes[is_split])
        children.append(places[1:].reshape(-1, 2))
        roots.append(roots[-1] + len(splits[-1]))
        leaves += len(tree.cover)
    feature, cut, blank_right = (
        np.concatenate([each[name] for each in splits]).astype(np.int64) for name in ("feature", "cut", "blank_right")
    )
    values = [tree.values * factor for tree, factor in zip(trees, forest.places["factor"][numbers], strict=True)]
    return Grove(
        trees[0].first_output,
        np.array(roots[:-1]),
        feature,
        thresholds[feature, cut],
        blank_right > 0,
        np.concatenate(children),
        np.hstack(values),
    )


def groves(model: BoostedModel, most_wide_trees: int | None = None) -> list[Grove]:
    """All trees that have a split. A grove whose trees have several outputs holds `most_wide_trees` at most."""
    trees, thresholds, found = model.forest.trees, _thresholds(model.features), []
    split = trees["leaves"] > 1
    for first, outputs in sorted(set(trees[["first_output", "outputs"]][split].tolist())):
        numbers = np.flatnonzero(split & (trees["first_output"] == first) & (trees["outputs"] == outputs))
        size = most_wide_trees if most_wide_trees and outputs > 1 else len(numbers)
        found += [_grove(model.forest, numbers[i : i + size], thresholds) for i in range(0, len(numbers), size)]
    return found


def constant_scores(model: BoostedModel) -> NDArray:
    """What every row gets besides its groves: the start, the balance, and trees of one leaf."""
    scores, forest = model.start + model.balance, model.forest
    for number in np.flatnonzero(forest.trees["leaves"] == 1).tolist():
        tree = forest.tree(number)
        scores[tree.first_output :][: len(tree.values)] += forest.places["factor"][number] * tree.values[:, 0]
    return scores
