"""Cells: a table's feature columns as plain arrays, in the schema's order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.values import as_floats

UNSEEN, BLANK, FIRST_LEVEL = 0, 1, 2  # a category's cell is one of the first two, or its level's place plus the third
_DENSE_CELLS = 1 << 22  # how much of a sparse matrix is made dense at a time


@dataclass(frozen=True)
class Cells:
    """Floats for ordered columns and int32 for categories.

    A matrix of numbers is kept as it came, with no copy; `columns` holds every other column.
    """

    rows: int
    columns: dict[Any, NDArray] = field(default_factory=dict)  # by index; in training, a pair's may be kept here too
    given: Any = None  # an array of floats or integers, or a CSR matrix of floats, with all of the schema's columns

    @cached_property
    def matrix(self) -> Any:
        """`given`, as floats. Binning does without this copy."""
        return None if self.given is None else as_floats(self.given)

    @property
    def sparse(self) -> bool:
        return not (self.given is None or isinstance(self.given, np.ndarray))

    def column(self, index: int) -> NDArray:
        if index in self.columns:
            return self.columns[index]
        return self.given[:, [index]].toarray()[:, 0] if self.sparse else as_floats(self.given[:, index])

    def take(self, rows: NDArray | slice) -> Cells:
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        columns, given = {index: column[rows] for index, column in self.columns.items()}, self.given
        if isinstance(given, np.ndarray) and given.flags.c_contiguous and not isinstance(rows, slice):
            return Cells(count, columns, given.take(rows, axis=0))
        return Cells(count, columns, None if given is None else given[rows])

    def dense_chunks(self) -> Iterator[tuple[int, Cells]]:
        """Runs of rows that are not sparse, each with the number of its first row."""
        if not self.sparse:
            yield 0, self
            return
        step = max(1, _DENSE_CELLS // self.matrix.shape[1])
        for start in range(0, self.rows, step):
            chunk = self.take(slice(start, start + step))
            yield start, Cells(chunk.rows, chunk.columns, chunk.matrix.toarray())
