"""Features and trees as a file holds them, and the checks that make loaded ones safe to run."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import FIRST_LEVEL
from shrinkboost.data.features import MAX_BINS, Feature, LevelFeature, NumberFeature, Pair
from shrinkboost.data.schema import Schema
from shrinkboost.model.container import Contents, by_field, require
from shrinkboost.model.forest import TREE, Forest
from shrinkboost.model.tree import MAX_DEPTH, MAX_LEAVES, NODE


def feature_contents(features: Sequence[Feature]) -> Contents:
    """Each feature is listed as a column's or a pair's number, and the size of its table."""
    sources = dict.fromkeys(each.source for each in features if isinstance(each, LevelFeature))
    pairs = [source for source in sources if isinstance(source, Pair)]
    edges, codes, listed = [np.empty(0)], [np.empty(0, np.uint8)], []
    for each in features:
        if isinstance(each, NumberFeature):
            edges.append(each.edges)
            listed.append({"column": each.column, "size": len(each.edges)})
        else:
            codes.append(each.codes)
            source = {"pair": pairs.index(each.source)} if isinstance(each.source, Pair) else {"column": each.source}
            listed.append(source | {"size": len(each.codes)})
    keys = {f"pair.{number}": pair.keys for number, pair in enumerate(pairs)}
    header = {"features": listed, "pairs": [pair.columns for pair in pairs]}
    return Contents(header, keys | {"edges": np.concatenate(edges), "codes": np.concatenate(codes)})


def _read_pairs(contents: Contents, schema: Schema) -> list[Pair]:
    pairs = []
    for number, (first, second) in enumerate(contents.header["pairs"]):
        keys = contents.array(f"pair.{number}", np.int64, None)
        require(
            {first, second} <= set(schema.categories) and len(keys) and (keys[1:] > keys[:-1]).all(), "a pair is amiss"
        )
        for index, cells in ((first, keys >> 32), (second, keys & 0xFFFFFFFF)):
            require(_within(cells, 0, len(schema.columns[index].levels) + FIRST_LEVEL - 1), "a pair's levels are amiss")
        pairs.append(Pair((first, second), keys))
    return pairs


def read_features(contents: Contents, schema: Schema) -> tuple[Feature, ...]:
    edges, codes = contents.array("edges", np.float64, None), contents.array("codes", np.uint8, None)
    pairs = _read_pairs(contents, schema)
    features: list[Feature] = []
    for listed in contents.header["features"]:
        require(all(type(number) is int and number >= 0 for number in listed.values()), "a feature is out of range")
        source, size = pairs[listed["pair"]] if "pair" in listed else listed["column"], listed["size"]
        if isinstance(source, Pair) or schema.columns[source].kind == "category":
            levels = len(source.keys if isinstance(source, Pair) else schema.columns[source].levels)
            require(levels + FIRST_LEVEL == size <= len(codes), "a feature's levels are not its column's")
            features.append(LevelFeature(source, codes[:size]))
            codes = codes[size:]
        else:
            own, edges = edges[:size], edges[size:]
            require(len(own) == size < MAX_BINS and (own[1:] > own[:-1]).all(), "a feature's edges do not rise")
            features.append(NumberFeature(source, own))
    return tuple(features)


def forest_arrays(forest: Forest) -> dict[str, NDArray]:
    arrays = {"rates": forest.rates, "values": forest.values, "cover": forest.cover}
    return arrays | by_field("trees", forest.trees) | by_field("nodes", forest.nodes)


def _within(values: NDArray, least: int, most: int) -> bool:
    return bool(((least <= values) & (values <= most)).all())


def read_forest(contents: Contents, features: int, outputs: int) -> Forest:
    rates, trees = contents.array("rates", np.float64, None), contents.records("trees", TREE)
    leaves, first_output, width = (trees[name].astype(np.int64) for name in ("leaves", "first_output", "outputs"))
    require(_within(leaves, 1, MAX_LEAVES) and _within(trees["depth"], 0, MAX_DEPTH), "a tree's size is out of range")
    require(_within(first_output, 0, outputs) and _within(width, 1, outputs), "a tree's outputs are out of range")
    require(_within(first_output + width, 1, outputs), "a tree's outputs are out of range")
    in_order = (np.diff(trees["round"]) >= 0).all()
    require(
        in_order and np.array_equal(np.unique(trees["round"]), np.arange(len(rates))), "its rounds are out of order"
    )
    values = contents.array("values", np.float64, int((leaves * width).sum()))
    cover = contents.array("cover", np.float64, int(leaves.sum()))
    forest = Forest(rates, trees, contents.records("nodes", NODE), values, cover)
    require(len(forest.nodes) == (2 * leaves - 1).sum() and (cover >= 0).all(), "its nodes do not add up")
    _check_nodes(forest, features)
    return forest


def _check_nodes(forest: Forest, features: int) -> None:
    """The numbering must be exactly the one that `NODE` describes."""
    nodes, splits, leaves = forest.nodes, forest.splits, forest.trees["leaves"].astype(np.int64)
    roots, sizes = forest.places["node"], 2 * leaves - 1
    first = roots.repeat(sizes)
    before = splits.cumsum() - splits
    number, rank = np.arange(len(nodes)) - first, before - before[first]
    require(
        np.array_equal(np.add.reduceat(splits, roots, dtype=np.int64), leaves - 1), "a tree's splits are miscounted"
    )
    require(np.array_equal(nodes["left"], np.where(splits, 2 * rank + 1, number)), "a node's children are misplaced")
    require(
        (nodes["left"] > number)[splits].all() and _within(nodes["feature"], 0, features - 1), "a split is out of range"
    )
    require((nodes["blank_right"] <= (splits & (nodes["cut"] > 0))).all(), "a split's blanks have no side")
    left = (first + nodes["left"])[splits]
    numbered = np.array_equal(nodes["leaf"][left], nodes["leaf"][splits]) and not nodes["leaf"][roots].any()
    require(numbered and np.array_equal(nodes["leaf"][left + 1], rank[splits] + 1), "a tree's leaves are misnumbered")
    parents, above, depths = first.copy(), roots + sizes - 1, np.zeros(len(roots), np.int64)
    parents[left] = parents[left + 1] = np.flatnonzero(splits)
    for _ in range(MAX_DEPTH + 1):
        above, depths = parents[above], depths + (above != roots)
    require(np.array_equal(depths, forest.trees["depth"]), "a tree's depth is wrong")
