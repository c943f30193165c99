"""A linear model in the user's units: an intercept, plus one term for each column."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import BLANK, FIRST_LEVEL, UNSEEN, Cells
from shrinkboost.data.examples import Task
from shrinkboost.data.schema import Column
from shrinkboost.data.unfamiliar import warn_unfamiliar
from shrinkboost.model.base import Model
from shrinkboost.model.container import Contents
from shrinkboost.model.nesting import nested, part
from shrinkboost.model.path import RatePath, path_contents, read_path

_ALL = slice(None)
_CHUNK_CELLS, _LEAST_ROWS = 1 << 17, 256  # widened or stacked at a time, so that they stay in cache


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    """score = intercept + the sum of the columns' terms. Arrays are indexed by place in `schema.columns`.

    A number's term is `slopes[column] * value`, with no clipping, or `blank_terms[column]` if the value is blank or
    infinite. Booleans are 0 or 1, and dates and durations are seconds.

    A category's term is `tables[column][cell]`: the table's lines are for an unseen level, a blank, then each of the
    column's levels. Its lines in `slopes` and `blank_terms` are 0.

    A column in `hashed` is a category whose table goes on with a line for each hash bucket. Its cells are a sparse
    matrix with a column for each line, and its term is `cells @ table`. It cannot be exported or listed by level.

    `means` holds each term's mean over the training rows, so a term less its mean is its exact Shapley value.
    """

    intercept: NDArray[np.float64]  # (outputs,)
    slopes: NDArray[np.float64]  # (columns, outputs)
    blank_terms: NDArray[np.float64]  # (columns, outputs)
    tables: dict[int, NDArray[np.float64]]  # (lines, outputs) for each category
    means: NDArray[np.float64]  # (columns, outputs)
    blanks: NDArray[np.bool_]  # (columns,): whether the training rows had any
    learning_rate: float
    rows_seen: int  # counting each epoch's
    epochs: int = 1
    path: RatePath | None = None
    reasons: tuple[str, ...] = ()  # plain sentences on what was chosen, and why
    state: Contents | None = None  # what more training needs; only a model on its way to or from a file has it

    kind = "linear"

    @property
    def hashed(self) -> list[int]:
        return [index for index in self.tables if self.task.schema.columns[index].buckets]

    @property
    def base_value(self) -> NDArray:
        """The mean score of the training rows, before any offset."""
        return self.intercept + self.means.sum(axis=0)

    def coefficients(self) -> NDArray:
        """(terms, outputs): the numbers' slopes, each category's levels and buckets, then the terms of blanks."""
        slopes = np.delete(self.slopes, list(self.tables), axis=0) if self.tables else self.slopes
        blanks = [
            self.tables[i][BLANK] if i in self.tables else self.blank_terms[i]
            for i in np.flatnonzero(self.blanks).tolist()
        ]
        return np.vstack([slopes, *(self.tables[index][FIRST_LEVEL:] for index in sorted(self.tables)), *blanks])

    def coefficient_names(self) -> list[str]:
        columns = self.task.schema.columns
        names = [column.name for column in columns if column.kind != "category"]
        for column in (columns[index] for index in sorted(self.tables)):
            names += [f"{column.name}={level}" for level in column.levels]
            names += [f"{column.name}#{bucket}" for bucket in range(column.buckets)]
        return names + [f"{columns[index].name} is blank" for index in np.flatnonzero(self.blanks)]

    def term(self, index: int, cells: Any) -> NDArray:
        """One column's term, (rows, outputs), from `Cells.column(index)`."""
        if index in self.tables:
            return (
                self.tables[index].take(cells, axis=0) if isinstance(cells, np.ndarray) else cells @ self.tables[index]
            )
        known = np.isfinite(cells)[:, None]
        return np.where(known, np.where(known, cells[:, None], 0) * self.slopes[index], self.blank_terms[index])

    def _parted(self, cells: Cells) -> tuple[list[int], Any]:
        """The columns that are taken one by one, and an index for the numbers that are taken together."""
        apart = list(self.tables if cells.given is None else cells.columns)
        return apart, np.delete(np.arange(len(self.slopes)), apart) if apart else _ALL

    def contributions(self, cells: Cells) -> NDArray:
        """Shapley values, (rows, columns, outputs). With `base_value` they sum to `cell_scores`."""
        terms = np.empty((cells.rows, *self.means.shape))
        for first, chunk in cells.dense_chunks():
            own_terms, (apart, own) = terms[first : first + chunk.rows], self._parted(chunk)
            for rows, matrix in _chunks(chunk, own):
                known = np.isfinite(numbers := matrix[..., None])
                products = np.where(known, numbers, 0) * self.slopes[own]
                own_terms[rows, own] = products if known.all() else np.where(known, products, self.blank_terms[own])
            for index in apart:
                own_terms[:, index] = self.term(index, chunk.columns[index])
        return np.subtract(terms, self.means, out=terms)

    def cell_scores(self, cells: Cells, n_jobs: int | None = None, quiet: bool = False) -> NDArray:
        if is_few_numbers(cells) and (scores := plain_scores(cells.given, self.slopes, self.intercept)) is not None:
            return scores
        scores = np.empty((len(self.intercept), cells.rows))
        blanks: dict[int, int] = {}
        apart, own = self._parted(cells)
        self._score_numbers(cells, own, scores, blanks)
        for index in apart:
            column = cells.columns[index]
            scores += self.term(index, column).T
            if not self.blanks[index] and isinstance(column, np.ndarray):
                blanks[index] = int(np.count_nonzero(column == BLANK if index in self.tables else ~np.isfinite(column)))
        if not quiet and (blanks or self.tables):
            self._warn(cells, blanks)
        return scores

    def _score_numbers(self, cells: Cells, own: Any, scores: NDArray, blanks: dict[int, int]) -> None:
        """Fill `scores` with the intercept plus the terms of the `own` columns, and count their blanks."""
        slopes = self.slopes[own]
        for rows, chunk in _chunks(cells, own):
            if (sums := plain_scores(chunk, slopes, self.intercept)) is None:
                chunk, blank_rows, columns = without_blanks(chunk)
                sums, columns = (chunk @ slopes + self.intercept).T, columns if own is _ALL else own[columns]
                np.add.at(sums.T, blank_rows, self.blank_terms[columns])
                for index, count in zip(*np.unique(columns, return_counts=True), strict=True):
                    blanks[index] = blanks.get(index, 0) + count
            scores[:, rows] = sums

    def _warn(self, cells: Cells, blanks: dict[int, int]) -> None:
        unseen = {i: np.count_nonzero(cells.column(i) == UNSEEN) for i in sorted(self.tables.keys() - self.hashed)}
        warn_unfamiliar(self.task.schema.columns, unseen, {i: n for i, n in blanks.items() if not self.blanks[i]})

    def contents(self) -> Contents:
        path = path_contents(self.path)
        header = {name: getattr(self, name) for name in ("learning_rate", "rows_seen", "epochs", "reasons")}
        arrays = {name: getattr(self, name) for name in ("intercept", "slopes", "means", "blanks")}
        if not np.array_equal(self.blank_terms, self.means):
            arrays["blank_terms"] = self.blank_terms
        arrays |= {f"table.{index}": table for index, table in self.tables.items()}
        return nested(Contents(header | path.header, arrays | path.arrays), state=self.state or Contents({}, {}))

    @classmethod
    def from_contents(cls, task: Task, settings: dict[str, Any], contents: Contents) -> Self:
        header, columns, outputs = contents.header, task.schema.columns, task.loss.outputs
        names = "slopes", "blank_terms" if "blank_terms" in contents.arrays else "means", "means"
        slopes, blank_terms, means = (contents.array(name, np.float64, len(columns), outputs) for name in names)
        tables = {
            index: contents.array(f"table.{index}", np.float64, table_lines(columns[index]), outputs)
            for index in task.schema.categories
        }
        return cls(
            task,
            settings,
            intercept=contents.array("intercept", np.float64, outputs),
            slopes=slopes,
            blank_terms=blank_terms,
            tables=tables,
            means=means,
            blanks=contents.array("blanks", np.bool_, len(columns)),
            learning_rate=float(header["learning_rate"]),
            rows_seen=int(header["rows_seen"]),
            epochs=int(header["epochs"]),
            path=read_path(contents),
            reasons=tuple(map(str, header["reasons"])),
            state=part(contents, "state") if header["state"] else None,
        )


