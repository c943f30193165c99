"""A linear model in the user's units: an intercept, plus one term for each column."""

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
from shrinkboost.model.path import RatePath, path_contents, read_path

_CHUNK_CELLS = 1 << 17  # of a float32 matrix, widened at a time, so that they stay in cache
_STATE = "state."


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
            return self.tables[index][cells] if isinstance(cells, np.ndarray) else cells @ self.tables[index]
        known = np.isfinite(cells)[:, None]
        return np.where(known, np.where(known, cells[:, None], 0) * self.slopes[index], self.blank_terms[index])

    def contributions(self, cells: Cells) -> NDArray:
        """Shapley values, (rows, columns, outputs). With `base_value` they sum to `cell_scores`."""
        terms = np.empty((cells.rows, *self.means.shape))
        for first, chunk in cells.dense_chunks():
            for index in range(len(self.means)):
                terms[first : first + chunk.rows, index] = self.term(index, chunk.column(index))
        return np.subtract(terms, self.means, out=terms)

    def cell_scores(self, cells: Cells, n_jobs: int | None = None, quiet: bool = False) -> NDArray:
        scores, blanks = np.tile(self.intercept, (cells.rows, 1)), {}
        if cells.matrix is not None:
            blanks = self._add_matrix(scores, cells)
        for index, column in cells.columns.items():
            scores += self.term(index, column)
            if not self.blanks[index] and isinstance(column, np.ndarray):
                blanks[index] = int(np.count_nonzero(column == BLANK if index in self.tables else ~np.isfinite(column)))
        if not quiet:
            self._warn(cells, blanks)
        return np.ascontiguousarray(scores.T)

    def _add_matrix(self, scores: NDArray, cells: Cells) -> dict[int, int]:
        """Add the terms of the columns that only the matrix holds, and count their blanks."""
        matrix, slopes = cells.matrix, self.slopes
        if cells.columns:
            slopes = slopes.copy()
            slopes[list(cells.columns)] = 0
        step = max(1, cells.rows if cells.sparse else _CHUNK_CELLS // matrix.shape[1])
        blanks: dict[int, int] = {}
        for first in range(0, cells.rows, step):
            chunk = matrix if step >= cells.rows else matrix[first : first + step]
            with np.errstate(invalid="ignore", over="ignore"):
                sums = chunk @ slopes
            if not np.isfinite(sums).all():
                chunk, rows, columns = without_blanks(chunk)
                own = ~np.isin(columns, list(cells.columns))
                sums = chunk @ slopes
                np.add.at(sums, rows[own], self.blank_terms[columns[own]])
                for index, count in zip(*np.unique(columns[own], return_counts=True), strict=True):
                    blanks[index] = blanks.get(index, 0) + count
            scores[first : first + step] += sums
        return blanks

    def _warn(self, cells: Cells, blanks: dict[int, int]) -> None:
        columns, named = self.task.schema.columns, sorted(self.tables.keys() - self.hashed)
        unseen = {
            f"column {columns[i].name!r} has an unseen level": np.count_nonzero(cells.column(i) == UNSEEN)
            for i in named
        }
        new = {
            f"column {columns[i].name!r} is blank (missing)": n for i, n in blanks.items() if n and not self.blanks[i]
        }
        warn_unfamiliar({what: int(count) for what, count in (unseen | new).items()})

    def contents(self) -> Contents:
        path, state = path_contents(self.path), self.state or Contents({}, {})
        header: dict[str, Any] = {
            "learning_rate": self.learning_rate,
            "rows_seen": self.rows_seen,
            "epochs": self.epochs,
        }
        header |= {"reasons": self.reasons}
        arrays = {name: getattr(self, name) for name in ("intercept", "slopes", "means", "blanks")}
        if not np.array_equal(self.blank_terms, self.means):
            arrays["blank_terms"] = self.blank_terms
        arrays |= {f"table.{index}": table for index, table in self.tables.items()}
        arrays |= {_STATE + name: array for name, array in state.arrays.items()}
        return Contents(header | path.header | {"state": state.header}, arrays | path.arrays)

    @classmethod
    def from_contents(cls, task: Task, settings: dict[str, Any], contents: Contents) -> Self:
        header, columns, outputs = contents.header, task.schema.columns, task.loss.outputs
        names = "slopes", "blank_terms" if "blank_terms" in contents.arrays else "means", "means"
        slopes, blank_terms, means = (contents.array(name, np.float64, len(columns), outputs) for name in names)
        tables = {
            index: contents.array(f"table.{index}", np.float64, table_lines(columns[index]), outputs)
            for index in task.schema.categories
        }
        kept = {name.removeprefix(_STATE): array for name, array in contents.arrays.items() if name.startswith(_STATE)}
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
            state=Contents(header["state"], kept) if header["state"] else None,
        )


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
