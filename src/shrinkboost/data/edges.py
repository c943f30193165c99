"""Where to cut an ordered column into bins."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells
from shrinkboost.data.features import NumberFeature
from shrinkboost.machine.exact import derive_seed, draws
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.pointers import Pointer, at

_LARGEST = float(np.finfo(np.float64).max)
_GROUP = 16  # columns of a matrix read at once: a cache line of each row


def sample_size(columns: int) -> int:
    """How many rows the edges are taken from. Wide tables get fewer, to keep the sorting cheap."""
    return min(max(4_000_000 // columns, 50_000), 200_000)


def sampled(row_numbers: NDArray, share: float, seed: int) -> NDArray[np.intp]:
    """The places of a random share of the rows, chosen by their numbers alone."""
    return np.flatnonzero(draws(row_numbers, derive_seed(seed, "sample")) < share * 2.0**32)


@inlined
def _run_end(values: Pointer, start: int, count: int) -> int:
    end = start + 1
    while end < count and values[end] == values[start]:
        end += 1
    return end


@kernel
def _cut(ordered: NDArray, count: int, max_bins: int, edges: NDArray) -> int:
    """Bins of about equal size, except that a value which would fill one gets its own."""
    values = at(ordered, 0)
    distinct, heavy, light_rows, start = 0, 0, count, 0
    while start < count:
        end = _run_end(values, start, count)
        if (end - start) * max_bins >= count:
            heavy, light_rows = heavy + 1, light_rows - (end - start)
        distinct, start = distinct + 1, end
    found, filled, start, after_heavy = 0, 0, 0, False
    while start < count and found < max_bins - 1:
        end = _run_end(values, start, count)
        is_heavy, free_bins = (end - start) * max_bins >= count, max_bins - found - heavy
        is_full = filled * free_bins >= light_rows + filled and free_bins > 1
        if start and (distinct < max_bins - found or after_heavy or is_full or (is_heavy and free_bins > 0)):
            below, above = values[start - 1], values[start]
            middle = below / 2 + above / 2 if below > -np.inf else -_LARGEST
            edges[found] = middle if below <= middle < above else below if below > -np.inf else -_LARGEST
            found, filled = found + 1, 0
        if is_heavy:
            heavy -= 1
        else:
            filled, light_rows = filled + end - start, light_rows - (end - start)
        distinct, start, after_heavy = distinct - 1, end, is_heavy
    return found


def find_edges(values: NDArray, max_bins: int) -> NDArray[np.float64]:
    """Rising, finite edges, each halfway between two neighbouring values."""
    ordered, edges = np.sort(values).astype(np.float64, copy=False), np.empty(max_bins)
    return edges[: _cut(ordered, int(ordered.searchsorted(np.nan)), max_bins, edges)].copy()


def number_features(sample: Cells, columns: list[int], max_bins: int, threads: int) -> list[NumberFeature]:
    """A feature for each column, from a sample of the rows."""
    matrix = sample.matrix.tocsc() if sample.sparse else sample.matrix

    def group_features(group: list[int]) -> list[NumberFeature]:
        if matrix is None or any(column in sample.columns for column in group):
            lines = [sample.column(column) for column in group]
        else:
            block = matrix[:, group[0] : group[-1] + 1]
            block = block.toarray(order="F") if sample.sparse else np.asfortranarray(block)
            lines = [block[:, column - group[0]] for column in group]
        return [NumberFeature(column, find_edges(line, max_bins)) for column, line in zip(group, lines, strict=True)]

    size = min(_GROUP, -(-len(columns) // threads)) or 1
    with ThreadPoolExecutor(threads) as pool:
        groups = [columns[start : start + size] for start in range(0, len(columns), size)]
        found = (pool.map if threads > 1 and sample.rows > 2000 else map)(group_features, groups)
        return [feature for features in found for feature in features]
