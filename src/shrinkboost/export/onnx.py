"""A model as an ONNX graph, in float64 throughout."""

from functools import partial, reduce

import numpy as np
from google.protobuf.message import EncodeError
from onnx import TensorProto

from shrinkboost.data.schema import Schema
from shrinkboost.export import ExportError, linear, onnx_trees
from shrinkboost.export.graph import Graph
from shrinkboost.losses import links
from shrinkboost.losses.classification import Hinge
from shrinkboost.model.base import Model
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.linear import LinearModel

_MEANINGS = {
    "number": "a number; NaN for a blank",
    "boolean": "1 or 0; NaN for a blank",
    "date": "seconds since 1970 in UTC; NaN for a blank",
    "duration": "seconds; NaN for a blank",
    "category": "a level; empty for a blank",
}


def _special(graph: Graph, name: str, least: float) -> str:
    """(rows, 1), with NaN where `predict` would refuse the row."""
    values = graph.column(name)
    sound = graph("And", graph("GreaterOrEqual", values, least), graph("Less", values, np.inf))
    return graph.upright(graph("Where", sound, values, np.nan))


def _scores(graph: Graph, model: Model) -> str:
    """(rows, outputs)."""
    if isinstance(model, BoostedModel):
        constants, terms = onnx_trees.onnx_scores(graph, model)
    else:
        assert isinstance(model, LinearModel)
        constants, terms = linear.onnx_scores(graph, model)
    if (schema := model.task.schema).offset is not None:
        terms.append(_special(graph, schema.offset, np.finfo(np.float64).min))
    if terms:
        return reduce(partial(graph, "Add"), terms[1:], graph("Add", constants, terms[0]))
    shape = graph("Concat", graph("Shape", graph.column(schema.columns[0].name)), [len(constants)], axis=0)
    return graph("Expand", constants, shape)


def _add_values(graph: Graph, model: Model, scores: str) -> None:
    loss, exposure = model.task.loss, model.task.schema.exposure
    values = graph("Exp", scores) if loss.link == links.LOG else scores
    if exposure is not None:
        values = graph("Mul", values, _special(graph, exposure, 0.0))
    if loss.outputs == 1:
        graph.output("prediction", graph("Squeeze", values, [1]), np.float64)
    else:
        graph.output("prediction", graph("TopK", values, [loss.outputs], largest=0), np.float64, loss.outputs)


def _add_classes(graph: Graph, model: Model, scores: str) -> None:
    classes = model.task.classes
    assert classes is not None
    if len(classes) == 2:
        odds = graph("Exp", graph("Mul", scores, [1.0, -1.0]))
        shares = graph("Reciprocal", graph("Add", odds, 1.0))
        above = graph("Greater", graph("Gather", shares, 1, axis=1), model.threshold)
        chosen = graph("Cast", above, to=TensorProto.INT64)
    else:
        shares = graph("Softmax", scores, axis=1)
        chosen = graph("ArgMax", shares, axis=1, keepdims=0)
    name = "class"
    if (offset := model.task.schema.offset) is not None:  # no label stands for NaN, so such a row ends the run
        chosen = graph("Where", graph("Less", graph("Abs", graph.column(offset)), np.inf), chosen, len(classes))
        name = f"class (needs a finite offset in {offset})"
    labels = np.array(classes.tolist(), object if classes.dtype.kind in "OU" else None)
    graph.output("prediction", graph("Gather", labels, chosen, name=name), labels.dtype)
    if not isinstance(model.task.loss, Hinge):
        graph.output("probabilities", shares, np.float64, len(classes))


def _with_inputs(schema: Schema, matrix: bool) -> Graph:
    kinds = {column.name: column.kind for column in schema.columns}
    kinds |= {name: "number" for name in (schema.exposure, schema.offset) if name is not None}
    graph = Graph(kinds)
    if matrix and schema.categories:
        name = schema.columns[schema.categories[0]].name
        raise ExportError(f"A matrix holds numbers only, and column {name!r} is a category. Leave out matrix.")
    if matrix:
        graph.matrix_input(schema.names)
        return graph
    for name in filter(kinds.__contains__, schema.names):
        kind = TensorProto.STRING if kinds[name] == "category" else TensorProto.DOUBLE
        graph.input(name, kind, _MEANINGS[kinds[name]])
    return graph


def to_onnx(model: Model, matrix: bool = False) -> bytes:
    graph = _with_inputs(model.task.schema, matrix)
    (_add_values if model.task.classes is None else _add_classes)(graph, model, _scores(graph, model))
    try:
        return graph.model.SerializeToString()
    except EncodeError as error:
        raise ExportError("An ONNX file holds 2 GB at most. Fit fewer or shallower trees.") from error
