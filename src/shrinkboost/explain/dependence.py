"""Partial dependence: the mean prediction when one column, or two, is set to the same value in every row."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells
from shrinkboost.data.schema import Column
from shrinkboost.data.values import level_name
from shrinkboost.errors import SettingError
from shrinkboost.explain.bands import (
    WeightedRows,
    commonest_levels,
    distinct_labels,
    plain_columns,
    take,
    typical_values,
)
from shrinkboost.losses import links
from shrinkboost.model.base import Model

_CELLS_A_CALL = 1 << 21


@dataclass(frozen=True, eq=False)
class Grid:
    """The values that a column is set to, and the share of the weight at or nearest to each.

    A category's `values` are its cells, and a date's are seconds since 1970. A blank, if any row has one, is last.
    """

    column: Column
    values: NDArray
    labels: tuple[str, ...]
    shares: NDArray
    histogram: NDArray  # of a number: the shares nearest to evenly spaced points, from its first value to its last


@dataclass(frozen=True, eq=False)
class Dependence:
    """`values` has an axis for each grid, and a last one if there are several `outputs`.

    They are means, rates per unit of exposure, or probabilities: of two classes, the second's.
    """

    grids: tuple[Grid, ...]
    values: NDArray
    outputs: tuple[str, ...]
    outcome: str

    def table(self) -> list[dict[str, str | float]]:
        """A record for each point, ready for a data frame."""
        names = [*(grid.column.name for grid in self.grids), *(self.outputs or ["prediction"])]
        points = list(itertools.product(*(grid.labels for grid in self.grids)))
        lines = zip(points, self.values.reshape(len(points), -1).tolist(), strict=True)
        return [dict(zip(names, [*point, *line], strict=True)) for point, line in lines]


def output_names(model: Model) -> tuple[str, ...]:
    """Empty if the model has one output."""
    task = model.task
    if task.loss.outputs == 1:
        return ()
    return tuple(map(level_name, task.loss.parameters if task.classes is None else task.classes))


def _histogram(grid: NDArray, values: NDArray, weight: NDArray) -> NDArray:
    if len(grid) < 2:
        return np.empty(0)
    count = int(np.clip(np.ptp(grid) / np.diff(grid).min(), 1, 24).round()) + 1
    half = np.ptp(grid) / (count - 1) / 2
    return np.histogram(values.astype(np.float64), count, (grid[0] - half, grid[-1] + half), weights=weight)[0]


def _grid(column: Column, values: NDArray, weight: NDArray, points: int) -> Grid:
    if column.kind == "category":
        (grid, totals), histogram = commonest_levels(column, values, weight, points), np.empty(0)
    else:
        ordered, blank = typical_values(values), np.isnan(values)
        grid = np.unique(ordered)
        if len(grid) > points:  # even steps show the tails, and quantiles the bulk
            low, high = np.quantile(ordered, [0.01, 0.99], method="nearest")
            even = grid[grid.searchsorted(np.linspace(low, high, points - points // 2)).clip(max=len(grid) - 1)]
            grid = np.union1d(even, ordered[np.arange(1, points // 2 + 1) * len(ordered) // (points // 2 + 1)])
        histogram = _histogram(grid, values, weight)
        nearest = np.where(blank, len(grid), (grid[1:] / 2 + grid[:-1] / 2).searchsorted(values))
        grid = np.append(grid, np.nan) if blank.any() or not len(grid) else grid
        totals = np.bincount(nearest, weight, len(grid))
    return Grid(
        column, grid, tuple(distinct_labels(column, grid.tolist())), totals / weight.sum(), histogram / weight.sum()
    )


def _with_column(cells: Cells, index: int, values: NDArray) -> Cells:
    """A dense matrix is changed in place."""
    columns, matrix = cells.columns, cells.matrix
    if index in columns:
        columns = columns | {index: values.astype(columns[index].dtype)}
    if cells.sparse:
        matrix = matrix.copy()
        matrix.data[matrix.indices == index] = 0
        places = np.arange(cells.rows), np.full(cells.rows, index)
        matrix = matrix + type(matrix)((values.astype(matrix.dtype), places), shape=matrix.shape)
    elif matrix is not None:
        matrix[:, index] = values
    return Cells(cells.rows, columns, matrix)


def partial_dependence(
    model: Model, rows: WeightedRows, indices: Sequence[int], points: int, most: int, n_jobs: int | None
) -> Dependence:
    """Grids come from all the rows, and means from at most `most` of them."""
    columns, values = model.task.schema.columns, plain_columns(rows.rows.cells, indices)
    if len(values) < len(indices):
        raise SettingError("Partial dependence needs distinct columns that are not hashed. Name others.")
    grids = tuple(_grid(columns[index], values[index], rows.weight, points) for index in indices)
    some, weight = rows.at_most(most)
    count, share = len(weight), weight / weight.sum()
    settings, means = np.array(list(itertools.product(*(grid.values for grid in grids)))), []
    width = model.task.loss.outputs + (some.cells.matrix.nnz // count if some.cells.sparse else len(columns))
    step = max(_CELLS_A_CALL // (count * width), 1)
    for batch in np.split(settings, range(step, len(settings), step)):
        cells, offset, _ = take(some, np.tile(np.arange(count), len(batch)))
        for index, line in zip(indices, batch.T, strict=True):
            cells = _with_column(cells, index, line.repeat(count))
        predicted = model.predictions(model.cell_scores(cells, n_jobs, quiet=True) + (0 if offset is None else offset))
        means.append(np.einsum("r,brk->bk", share, predicted.reshape(len(batch), count, -1)))
    outputs, shape = output_names(model), [len(grid.values) for grid in grids]
    by_point = np.vstack(means).reshape(*shape, -1)
    return Dependence(grids, by_point if outputs else by_point[..., -1], outputs, _outcome(model))


def _outcome(model: Model) -> str:
    task = model.task
    if task.classes is None:
        return "prediction" if task.schema.exposure is None else f"prediction per unit of {task.schema.exposure}"
    if task.loss.name == "hinge":
        return "margin, squeezed between 0 and 1"
    return "probability" if task.loss.link == links.SOFTMAX else f"probability of {level_name(task.classes[-1])}"
