"""A boosted model's scores in ONNX."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from shrinkboost.data.cells import FIRST_LEVEL
from shrinkboost.data.features import NumberFeature, Pair
from shrinkboost.export.graph import Graph
from shrinkboost.export.grove import Grove, constant_scores, groves
from shrinkboost.model.boosted import BoostedModel

_WIDE_TREES = 16  # whose leaves are looked up at once; a run holds rows x outputs floats for each

# Some onnxruntime releases take a root for a leaf if one child's leaf number equals the other's split number.
# Two unused leaves at the front rule that out.
_SPARE_LEAVES = 2


def _features(graph: Graph, model: BoostedModel) -> str:
    """Their values and then the negatives of those, (rows, 2 * features), with NaN for a blank."""
    columns = model.task.schema.columns
    read = {column for feature in model.features for column in feature.columns}
    cells: dict[int | Pair, str] = {index: graph.cells(columns[index]) for index in sorted(read)}
    values = []
    for feature in model.features:
        if isinstance(feature, NumberFeature):
            values.append(cells[feature.column])
            continue
        if isinstance(pair := feature.source, Pair) and pair not in cells:
            keys = graph("Add", graph("Mul", cells[pair.columns[0]], np.int64(1 << 32)), cells[pair.columns[1]])
            cells[pair] = graph.lookup(keys, np.arange(len(pair.keys)) + FIRST_LEVEL, keys_int64s=pair.keys)
        values.append(graph("Gather", np.where(feature.codes, feature.codes, np.nan), cells[feature.source]))
    matrix = graph.side_by_side(values)
    return graph("Concat", matrix, graph("Neg", matrix), axis=1)


def _nan_always_right(grove: Grove, features: int) -> Grove:
    """A split that sends blanks left is mirrored, onto its feature's negative.

    The test `value <= threshold` then serves alone, which spares onnxruntime a second one for NaN at every split.
    """
    kept, threshold = grove.blank_right, grove.threshold
    with np.errstate(over="ignore"):
        mirrored = np.where(threshold == -np.inf, np.inf, np.nextafter(-threshold, -np.inf))
    return replace(
        grove,
        feature=np.where(kept, grove.feature, grove.feature + features),
        threshold=np.where(kept, threshold, np.where(threshold == np.inf, np.nan, mirrored)),
        blank_right=np.ones_like(kept),
        children=np.where(kept[:, None], grove.children, grove.children[:, ::-1]),
    )


def _ensemble(graph: Graph, features: str, grove: Grove, targets: NDArray[np.int64]) -> str:
    """Adds each leaf's one value to its target."""
    is_leaf = grove.children < 0
    numbers = np.where(is_leaf, ~grove.children + _SPARE_LEAVES, grove.children)
    return graph(
        "TreeEnsemble",
        features,
        n_targets=int(targets.max()) + 1,
        tree_roots=grove.roots,
        nodes_featureids=grove.feature,
        nodes_modes=np.zeros(len(grove.feature), np.uint8),
        nodes_splits=grove.threshold,
        nodes_truenodeids=numbers[:, 0],
        nodes_trueleafs=is_leaf[:, 0],
        nodes_falsenodeids=numbers[:, 1],
        nodes_falseleafs=is_leaf[:, 1],
        leaf_targetids=np.pad(targets, (_SPARE_LEAVES, 0)),
        leaf_weights=np.pad(grove.values[0], (_SPARE_LEAVES, 0)),
    )


def _sum(graph: Graph, features: str, grove: Grove) -> str:
    """(rows, the grove's outputs). An ONNX leaf holds one value, so a wider one holds its line in a table."""
    outputs, leaves = grove.values.shape
    if outputs == 1:
        return _ensemble(graph, features, grove, np.zeros(leaves, np.int64))
    trees = np.arange(len(grove.roots)).repeat(np.diff(grove.roots, append=len(grove.feature)) + 1)
    lines = _ensemble(graph, features, replace(grove, values=np.arange(leaves, dtype=np.float64)[None]), trees)
    found = graph("Gather", grove.values.T, graph("Cast", lines, to=TensorProto.INT64))
    return graph("ReduceSum", found, [1], keepdims=0)


def onnx_scores(graph: Graph, model: BoostedModel) -> tuple[NDArray, list[str]]:
    """A constant for each output, and the terms to add to it, each (rows, outputs)."""
    forest, constants, terms = groves(model, _WIDE_TREES), constant_scores(model), []
    features = _features(graph, model) if forest else ""
    for grove in forest:
        term = _sum(graph, features, _nan_always_right(grove, len(model.features)))
        after = len(constants) - grove.first_output - len(grove.values)
        terms.append(graph("Pad", term, [0, grove.first_output, 0, after]) if grove.first_output or after else term)
    return constants, terms
