"""A boosted model's scores in SQL.

A small forest is a sum of CASE expressions. A large one would take DuckDB and PostgreSQL minutes and gigabytes to
plan, so there the trees are lists of numbers, and the query takes one step for each level of depth.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import FIRST_LEVEL
from shrinkboost.data.features import Feature, NumberFeature, Pair
from shrinkboost.export.dialects import Dialect, SQLite
from shrinkboost.export.grove import Grove, constant_scores, groves
from shrinkboost.export.query import Query, chained
from shrinkboost.model.boosted import BoostedModel

_SHIFT = 1 << 32  # of a pair's first cell, in its key


def columns_read(model: BoostedModel) -> list[int]:
    return sorted({column for feature in model.features for column in feature.columns})


def _feature_values(query: Query, features: Sequence[Feature], columns: list[int]) -> list[str]:
    """Each feature's value, after a stage that finds the cells of any pairs."""
    sources = dict.fromkeys(each.source for each in features if not isinstance(each, NumberFeature))
    names = {each: f"pair{i}" if isinstance(each, Pair) else f"column{each}" for i, each in enumerate(sources)}
    if pairs := [each for each in sources if isinstance(each, Pair)]:
        found = {f"column{index}": f"column{index}" for index in columns}
        for pair in pairs:
            key = f"CAST(CAST(column{pair.columns[0]} AS bigint) * {_SHIFT} + column{pair.columns[1]} AS text)"
            cells = {str(known): cell for cell, known in enumerate(pair.keys.tolist(), FIRST_LEVEL)}
            found[names[pair]] = query.sql.lookup(key, cells)
        query.stage("pairs", found)
    return [
        f"column{each.column}"
        if isinstance(each, NumberFeature)
        else f"nullif({query.sql.at(each.codes, f'{names[each.source]} + 1')}, 0)"
        for each in features
    ]


def _cases(sql: Dialect, grove: Grove, leaves: Sequence[str]) -> list[str]:
    """A CASE for each tree. Only a split's shallower side is nested, as SQLite's parser has a short stack."""
    tests = list(zip(grove.feature.tolist(), grove.threshold.tolist(), grove.blank_right.tolist(), strict=True))

    @cache
    def condition(feature: int, threshold: float, blank_right: bool, right: bool) -> str:
        name, takes_blanks = f"f{feature}", blank_right == right
        if np.isinf(threshold):
            takes_values = (threshold < 0) == right
            return [["FALSE", f"{name} IS NULL"], [f"{name} IS NOT NULL", "TRUE"]][takes_values][takes_blanks]
        compared = f"{name} {'>' if right else '<='} {sql.threshold(threshold)}"
        return f"{compared} OR {name} IS NULL" if takes_blanks else compared

    def clauses(node: int) -> tuple[int, str]:
        """How deeply they nest, and the text between CASE and END; for a leaf, its value."""
        if node < 0:
            return 0, leaves[~node]
        left, right = map(clauses, children[node])
        (depth, nested), (other_depth, rest) = (right, left) if right[0] < left[0] else (left, right)
        when = f"WHEN {condition(*tests[node], right[0] < left[0])} THEN {f'CASE {nested} END' if depth else nested}"
        return max(depth + 1, other_depth), f"{when} {rest}" if other_depth else f"{when} ELSE {rest}"

    children = grove.children.tolist()
    return [f"CASE {clauses(root)[1]} END" for root in grove.roots.tolist()]


def _plain_tests(sql: Dialect, features: list[str], forest: list[Grove]) -> tuple[list[str], list[NDArray]]:
    """Values without blanks, and for each grove the place of the one that each split compares with its threshold.

    A blank stands as the infinity of its side. A split that parts blanks alone sees an infinity in every row.
    """
    low, high = sql.real(-np.inf), sql.real(np.inf)
    kinds = [4 * grove.feature + 2 * np.isinf(grove.threshold) + (grove.blank_right) for grove in forest]
    used = np.unique(np.concatenate(kinds))
    forms = ["coalesce({0}, {1})", "coalesce({0}, {2})", "CASE WHEN {0} IS NULL THEN {1} ELSE {2} END"]
    forms.append("CASE WHEN {0} IS NULL THEN {2} ELSE {1} END")
    values = [forms[kind % 4].format(features[kind // 4], low, high) for kind in used.tolist()]
    return values, [used.searchsorted(each) + 1 for each in kinds]


def _steps(sql: Dialect, grove: Grove, places: NDArray) -> Iterator[str]:
    """`n` is a split's place among those at its depth, or minus a leaf's place."""
    never_right = (grove.threshold == np.inf) & ~grove.blank_right
    thresholds, splits = np.where(np.isinf(grove.threshold) & ~never_right, 0, grove.threshold), grove.roots
    while len(splits):
        children = grove.children[splits].ravel()
        left = f"x[{sql.at(places[splits], 'n')}] <= {sql.at(thresholds[splits], 'n')}"
        child = sql.at(np.where(children < 0, children, (children >= 0).cumsum()), f"2 * n - ({left})::integer")
        yield f"CASE WHEN n < 0 THEN n ELSE {child} END"
        splits = children[children >= 0]


def _find_leaves(query: Query, features: list[str], forest: list[Grove]) -> None:
    sql = query.sql
    if isinstance(sql, SQLite):
        query.stage("features", {f"f{i}": value for i, value in enumerate(features)} | sql.threshold_columns)
        numbers = ([str(~leaf) for leaf in range(grove.values.shape[1])] for grove in forest)
        leaves = [
            "'[' || " + chained(_cases(sql, grove, own), "\n    || ',' || ") + " || ']'"
            for grove, own in zip(forest, numbers, strict=True)
        ]
    else:
        values, places = _plain_tests(sql, features, forest)
        query.stage("features", {"x": "ARRAY[\n    " + ",\n    ".join(values) + "]"})
        leaves = [
            sql.walk(len(grove.roots), _steps(sql, grove, own)) for grove, own in zip(forest, places, strict=True)
        ]
    query.stage("leaves", {f"leaves{i}": each for i, each in enumerate(leaves)})


def sql_scores(query: Query, model: BoostedModel) -> list[str]:
    """An expression for each output, from a stage that has the columns read."""
    sql, forest = query.sql, groves(model)
    terms = [[sql.real(constant)] for constant in constant_scores(model)]
    features = _feature_values(query, model.features, columns_read(model)) if forest else []
    if sum(len(grove.feature) for grove in forest) > sql.most_cases or any(len(grove.values) > 1 for grove in forest):
        _find_leaves(query, features, forest)
        for i, grove in enumerate(forest):
            for output, values in enumerate(grove.values, grove.first_output):
                terms[output].append(sql.total(values, f"leaves{i}"))
    else:
        query.stage("features", {f"f{i}": value for i, value in enumerate(features)} | sql.threshold_columns)
        for grove in forest:
            terms[grove.first_output] += _cases(sql, grove, list(map(sql.real, grove.values[0].tolist())))
    return [chained(each, "\n    + ") for each in terms]