def is_few_numbers(cells: Cells) -> bool:
    return isinstance(cells.given, np.ndarray) and not cells.columns and cells.rows <= _LEAST_ROWS


@np.errstate(invalid="ignore", over="ignore")
def plain_scores(matrix: Any, slopes: NDArray, intercept: NDArray) -> NDArray | None:
    """(outputs, rows), or None if a cell is blank or infinite."""
    sums = matrix @ slopes
    sums += intercept
    return np.ascontiguousarray(sums.T) if math.isfinite(np.add.reduce(sums, None)) else None


def _chunks(cells: Cells, own: Any) -> Iterator[tuple[slice, Any]]:
    """Runs of rows, each as a matrix of the `own` columns."""
    matrix = cells.matrix
    if matrix is None:
        columns = [cells.columns[index] for index in (range(len(cells.columns)) if own is _ALL else own.tolist())]
    step = cells.rows if cells.sparse else _CHUNK_CELLS // (len(cells.columns) if matrix is None else matrix.shape[1])
    step = max(step, _LEAST_ROWS)
    for first in range(0, cells.rows, step):
        rows = slice(first, last := min(first + step, cells.rows))
        if matrix is None:
            yield rows, np.array([column[rows] for column in columns], np.float64).reshape(-1, last - first).T
        else:
            chunk = matrix if step >= cells.rows else matrix[rows]
            yield rows, chunk if own is _ALL else chunk[:, own]


def table_lines(column: Column) -> int:
    return FIRST_LEVEL + len(column.levels) + column.buckets


def without_blanks(matrix: Any) -> tuple[Any, NDArray, NDArray]:
    """A copy of a dense or CSR matrix with 0 for each blank or infinite cell, and those cells' rows and columns."""
    matrix = matrix.copy()
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(~np.isfinite(matrix))
        matrix[rows, columns] = 0
        return matrix, rows, columns
    places = np.flatnonzero(~np.isfinite(matrix.data))
    matrix.data[places] = 0
    return matrix, np.searchsorted(matrix.indptr, places, "right") - 1, matrix.indices[places]
