"""A model as one SELECT."""

import sys
from collections.abc import Sequence

import numpy as np

from shrinkboost.errors import suggestion
from shrinkboost.export import ExportError, linear, sql_trees
from shrinkboost.export.dialects import DIALECTS, Dialect
from shrinkboost.export.query import Query, chained
from shrinkboost.losses import links
from shrinkboost.model.base import Model
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.linear import LinearModel
from shrinkboost.model.results import result_names

_LARGEST_POWER = float(np.log(sys.float_info.max))
_LEAST_POWER = -700  # leaves room to divide the result by the count of classes


def _exp(sql: Dialect, power: str) -> str:
    """PostgreSQL ends the query if a float overflows or underflows."""
    return (
        f"CASE WHEN {power} > {_LARGEST_POWER} THEN {sql.real(np.inf)} "
        f"WHEN {power} < {_LEAST_POWER} THEN {sql.real(0)} ELSE exp({power}) END"
    )


def _special(query: Query, role: str, name: str) -> str:
    """NULL where `predict` would refuse the row."""
    value, sql = query.sql.number(query.given(name), name, "number"), query.sql
    sign = f" AND {value} >= 0" if role == "exposure" else ""
    return f"CASE WHEN abs({value}) < {sql.real(np.inf)}{sign} THEN {value} END"


def _scores(query: Query, model: Model) -> list[str]:
    if isinstance(model, BoostedModel):
        return sql_trees.sql_scores(query, model)
    assert isinstance(model, LinearModel)
    return linear.sql_scores(query, model)


def _values(query: Query, model: Model, scores: list[str]) -> list[str]:
    sql, loss = query.sql, model.task.loss
    ordered = scores if len(scores) == 1 else [sql.ranked(scores, rank) for rank in range(len(scores))]
    values = [_exp(sql, each) if loss.link == links.LOG else each for each in ordered]
    return values if model.task.schema.exposure is None else [f"{value} * row_exposure" for value in values]


def _probabilities(query: Query, classes: int, scores: list[str]) -> list[str]:
    sql = query.sql
    if classes == 1:
        return [sql.real(1)]
    if classes == 2:
        return [f"1 / (1 + {_exp(sql, sign + scores[0])})" for sign in ("", "-")]
    query.stage("top", {name: name for name in scores} | {"top": sql.ranked(scores, classes - 1)})
    powers = {f"power{k}": _exp(sql, f"{name} - top") for k, name in enumerate(scores)}
    query.stage("powers", powers)
    query.stage("total", {name: name for name in powers} | {"total": chained(list(powers))})
    return [f"{name} / total" for name in powers]


def _classes(query: Query, model: Model, scores: list[str]) -> list[str]:
    assert model.task.classes is not None
    sql, classes = query.sql, model.task.classes.tolist()
    shares = {f"p{k}": each for k, each in enumerate(_probabilities(query, len(classes), scores))}
    query.stage("probabilities", shares)
    labels = [sql.label(label) for label in classes]
    if len(classes) == 2:
        threshold = sql.real(model.threshold)
        chosen = f"CASE WHEN p1 > {threshold} THEN {labels[1]} WHEN p1 <= {threshold} THEN {labels[0]} END"
    else:
        choices = " ".join(f"WHEN {share} THEN {label}" for share, label in zip(shares, labels, strict=True))
        query.stage("top", {name: name for name in shares} | {"top": sql.ranked(list(shares), len(shares) - 1)})
        chosen = f"CASE top {choices} END"
    return [chosen, *shares]


def to_sql(model: Model, dialect: str = "duckdb", table: str | Sequence[str] = "data", keep: Sequence[str] = ()) -> str:
    if str(dialect).lower() not in DIALECTS:
        raise ExportError(f"dialect={dialect!r} is not known. {suggestion(dialect, DIALECTS)}")
    parts = table.split(".") if isinstance(table, str) else list(table)
    if not parts or not all(parts):
        raise ExportError(f"table={table!r} is not a name. Give one such as 'policies' or 'sales.policies'.")
    query, schema = Query(DIALECTS[dialect.lower()], parts, in_order=not keep), model.task.schema
    read = sql_trees.columns_read(model) if isinstance(model, BoostedModel) else range(len(schema.columns))
    special = {role: name for role in ("exposure", "offset") if (name := getattr(schema, role)) is not None}
    query.refuse_alike([*(column.name for column in schema.columns), *special.values()])
    kept = {name: f"kept{i}" for i, name in enumerate(keep)}
    query.stage(
        "cells",
        {f"column{index}": query.read(schema, index) for index in read},
        {alias: query.given(name) for name, alias in kept.items()}
        | {f"row_{role}": _special(query, role, name) for role, name in special.items()},
    )
    offset = " + row_offset" if "offset" in special else ""
    scores = {f"score{k}": score + offset for k, score in enumerate(_scores(query, model))}
    query.stage("scores", scores)
    values = (_values if model.task.classes is None else _classes)(query, model, list(scores))
    results = dict(zip(result_names(model.task), values, strict=False))  # hinge loss names no probabilities
    if clash := sorted(kept.keys() & results.keys()):
        raise ExportError(f"keep names {clash[0]!r}, which is also a column of the result. Leave it out.")
    return query.finish(kept | results)
