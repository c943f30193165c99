"""Features: columns as trees see them, one byte a row. Every split is a cut in a feature's codes."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import FIRST_LEVEL, UNSEEN, Cells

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

    def for_prediction(self) -> NumberFeature:
        return self


@dataclass(frozen=True, eq=False)
class Pair:
    """Two category columns read as one, whose levels are the combinations met in training."""

    columns: tuple[int, int]
    keys: NDArray[np.int64]  # rising; each is the first column's cell << 32, plus the second's

    @staticmethod
    def combine(cells: Cells, columns: tuple[int, int]) -> NDArray[np.int64]:
        return (cells.column(columns[0]).astype(np.int64) << 32) + cells.column(columns[1])

    def cells(self, cells: Cells) -> NDArray[np.int32]:
        """As for one category: UNSEEN, or the combination's place plus FIRST_LEVEL."""
        if self in cells.columns:
            return cells.columns[self]
        keys = self.combine(cells, self.columns)
        places = self.keys.searchsorted(keys).astype(np.int32)
        return np.where(self.keys.take(places, mode="clip") == keys, places + FIRST_LEVEL, UNSEEN)


@dataclass(frozen=True, eq=False)
class LevelFeature:
    """A category's code is looked up by its cell. `source` is a column or a pair of them.

    While training, a row's code may come from `folded`, a table for each of several random parts of
    the rows, made without that part. It keeps a row's own target out of its code.
    """

    source: int | Pair
    codes: NDArray[np.uint8]
    folded: NDArray[np.uint8] | None = None

    @property
    def columns(self) -> tuple[int, ...]:
        return self.source.columns if isinstance(self.source, Pair) else (self.source,)

    @property
    def bins(self) -> int:
        return int(max(self.codes.max(), 0 if self.folded is None else self.folded.max())) + 1

    @cached_property
    def identity(self) -> tuple:
        return (
            self.columns,
            self.codes.tobytes(),
            isinstance(self.source, Pair) and zlib.crc32(self.source.keys.tobytes()),
        )

    def for_prediction(self) -> LevelFeature:
        return LevelFeature(self.source, self.codes)

    def encode(self, cells: NDArray, out: NDArray, parts: NDArray | None = None) -> None:
        """From the cells of `source`. `parts` gives each training row's part."""
        if parts is None or self.folded is None:
            self.codes.take(cells, out=out, mode="clip")
        else:
            self.folded.take(cells + parts * len(self.codes), out=out, mode="clip")


type Feature = NumberFeature | LevelFeature
