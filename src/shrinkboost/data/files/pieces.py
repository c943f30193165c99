"""Runs of rows as readers yield them, joined and cut into batches."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from shrinkboost.data.values import Kind, Labels, Numbers, Values
from shrinkboost.errors import DataError


class Piece(NamedTuple):
    """A column that could not be read holds its error, which matters only if that column is used."""

    rows: int
    columns: list[Values | DataError]

    def part(self, start: int, stop: int) -> Piece:
        if stop - start == self.rows:
            return self
        rows = slice(start, stop)
        return Piece(stop - start, [each if isinstance(each, DataError) else each.take(rows) for each in self.columns])

    def column(self, position: int) -> Values:
        if isinstance(values := self.columns[position], DataError):
            raise values
        return values


class _Growing:
    """A column to which pieces are added. A bytearray grows in place, so the rows are never held twice."""

    def __init__(self, kind: Kind) -> None:
        self._kind, self._bytes = kind, bytearray()
        self._dtype = np.dtype(np.int32 if kind == "category" else np.float64)
        self._places: dict[Any, int] = defaultdict(itertools.count().__next__)
        self._fault: DataError | None = None

    def add(self, values: Values | DataError) -> None:
        if isinstance(values, DataError) or self._fault:
            self._fault = self._fault or values  # type: ignore[assignment]
            return
        if isinstance(values, Labels):
            places = itertools.chain(map(self._places.__getitem__, values.levels), [-1])
            array = np.fromiter(places, np.int32, len(values.levels) + 1).take(values.codes)
        else:
            array = values.values
        self._dtype = array.dtype
        self._bytes += np.ascontiguousarray(array).data

    def values(self) -> Values | DataError:
        array = np.frombuffer(self._bytes, self._dtype)
        return self._fault or (
            Labels(array, list(self._places)) if self._kind == "category" else Numbers(array, self._kind)
        )


def joined(pieces: Iterable[Piece], kinds: Sequence[Kind]) -> Piece:
    rows, columns = 0, [_Growing(kind) for kind in kinds]
    for piece in pieces:
        rows += piece.rows
        for column, values in zip(columns, piece.columns, strict=True):
            column.add(values)
    return Piece(rows, [column.values() for column in columns])


def batched(pieces: Iterable[Piece], kinds: Sequence[Kind], rows: int) -> Iterator[Piece]:
    """Pieces of exactly `rows` rows, the last apart."""
    parts: list[Piece] = []
    held = 0
    for piece in pieces:
        start = 0
        while start < piece.rows:
            stop = min(piece.rows, start + rows - held)
            parts.append(piece.part(start, stop))
            held, start = held + stop - start, stop
            if held == rows:
                yield parts[0] if len(parts) == 1 else joined(parts, kinds)
                parts, held = [], 0
    if parts:
        yield parts[0] if len(parts) == 1 else joined(parts, kinds)
