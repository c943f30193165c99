"""A linear model's scores in SQL and in ONNX."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from shrinkboost.export.query import Query, chained
from shrinkboost.model.linear import LinearModel

if TYPE_CHECKING:
    from shrinkboost.export.graph import Graph


def sql_scores(query: Query, model: LinearModel) -> list[str]:
    """An expression for each output, from a stage that has the columns read."""
    sql = query.sql

    def term(index: int, output: int) -> str:
        name = f"column{index}"
        if index in model.tables:
            return sql.at(model.tables[index][:, output], f"{name} + 1")
        slope, blank = sql.real(model.slopes[index, output]), sql.real(model.blank_terms[index, output])
        return f"CASE WHEN abs({name}) < {sql.real(np.inf)} THEN {slope} * {name} ELSE {blank} END"

    return [
        chained([sql.real(intercept), *(term(index, output) for index in range(len(model.slopes)))], "\n    + ")
        for output, intercept in enumerate(model.intercept)
    ]


def onnx_scores(graph: Graph, model: LinearModel) -> tuple[NDArray, list[str]]:
    """A constant for each output, and the terms to add to it, each (rows, outputs)."""
    columns = model.task.schema.columns
    terms = [graph("Gather", table, graph.cells(columns[index])) for index, table in model.tables.items()]
    if numbers := [index for index in range(len(columns)) if index not in model.tables]:
        values = graph.side_by_side([columns[index].name for index in numbers])
        known = graph("Less", graph("Abs", values), np.inf)
        terms.append(graph("MatMul", graph("Where", known, values, 0.0), model.slopes[numbers]))
        terms.append(graph("MatMul", graph("Where", known, 0.0, 1.0), model.blank_terms[numbers]))
    return model.intercept, terms
