"""Features: columns as trees see them, one byte a row. Every split is a cut in a feature's codes."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells

MAX_BINS = 255  # codes run from 1 to this; 0 is a blank


@dataclass(frozen=True, eq=False)
class NumberFeature:
    """A value's code is 1 plus the count of edges below it."""

    column: int
    edges: NDArray[np.float64]

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def bins(self) -> int:
        return len(self.edges) + 2

    @property
    def identity(self) -> tuple:
        return self.columns, self.edges.tobytes()


@dataclass(frozen=True, eq=False)
class LevelFeature:
    """A category's code is looked up by its cell.

    While training, a row's code may come from `folded`, a table for each of several random parts of
    the rows, made without that part. It keeps a row's own target out of its code.
    """

    column: int
    codes: NDArray[np.uint8]
    folded: NDArray[np.uint8] | None = None

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def bins(self) -> int:
        return int(max(self.codes.max(), 0 if self.folded is None else self.folded.max())) + 1

    @property
    def identity(self) -> tuple:
        return self.columns, self.codes.tobytes()

    def encode(self, cells: Cells, out: NDArray, parts: NDArray | None = None) -> None:
        """`parts` gives each training row's part."""
        keys = cells.column(self.column)
        if parts is None or self.folded is None:
            self.codes.take(keys, out=out, mode="clip")
        else:
            self.folded.take(keys + parts * len(self.codes), out=out, mode="clip")


Feature: TypeAlias = NumberFeature | LevelFeature
