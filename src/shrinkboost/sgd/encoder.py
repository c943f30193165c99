"""From the user's rows to batches, and from weights back to the user's columns."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import BLANK, UNSEEN, Cells
from shrinkboost.data.examples import Examples, Task
from shrinkboost.model.container import Contents, require
from shrinkboost.model.linear import table_lines, without_blanks
from shrinkboost.sgd.batch import Batch
from shrinkboost.sgd.learner import Learner
from shrinkboost.sgd.transposing import by_rows

_NONE = -1


def _parts(matrix: Any) -> tuple[NDArray, NDArray, NDArray]:
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int32, copy=False), matrix.data


def _has_blanks(values: NDArray) -> bool:
    return not math.isfinite(np.einsum("i->", values.reshape(-1)))  # which, unlike a sum, never warns


@dataclass(frozen=True, eq=False)
class Encoder:
    """The number columns have the first slots. Each cell of a category, and each number column's blank, gets the next
    free slot when it first occurs: `tables` and `blank_slots` say which. A change makes a new encoder.
    """

    task: Task
    dense: bool
    slots: int
    tables: dict[int, NDArray[np.int32]] = field(default_factory=dict)
    blank_slots: dict[int, int] = field(default_factory=dict)

    @classmethod
    def start(cls, task: Task, dense: bool) -> Self:
        return cls(task, dense, len(task.schema.columns) - len(task.schema.categories))

    @cached_property
    def numbers(self) -> int:
        return len(self.task.schema.columns) - len(self.task.schema.categories)

    @cached_property
    def _number_columns(self) -> NDArray:
        return np.delete(np.arange(len(self.task.schema.columns)), list(self.task.schema.categories))

    def _matrix(self, cells: Cells) -> Any:
        """The number columns, dense or sparse as the first batch was."""
        if cells.matrix is None:
            columns = [cells.columns[index] for index in self._number_columns.tolist()]
            matrix = by_rows(columns) if columns else np.empty((cells.rows, 0), np.float32)
        else:
            matrix = cells.matrix[:, self._number_columns] if self.task.schema.categories else cells.matrix
        if not isinstance(matrix, np.ndarray):
            return matrix.toarray() if self.dense else matrix
        if self.dense:
            return by_rows(matrix.T) if np.isfortran(matrix) else np.ascontiguousarray(matrix)
        from scipy.sparse import csr_array

        return csr_array(matrix)

    def encode(self, task: Task, examples: Examples, look_for_blanks: bool, fill_blanks: bool) -> tuple[Self, Batch]:
        """`task` is this encoder's, with any new levels and classes. Filled blanks are 0; others stay NaN."""
        after = self if task is self.task else replace(self, task=task)
        matrix, rows, extras = after._matrix(examples.cells), len(examples), list[tuple]()
        if look_for_blanks and _has_blanks(matrix if self.dense else matrix.data):
            filled, blank_rows, columns = without_blanks(matrix)
            after, slots = after._with_blanks(columns)
            matrix = filled if fill_blanks else matrix
            extras.append((np.bincount(blank_rows, minlength=rows), slots))
        for index in task.schema.categories:
            cells: Any = examples.cells.columns[index]
            after, slots = after._with_cells(index, cells if isinstance(cells, np.ndarray) else cells.indices)
            extras.append((np.diff(cells.indptr) if task.schema.columns[index].words else None, slots))
        dense, own = (matrix, None) if self.dense else (np.empty((rows, 0), matrix.dtype), _parts(matrix))
        starts, slots, values = own if own and not extras else _entries(rows, extras, matrix.dtype, own)
        return after, Batch(dense, starts, slots, values, examples.target, task.classes, examples.exposure)

    def _with_blanks(self, columns: NDArray) -> tuple[Self, NDArray]:
        found, places = np.unique(columns, return_inverse=True)
        new = [column for column in found.tolist() if column not in self.blank_slots]
        known = self.blank_slots | {column: slot for slot, column in enumerate(new, self.slots)}
        slots = np.array([known[column] for column in found.tolist()], np.int32)[places]
        return replace(self, slots=self.slots + len(new), blank_slots=known), slots

    def _with_cells(self, index: int, cells: NDArray) -> tuple[Self, NDArray]:
        table, lines = self.tables.get(index, np.empty(0, np.int32)), table_lines(self.task.schema.columns[index])
        if len(table) == lines and (slots := table.take(cells)).min(initial=0) != _NONE:
            return self, slots
        table = np.concatenate([table, np.full(lines - len(table), _NONE, np.int32)])
        new = np.flatnonzero(np.bincount(cells[table.take(cells) == _NONE]))
        table[new] = range(self.slots, self.slots + len(new))
        return replace(self, slots=self.slots + len(new), tables=self.tables | {index: table}), table.take(cells)

    def decode(self, batch: Batch) -> Examples:
        """The inverse of `encode`, but for the rows' numbers."""
        from scipy.sparse import csr_array

        own, columns = batch.arrays(), {}
        entries = csr_array((own["values"], own["slots"], own["starts"]), shape=(len(batch), self.slots))
        for index, table in self.tables.items():
            cells = np.flatnonzero(table != _NONE)
            ones = np.ones(len(cells), np.float32)
            marks = entries @ csr_array((ones, (table[cells], cells)), shape=(self.slots, len(table)))
            columns[index] = marks if self.task.schema.columns[index].buckets else marks.indices.astype(np.int32)
        matrix: Any = batch.dense if self.dense else entries[:, : self.numbers]
        if self.tables:
            by_column = (matrix if self.dense else matrix.toarray()).T
            columns, matrix = columns | dict(zip(self._number_columns.tolist(), by_column, strict=True)), None
        return Examples(Cells(len(batch), columns, matrix), batch.target, range(len(batch)), exposure=batch.exposure)

    def model_fields(self, learner: Learner) -> dict[str, Any]:
        """The weights as `LinearModel` holds them. What training never met counts as the column's mean."""
        numbers, count = self.numbers, len(self.task.schema.columns)
        weights, intercept = learner.weights_of(slice(self.slots))
        fills, slot_means = learner.fills_and_means(self.slots)
        terms = weights * slot_means[:, None]
        slopes, means, blanks, tables = weights[:numbers], terms[:numbers], np.zeros(count, bool), {}
        if self.tables:
            slopes, means = np.zeros((2, count, weights.shape[1]))
            slopes[self._number_columns], means[self._number_columns] = weights[:numbers], terms[:numbers]
        blank_terms = means.copy() if self.slots > numbers else means
        for number, slot in self.blank_slots.items():
            index = self._number_columns[number]
            blank_terms[index], blanks[index] = weights[number] * fills[number] + weights[slot], True
            means[index] += terms[slot]
        for index, table in self.tables.items():
            met = table != _NONE
            means[index], blanks[index] = terms[table[met]].sum(axis=0), met[BLANK]
            tables[index] = np.where(met[:, None], weights[table], 0)
            if not self.task.schema.columns[index].words:
                tables[index][~met] = means[index]
            tables[index][[UNSEEN] if met[BLANK] else [UNSEEN, BLANK]] = means[index]
        fields = {"slopes": slopes, "blank_terms": blank_terms, "tables": tables, "means": means, "blanks": blanks}
        return fields | {"intercept": intercept}

    def contents(self) -> Contents:
        header = {"dense": self.dense, "slots": self.slots, "blank_slots": list(self.blank_slots.items())}
        return Contents(header, {str(index): table for index, table in self.tables.items()})

    @classmethod
    def from_contents(cls, task: Task, contents: Contents) -> Self:
        header, schema = contents.header, task.schema
        tables = {i: contents.array(str(i), np.int32, table_lines(schema.columns[i])) for i in schema.categories}
        blank_slots = {int(number): int(slot) for number, slot in header["blank_slots"]}
        encoder = cls(task, bool(header["dense"]), int(header["slots"]), tables, blank_slots)
        highest = max([encoder.numbers - 1, *blank_slots.values(), *(table.max() for table in tables.values())])
        lowest = min([0, *blank_slots.values(), *(table.min() - _NONE for table in tables.values())])
        require(lowest == 0 and highest < encoder.slots, "a slot lies outside its weights")
        require(all(0 <= number < encoder.numbers for number in blank_slots), "a blank's column is out of range")
        return encoder


