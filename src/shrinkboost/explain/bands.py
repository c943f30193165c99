"""Dividing rows by one column: a category by level, and a number into bands. And taking samples of rows."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import BLANK, FIRST_LEVEL, UNSEEN, Cells
from shrinkboost.data.examples import Examples, Given
from shrinkboost.data.schema import Column
from shrinkboost.data.table import as_table
from shrinkboost.errors import DataError
from shrinkboost.model.base import Model, Rows
from shrinkboost.model.checks import figure

BLANK_LABEL, UNSEEN_LABEL, OTHERS_LABEL = "(blank)", "(unseen)", "(others)"
_EDGE_ROWS = 4096


def sample(rows: int, most: int) -> NDArray:
    """The same rising row numbers every time."""
    return np.arange(rows) if rows <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def take(rows: Rows, chosen: NDArray) -> Rows:
    return Rows(rows.cells.take(chosen), *(None if part is None else part[chosen] for part in rows[1:]))


class WeightedRows(NamedTuple):
    """Rows to average over. Each has a positive weight, which includes its exposure."""

    rows: Rows
    weight: NDArray

    @classmethod
    def read(cls, model: Model, X: Any, sample_weight: Any = None) -> WeightedRows:
        table = as_table(X, model.task.schema)
        given = Given.gather(table, np.zeros(table.rows), sample_weight)
        rows = model.read(given.table)
        weight = np.ones(table.rows) if given.weight is None else given.weight
        weight = weight if rows.exposure is None else weight * rows.exposure
        if not weight.any():
            raise DataError("X has no row of positive weight and exposure, so there is nothing to average over.")
        return cls(rows, weight) if weight.all() else cls(rows, weight).take(np.flatnonzero(weight))

    @classmethod
    def of(cls, examples: Examples) -> WeightedRows:
        weight = examples.target.weighted(np.ones(len(examples)))
        return cls(Rows(examples.cells, examples.target.offset, examples.exposure), weight)

    def take(self, chosen: NDArray) -> WeightedRows:
        return WeightedRows(take(self.rows, chosen), self.weight[chosen])

    def at_most(self, count: int) -> WeightedRows:
        return self if len(self.weight) <= count else self.take(sample(len(self.weight), count))


def plain_columns(cells: Cells, indices: Sequence[int]) -> dict[int, NDArray]:
    """These columns as contiguous arrays. Hashed columns, which have no single value in a row, are left out."""
    found = {index: cells.columns[index] for index in indices if index in cells.columns}
    if rest := [index for index in indices if index not in found]:
        matrix = cells.matrix[:, rest]
        found |= zip(rest, np.ascontiguousarray((matrix.toarray() if cells.sparse else matrix).T), strict=True)
    return {index: found[index] for index in indices if isinstance(found[index], np.ndarray)}


def typical_values(values: NDArray) -> NDArray:
    """Sorted finite values from all through the column."""
    some = values[:: len(values) // _EDGE_ROWS | 1]
    return np.sort(some[np.isfinite(some)]).astype(np.float64)


def band_edges(values: NDArray, count: int) -> NDArray:
    """Upper ends of bands of about equal rows, or each value if there are few. The last band has no end."""
    if not len(ordered := typical_values(values)):
        return ordered
    distinct = ordered[np.append(ordered[1:] > ordered[:-1], True)]
    if len(distinct) <= count + 6:
        return distinct[:-1]
    lag = len(ordered) // count  # a value that fills many bands, such as 0, counts for one
    ordered = ordered[np.append(np.ones(lag, bool), ordered[lag:] > ordered[:-lag])]
    edges = np.unique(ordered[np.arange(1, count) * len(ordered) // count])
    return edges[edges < ordered[-1]]


def band_of(values: NDArray, edges: NDArray) -> NDArray[np.intp]:
    """The count of edges below each value; for a blank, one more than the last band."""
    bands = np.isnan(values).view(np.uint8) * np.uint8(len(edges) + 1)
    for edge in edges:
        bands += (values > edge).view(np.uint8)
    return bands.astype(np.intp)


def value_label(column: Column, value: float, digits: int = 4) -> str:
    """One cell of a column, as its user would write it."""
    if column.kind == "category":
        special = {UNSEEN: UNSEEN_LABEL, BLANK: BLANK_LABEL}
        return special.get(int(value)) or column.levels[int(value) - FIRST_LEVEL]
    if np.isnan(value):
        return BLANK_LABEL
    if column.kind == "boolean":
        return str(bool(value)).lower()
    if column.kind == "date" and abs(value) < 1e14:
        return str(np.datetime_as_string(np.datetime64(int(value), "s"), "D" if digits <= 4 else "auto"))
    if column.kind == "duration" and abs(value) < 1e13:
        return str(datetime.timedelta(seconds=round(value) if digits <= 4 else float(value)))
    return str(int(value)) if float(value).is_integer() and abs(value) < 1e4 else figure(value, digits)


def distinct_labels(column: Column, values: Sequence[float]) -> list[str]:
    """With as many digits as it takes to tell the values apart."""
    for digits in (3, 4, 6, 10, 17):
        if len(set(labels := [value_label(column, value, digits) for value in values])) == len(labels):
            break
    return labels


def commonest_levels(column: Column, cells: NDArray, weight: NDArray | None, most: int) -> tuple[NDArray, NDArray]:
    """Cells in the order of their levels, numerals by value, with blank and unseen last; and each one's weight."""
    totals = np.bincount(cells, weight)
    common = np.argsort(-totals, kind="stable")[: min(most, np.count_nonzero(totals))]

    def place(cell: int) -> tuple:
        label = value_label(column, cell)
        return cell < FIRST_LEVEL, len(label) if label.isdecimal() else np.inf, label

    ordered = np.array(sorted(common.tolist(), key=place))
    return ordered, totals[ordered]


def divide(column: Column, values: NDArray, weight: NDArray | None, most_levels: int) -> tuple[NDArray, list[str]]:
    """Each row's group, and the groups' labels. Some groups may be empty."""
    if column.kind == "category":
        values = values.astype(np.intp)
        common, _ = commonest_levels(column, values, weight, most_levels)
        places = np.full(len(column.levels) + FIRST_LEVEL, len(common))
        places[common] = np.arange(len(common))
        return places[values], [*(value_label(column, cell) for cell in common), OTHERS_LABEL]
    edges = band_edges(values, 10)
    bands, ends = band_of(values, edges), np.r_[edges, np.fmax.reduce(values), np.nan]
    names = distinct_labels(column, ends.tolist())
    if np.array_equal(ends[bands], values, equal_nan=True):
        return bands, names
    top = f"> {names[-3]}" if len(edges) else "all"
    return bands, [*(f"\N{LESS-THAN OR EQUAL TO} {name}" for name in names[:-2]), top, BLANK_LABEL]
