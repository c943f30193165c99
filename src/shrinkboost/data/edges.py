"""Where to cut an ordered column into bins."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells
from shrinkboost.data.features import NumberFeature
from shrinkboost.data.values import as_floats
from shrinkboost.machine.exact import derive_seed, draws
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.pointers import Pointer, at

_LARGEST = float(np.finfo(np.float64).max)
_SPARSE_BIN_ROWS, _SPARSE_BINS = 16, 8
_GROUP = 16  # columns of a matrix read at once: a cache line of each row


def sample_size(columns: int) -> int:
    """How many rows the edges are taken from. Wide tables get fewer, to keep the sorting cheap."""
    return min(max(4_000_000 // columns, 50_000), 200_000)


def sampled(row_numbers: NDArray, share: float, seed: int) -> NDArray[np.intp]:
    """The places of a random share of the rows, chosen by their numbers alone."""
    return np.flatnonzero(draws(row_numbers, derive_seed(seed, "sample")) < share * 2.0**32)


@inlined
def _run(values: Pointer, start: int, count: int, zeros: int) -> tuple[int, int]:
    """Where the run of equal values ends, and how many rows it stands for."""
    end = start + 1
    while end < count and values[end] == values[start]:
        end += 1
    return end, end - start + (zeros if values[start] == 0 else 0)


@kernel
def _cut(ordered: NDArray, count: int, zeros: int, max_bins: int, edges: NDArray) -> int:
    """Bins of about equal size, except that a value which would fill one gets its own."""
    values, rows = at(ordered, 0), count + zeros
    distinct, heavy, light_rows, most, start = 0, 0, rows, 0, 0
    while start < count:
        start, size = _run(values, start, count, zeros)
        if size * max_bins >= rows:
            heavy, light_rows = heavy + 1, light_rows - size
        distinct, most = distinct + 1, max(most, size)
    bins = max_bins
    if 2 * most > rows:  # mostly one value: such columns come in thousands, and each bin costs every node
        bins = min(max_bins, heavy + max(light_rows // _SPARSE_BIN_ROWS, _SPARSE_BINS))
    found, filled, start, after_heavy = 0, 0, 0, False
    while start < count and found < bins - 1:
        end, size = _run(values, start, count, zeros)
        is_heavy, free_bins = size * max_bins >= rows, bins - found - heavy
        is_full = filled * free_bins >= light_rows + filled and free_bins > 1
        if start and (distinct < bins - found or after_heavy or is_full or (is_heavy and free_bins > 0)):
            below, above = values[start - 1], values[start]
            middle = below / 2 + above / 2 if below > -np.inf else -_LARGEST
            edges[found] = middle if below <= middle < above else below if below > -np.inf else -_LARGEST
            found, filled = found + 1, 0
        if is_heavy:
            heavy -= 1
        else:
            filled, light_rows = filled + size, light_rows - size
        distinct, start, after_heavy = distinct - 1, end, is_heavy
    return found


def find_edges(values: NDArray, max_bins: int, zeros: int = 0) -> NDArray[np.float64]:
    """Rising, finite edges, each halfway between two neighbouring values. `zeros` more values are 0."""
    ordered = np.sort(np.append(values, 0) if zeros else values).astype(np.float64, copy=False)
    edges = np.empty(max_bins)
    return edges[: _cut(ordered, int(ordered.searchsorted(np.nan)), max(zeros - 1, 0), max_bins, edges)].copy()


def _sparse_features(matrix: Any, columns: list[int], max_bins: int) -> list[NumberFeature]:
    matrix = matrix.tocsc()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    starts, rows = matrix.indptr, matrix.shape[0]
    filled = np.array(columns, np.intp)[np.diff(starts)[columns] > 0].tolist()
    lines = (matrix.data[starts[column] : starts[column + 1]] for column in filled)
    return [
        NumberFeature(c, find_edges(line, max_bins, rows - len(line))) for c, line in zip(filled, lines, strict=True)
    ]


def _dense_features(
    cells: Cells, rows: NDArray | slice, columns: list[int], max_bins: int, threads: int
) -> list[NumberFeature]:
    """A few columns of the sample are copied at a time."""
    matrix = cells.given

    def group_features(group: list[int]) -> list[NumberFeature]:
        if matrix is None or not matrix.flags.c_contiguous or any(column in cells.columns for column in group):
            lines = [cells.column(column)[rows] for column in group]
        else:
            block = as_floats(np.asfortranarray(matrix[rows, group[0] : group[-1] + 1]))
            lines = [block[:, column - group[0]] for column in group]
        found = [NumberFeature(column, find_edges(line, max_bins)) for column, line in zip(group, lines, strict=True)]
        return [each for each, line in zip(found, lines, strict=True) if len(each.edges) or line.any()]

    size = min(_GROUP, -(-len(columns) // threads)) or 1
    with ThreadPoolExecutor(threads) as pool:
        groups = [columns[start : start + size] for start in range(0, len(columns), size)]
        found = (pool.map if threads > 1 and cells.rows > 2000 else map)(group_features, groups)
        return [feature for features in found for feature in features]


def number_features(
    cells: Cells, rows: NDArray | slice, columns: list[int], max_bins: int, threads: int
) -> list[NumberFeature]:
    """Features for the columns, from a sample of the rows. Those that are all 0 get none, unless every one is."""
    if cells.sparse:
        features = _sparse_features(cells.matrix[rows], columns, max_bins)
    else:
        features = _dense_features(cells, rows, columns, max_bins, threads)
    return features or [NumberFeature(column, np.empty(0)) for column in columns[:1]]
