"""From cells to codes, for training and prediction alike."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells
from shrinkboost.data.features import Feature, LevelFeature, NumberFeature, Pair
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.lanes import Lanes, count_true, load
from shrinkboost.machine.pointers import Pointer, at, at_address, prefetch
from shrinkboost.machine.team import ALONE, Crew, is_whole, own_range, share_out, this_call

OVERHANG = 256  # kernels may read this many codes past the last row
_FAN = 16  # a search compares with every 16th edge, and then with the 16 edges that those point to
_BLOCK, _AHEAD = 128, 128  # rows, and bytes


def empty_codes(features: int, rows: int) -> NDArray[np.uint8]:
    """Room for codes, a line for each feature. An odd count of cache lines keeps the lines out of each other's sets."""
    return np.empty((features, (rows + OVERHANG + 63) // 64 * 64 | 64), np.uint8)


@inlined
def _code(value: float, pivots: Lanes, edges: Pointer) -> int:
    coarse = count_true(pivots < value) * _FAN
    return coarse + count_true(load(edges, coarse, _FAN) < value) + (value == value)


@kernel
def _search_sparse(
    crew: Crew, starts: NDArray, columns: NDArray, values: NDArray, chain: NDArray, tables: NDArray, codes: NDArray
) -> None:
    """The codes of a CSR matrix's entries. `chain` leads from a column to each of its features in turn."""
    if is_whole(crew):
        return share_out(crew, this_call())
    start, stop = own_range(crew, len(starts) - 1)
    for row in range(start, stop):
        for entry in range(starts[row], starts[row + 1]):
            feature = chain[min(len(tables) + columns[entry], len(chain) - 1)]
            while feature >= 0:
                table = at(tables, feature * tables.shape[1])
                codes[feature, row] = _code(values[entry], load(table, 0, _FAN), at(table, _FAN))
                feature = chain[feature]
    return None


@kernel
def _search(crew: Crew, kind: NDArray, base: int, sources: NDArray, tables: NDArray, rows: int, codes: NDArray) -> None:
    """A line of `sources` holds a column's address past `base`, its stride in bytes, and its feature.

    The values have the type of `kind`. For those of one byte, `tables` lists each one's code.
    """
    if is_whole(crew):
        return share_out(crew, this_call())
    start, stop = own_range(crew, rows)
    while start < stop:
        count = _BLOCK if stop - start > _BLOCK else stop - start
        for source in range(len(sources)):
            stride, feature = sources[source, 1], sources[source, 2]
            address, out = base + sources[source, 0] + start * stride, at(codes, feature * codes.shape[1] + start)
            table = at(tables, feature * tables.shape[1])
            # Down a column, the next block is fetched ahead; across rows, their next cache lines.
            ahead = at_address(address + (_BLOCK * stride if stride <= _AHEAD else _AHEAD), np.uint8)
            if tables.itemsize == 1:
                for i in range(count):
                    prefetch(ahead, i * stride)
                    out[i] = table[at_address(address + i * stride, np.uint8)[0]]
            elif table[0] == np.inf:
                edges = load(table, _FAN, _FAN)
                for i in range(count):
                    prefetch(ahead, i * stride)
                    value = at_address(address + i * stride, kind.dtype)[0]
                    out[i] = count_true(edges < value) + (value == value)
            else:
                pivots = load(table, 0, _FAN)
                for i in range(count):
                    prefetch(ahead, i * stride)
                    out[i] = _code(at_address(address + i * stride, kind.dtype)[0], pivots, at(table, _FAN))
        start += count
    return None


class Binner:
    """Turns cells into the codes of a list of features."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        self._levels: dict[int | Pair, list[tuple[int, LevelFeature]]] = {}
        for i, feature in enumerate(features):
            if isinstance(feature, LevelFeature):
                self._levels.setdefault(feature.source, []).append((i, feature))
        self._numbers = [(i, feature) for i, feature in enumerate(features) if isinstance(feature, NumberFeature)]
        self._matrix_sources: dict[tuple[int, ...], NDArray] = {}
        self._byte_tables: dict[np.dtype, NDArray] = {}

    @cached_property
    def _tables64(self) -> NDArray:
        tables = np.full((len(self.features), _FAN + _FAN * _FAN), np.inf)
        for i, feature in self._numbers:
            tables[i, _FAN : _FAN + len(feature.edges)] = feature.edges
        tables[:, :_FAN] = tables[:, 2 * _FAN - 1 :: _FAN]
        return tables

    @cached_property
    def _tables32(self) -> NDArray:
        """Rounded down, an edge has the same float32 values above it as before."""
        with np.errstate(over="ignore"):
            near = self._tables64.astype(np.float32)
            return np.where(near > self._tables64, np.nextafter(near, np.float32(-np.inf)), near)

    def _tables(self, dtype: np.dtype) -> NDArray:
        if dtype.itemsize > 1:
            return self._tables32 if dtype.char == "f" else self._tables64
        if dtype not in self._byte_tables:
            tables, values = empty_codes(len(self.features), 256), np.arange(256).astype(dtype).astype(np.float32)
            sources = np.array([(0, values.itemsize, i) for i, _ in self._numbers], np.int64).reshape(-1, 3)
            self._fill_from(tables, values.dtype, values.ctypes.data, sources, 256, ALONE)
            self._byte_tables[dtype] = tables
        return self._byte_tables[dtype]

    def _fill_from(self, codes: NDArray, dtype: np.dtype, base: int, sources: NDArray, rows: int, crew: Crew) -> None:
        _search(crew, np.empty(0, dtype), base, sources, self._tables(dtype), rows, codes)

    def _sources(self, matrix: NDArray) -> NDArray:
        if (sources := self._matrix_sources.get(strides := matrix.strides)) is None:
            lines = [(feature.column * strides[1], strides[0], i) for i, feature in self._numbers]
            self._matrix_sources = {strides: (sources := np.array(lines, np.int64).reshape(-1, 3))}
        return sources

    def fill_levels(self, codes: NDArray, cells: Cells, parts: NDArray | None = None) -> None:
        """Write the lines of the categories' features alone. `parts` is for training; see `LevelFeature`."""
        for source, features in self._levels.items():
            own = source.cells(cells) if isinstance(source, Pair) else cells.column(source)
            for i, feature in features:
                feature.encode(own, codes[i, : cells.rows], parts)

    def fill(self, codes: NDArray, cells: Cells, crew: Crew) -> None:
        """Write the first `cells.rows` codes of each line."""
        self.fill_levels(codes, cells)
        if cells.sparse:
            self._fill_sparse(codes, cells.matrix, crew)
        elif (matrix := cells.given) is not None:
            self._fill_from(codes, matrix.dtype, matrix.ctypes.data, self._sources(matrix), cells.rows, crew)
        else:
            by_type: dict[np.dtype, list[tuple[int, int, int]]] = {}
            for i, number in self._numbers:
                column = cells.columns[number.column]
                by_type.setdefault(column.dtype, []).append((column.ctypes.data, column.strides[0], i))
            for dtype, lines in by_type.items():
                self._fill_from(codes, dtype, 0, np.array(lines, np.int64), cells.rows, crew)

    @cached_property
    def _chain(self) -> NDArray:
        """An entry for each feature, then for each column up to the last in use, then one for all later columns."""
        chain = np.full(len(self.features) + max((each.column for _, each in self._numbers), default=0) + 2, -1)
        for i, feature in self._numbers:
            chain[i], chain[len(self.features) + feature.column] = chain[len(self.features) + feature.column], i
        return chain

    @cached_property
    def _zero_codes(self) -> tuple[NDArray, NDArray]:
        lines = np.array([i for i, _ in self._numbers], np.intp)
        return lines, (1 + (self._tables64[lines, _FAN:] < 0).sum(axis=1, keepdims=True)).astype(np.uint8)

    def _fill_sparse(self, codes: NDArray, matrix: Any, crew: Crew) -> None:
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        lines, zeros = self._zero_codes
        codes[lines] = zeros
        _search_sparse(crew, matrix.indptr, matrix.indices, matrix.data, self._chain, self._tables(matrix.dtype), codes)

    def codes(self, cells: Cells, crew: Crew) -> NDArray[np.uint8]:
        codes = empty_codes(len(self.features), cells.rows)
        self.fill(codes, cells, crew)
        return codes
