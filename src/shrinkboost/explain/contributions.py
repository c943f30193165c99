"""Each column's contribution to a row's score, and its importance over many rows, for a model of any kind."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells
from shrinkboost.errors import SettingError
from shrinkboost.explain.bands import WeightedRows, sample
from shrinkboost.machine.team import ALONE, Team, thread_count
from shrinkboost.model.base import Model, Rows
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.linear import LinearModel

_LEAVES_A_CALL = 100_000_000  # rows times leaves: a fraction of a second, so that Ctrl-C is heard
_VALUES_A_CALL = 1 << 21
_RANKING_ROWS = 256


def _from_trees(model: BoostedModel, cells: Cells, n_jobs: int | None) -> tuple[NDArray, NDArray, NDArray]:
    """The columns that any tree uses, their contributions, and the base value."""
    from shrinkboost.explain.tree_shapley import LANES, game_of

    game, codes = game_of(model), model.binner.codes(cells, ALONE)
    values = np.empty((cells.rows, len(game.columns), len(model.start)))
    threads = 1 if cells.rows <= LANES else min(thread_count(n_jobs), -(-cells.rows // LANES))
    most = min(_LEAVES_A_CALL // (len(model.forest.cover) + 1), _VALUES_A_CALL // (values[:1].size + 1))
    step = max(most // LANES, 1) * LANES * threads
    with Team(threads) as team:
        for first in range(0, cells.rows, step):
            part, own = values[first : first + step], np.ascontiguousarray(codes[:, first : first + step + LANES])
            part[:] = game.contributions(own, len(part), team.crew)
    return game.columns, values, model.start + model.balance + game.expected


def contributions(model: Model, rows: Rows, n_jobs: int | None = None) -> NDArray:
    """(rows, columns + 1, outputs), summing over the middle axis to the scores. The base value is last."""
    values = np.zeros((rows.cells.rows, len(model.task.schema.columns) + 1, model.task.loss.outputs))
    scores = model.scores(rows.cells, rows.offset, n_jobs)  # with the warnings that a prediction gives
    if isinstance(model, BoostedModel):
        columns, values[:, columns], values[:, -1] = _from_trees(model, rows.cells, n_jobs)
    else:
        assert isinstance(model, LinearModel)
        values[:, :-1], values[:, -1] = model.contributions(rows.cells), model.base_value
    if rows.offset is not None:
        values[:, -1] += rows.offset[:, None]
    if model.task.classes is None and len(scores) > 1:  # quantiles are put in order, as in predictions
        values = np.take_along_axis(values, scores.T.argsort(axis=1)[:, None], axis=2)
    return values


def _sparse_sizes(model: LinearModel, matrix: Any, weight: NDArray) -> NDArray:
    """As if all rows held 0, then corrected for the cells that do not."""
    matrix = matrix.copy()
    matrix.sum_duplicates()
    columns, data = matrix.indices, matrix.data[:, None]
    terms = np.where(np.isfinite(data), np.nan_to_num(data) * model.slopes[columns], model.blank_terms[columns])
    changes = (np.abs(terms - model.means[columns]) - np.abs(model.means[columns])).mean(axis=1)
    changes *= weight.repeat(np.diff(matrix.indptr))
    return np.abs(model.means).mean(axis=1) + np.bincount(columns, changes, len(model.means))


def mean_sizes(model: Model, cells: Cells, weight: NDArray | None, n_jobs: int | None = None) -> NDArray:
    """Each column's mean absolute contribution, over the rows and the outputs."""
    weight = np.full(cells.rows, 1 / cells.rows) if weight is None else weight / weight.sum()
    if isinstance(model, BoostedModel):
        sizes, (columns, values, _) = np.zeros(len(model.task.schema.columns)), _from_trees(model, cells, n_jobs)
        sizes[columns] = np.einsum("r,rc->c", weight, np.abs(values).mean(axis=2))
        return sizes
    assert isinstance(model, LinearModel)
    if cells.sparse and not cells.columns:
        return _sparse_sizes(model, cells.matrix, weight)
    return np.einsum("r,rc->c", weight, np.abs(model.contributions(cells)).mean(axis=2))


def leading_columns(model: Model, cells: Cells, count: int) -> list[int]:
    """The columns that matter most, by the cheapest measure that the kind of model has."""
    if isinstance(model, BoostedModel):
        return largest_first(model.gains, count)
    return largest_first(mean_sizes(model, cells.take(sample(cells.rows, _RANKING_ROWS)), None), count)


def importance(model: Model, rows: WeightedRows | None, most: int, n_jobs: int | None = None) -> NDArray:
    """By contribution over at most `most` of the rows, or with none by gain."""
    if rows is not None:
        some, weight = rows.at_most(most)
        return mean_sizes(model, some.cells, weight, n_jobs)
    if not isinstance(model, BoostedModel):
        raise SettingError("A linear model has no splits to gain from. Pass X, for importance by contribution.")
    return model.gains


def largest_first(sizes: NDArray, count: int | None = None) -> list[int]:
    return np.argsort(-sizes, kind="stable")[:count].tolist()


def by_name(model: Model, sizes: NDArray, count: int | None = None) -> dict[str, float]:
    return {model.task.schema.columns[index].name: float(sizes[index]) for index in largest_first(sizes, count)}