def _entries(rows: int, extras: list[tuple], dtype: np.dtype, own: tuple | None = None) -> tuple[NDArray, ...]:
    """Starts, slots and values: a sparse matrix's `own`, then a 1 for each extra slot.

    An extra is its count in each row, or None for one in each, and its slots in the order of the rows.
    """
    if own is None and not extras:
        return np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, dtype)
    if own is None and all(counts is None for counts, _ in extras):
        slots = by_rows([slots for _, slots in extras]).ravel()
        return np.arange(rows + 1) * len(extras), slots, np.ones(len(slots), dtype)
    groups = [(np.ones(rows, np.int64) if counts is None else counts, slots, 1) for counts, slots in extras]
    groups = groups if own is None else [(np.diff(own[0]), own[1][: own[0][-1]], own[2][: own[0][-1]]), *groups]
    starts = np.concatenate([[0], sum(counts for counts, _, _ in groups).cumsum()])  # type: ignore[union-attr]
    all_slots, all_values, ends = np.empty(starts[-1], np.int32), np.empty(starts[-1], dtype), starts[:-1].copy()
    for counts, slots, values in groups:
        ends += counts
        places = np.repeat(ends - counts.cumsum(), counts) + np.arange(len(slots))
        all_slots[places], all_values[places] = slots, values
    return starts, all_slots, all_values
