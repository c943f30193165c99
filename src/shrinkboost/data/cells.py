"""Cells: a table's feature columns as plain arrays, in the schema's order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNSEEN, BLANK, FIRST_LEVEL = 0, 1, 2  # a category's cell is one of the first two, or its level's place plus the third
_DENSE_CELLS = 1 << 22  # how much of a sparse matrix is made dense at a time


@dataclass(frozen=True)
class Cells:
    """Floats for ordered columns and int32 for categories.

    A matrix of numbers is kept as it came, with no copy; `columns` holds every other column.
    """

    rows: int
    columns: dict[Any, NDArray] = field(default_factory=dict)  # by index; in training, a pair's may be kept here too
    matrix: Any = None  # a float array or a CSR matrix, with one column for each of the schema's

    @property
    def sparse(self) -> bool:
        return not (self.matrix is None or isinstance(self.matrix, np.ndarray))

    def column(self, index: int) -> NDArray:
        if index in self.columns:
            return self.columns[index]
        return self.matrix[:, [index]].toarray()[:, 0] if self.sparse else self.matrix[:, index]

    def take(self, rows: NDArray | slice) -> "Cells":
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        columns = {index: column[rows] for index, column in self.columns.items()}
        if isinstance(rows, slice) or self.sparse or self.matrix is None:
            return Cells(count, columns, None if self.matrix is None else self.matrix[rows])
        return Cells(
            count, columns, self.matrix.take(rows, axis=0) if self.matrix.flags.c_contiguous else self.matrix[rows]
        )

    def dense_chunks(self) -> "Iterator[tuple[int, Cells]]":
        """Runs of rows that are not sparse, each with the number of its first row."""
        if not self.sparse:
            yield 0, self
            return
        step = max(1, _DENSE_CELLS // self.matrix.shape[1])
        for start in range(0, self.rows, step):
            chunk = self.take(slice(start, start + step))
            yield start, Cells(chunk.rows, chunk.columns, chunk.matrix.toarray())
