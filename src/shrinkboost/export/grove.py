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


def _runs(firsts: NDArray, sizes: NDArray) -> NDArray:
    """Runs of consecutive numbers, end to end."""
    return (firsts - (sizes.cumsum() - sizes)).repeat(sizes) + np.arange(sizes.sum())


def _grove(forest: Forest, numbers: NDArray, thresholds: NDArray) -> Grove:
    """A tree's k-th split has children 2k + 1 and 2k + 2, so without the roots the nodes are pairs of children."""
    trees, places = forest.trees[numbers], forest.places[numbers]
    leaves = trees["leaves"].astype(np.int64)
    sizes, first_leaves = 2 * leaves - 1, leaves.cumsum() - leaves
    nodes = forest.nodes.take(_runs(places["node"], sizes))
    is_split = nodes["cut"] != NO_CUT
    numbered = np.where(is_split, is_split.cumsum() - 1, ~(first_leaves.repeat(sizes) + nodes["leaf"]))
    roots, splits = sizes.cumsum() - sizes, nodes.compress(is_split)
    lines = _runs(places["value"], leaves) + np.arange(trees["outputs"][0])[:, None] * leaves.repeat(leaves)
    return Grove(
        int(trees["first_output"][0]),
        numbered[roots],
        splits["feature"].astype(np.int64),
        thresholds[splits["feature"], splits["cut"]],
        splits["blank_right"] > 0,
        np.delete(numbered, roots).reshape(-1, 2),
        forest.values[lines] * places["factor"].repeat(leaves),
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
