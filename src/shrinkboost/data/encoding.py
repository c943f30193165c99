"""Features for categories: levels put in order by what the training rows say of them.

A level's statistic is the step that its rows would take from the constant model, shrunk toward none.
That serves every loss, with weights and offsets.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.binning import Binner
from shrinkboost.data.cells import FIRST_LEVEL, Cells
from shrinkboost.data.edges import find_edges
from shrinkboost.data.features import LevelFeature, NumberFeature, Pair
from shrinkboost.machine.exact import derive_seed, draws
from shrinkboost.machine.jit import kernel
from shrinkboost.machine.pointers import at
from shrinkboost.machine.team import ALONE

PARTS = 8  # each row of a many-level column is encoded from the other parts' rows
_ROWS_A_LEVEL = 50  # with this many on average, a row's own target hardly moves its level
_PRIOR_ROWS_RANKED, _PRIOR_ROWS_FOLDED = 10.0, 3.0
_DIRECTIONS = 3  # features for each column, at most, when there are several outputs


def row_parts(row_numbers: NDArray, seed: int) -> NDArray[np.int32]:
    return (draws(row_numbers, derive_seed(seed, "parts")) % PARTS).astype(np.int32)


@kernel
def _add_by_cell(cells: NDArray, parts: NDArray, terms: NDArray, sums: NDArray) -> None:
    for row in range(len(cells)):
        own = at(sums, (parts[row] * sums.shape[1] + cells[row]) * sums.shape[2])
        own[0] += 1
        for line in range(len(terms)):
            own[1 + line] += terms[line, row]


def whole_numbers(terms: NDArray, rows: int) -> NDArray[np.int64]:
    """Terms whose mean size is at most 1, scaled and rounded so that their sums are exact."""
    return np.rint(terms * 2.0 ** np.floor(50 - np.log2(rows))).astype(np.int64)


def level_sums(cells: NDArray, levels: int, parts: NDArray, terms: NDArray) -> NDArray[np.int64]:
    """The count of rows and the sum of each line of `terms`: (1 + lines, PARTS, cells)."""
    sums = np.zeros((PARTS, levels + FIRST_LEVEL, 1 + len(terms)), np.int64)
    _add_by_cell(cells, parts, terms, sums)
    return sums.transpose(2, 0, 1)


@dataclass(frozen=True)
class _Evidence:
    """By part and cell. The gradient has a leading axis of outputs."""

    rows: NDArray
    curvature: NDArray
    gradient: NDArray

    def directions(self) -> NDArray:
        """Mixes of the outputs along which the levels differ most."""
        if len(self.gradient) == 1:
            return np.ones((1, 1))
        spread = self.gradient.sum(axis=1) / np.sqrt(self.curvature.sum(axis=0) + self.row_curvature)
        count = min(_DIRECTIONS, len(spread) - 1, max(np.count_nonzero(self.rows.sum(axis=0)) - 1, 1))
        return np.linalg.eigh(np.einsum("ac,bc->ab", spread, spread))[1].T[::-1][:count]

    @cached_property
    def row_curvature(self) -> float:
        return float(self.curvature.sum() / self.rows.sum()) or 1.0

    def steps(self, direction: NDArray, prior_rows: float) -> NDArray:
        """A line made without each part, then one made from all rows."""
        gradient = _without_each(np.einsum("k,kpc->pc", direction, self.gradient))
        return -gradient / (_without_each(self.curvature) + prior_rows * self.row_curvature)


def _without_each(by_part: NDArray) -> NDArray:
    total = by_part.sum(axis=0)
    return np.vstack([total - by_part, total])


def _ranked(source: int | Pair, steps: NDArray, seen: NDArray) -> LevelFeature:
    codes = np.zeros(len(steps), np.uint8)
    codes[seen[np.argsort(steps[seen], kind="stable")]] = np.arange(1, len(seen) + 1)
    return LevelFeature(source, codes)


def _binned(source: int | Pair, lines: NDArray, rows: NDArray, max_bins: int) -> LevelFeature:
    """Cut so that bins hold about as many training rows each."""
    reached = rows.ravel().cumsum()
    typical = lines.ravel()[reached.searchsorted(np.linspace(1, reached[-1], min(16 * max_bins, reached[-1])))]
    binner = Binner([NumberFeature(0, find_edges(typical, max_bins))])
    codes = binner.codes(Cells(lines.size, {0: lines.ravel()}), ALONE)[0, : lines.size].reshape(lines.shape)
    return LevelFeature(source, codes[-1], codes[:-1])


def level_features(source: int | Pair, sums: NDArray, max_bins: int) -> list[LevelFeature]:
    """`sums` is from `level_sums` over all training rows, of the curvature and then each output's gradient."""
    evidence = _Evidence(sums[0], sums[1].astype(np.float64), sums[2:].astype(np.float64))
    counts = evidence.rows.sum(axis=0)
    seen, directions = np.flatnonzero(counts), evidence.directions()
    if len(seen) <= max_bins and (len(seen) <= 8 or counts.sum() >= _ROWS_A_LEVEL * len(seen)):
        return [_ranked(source, evidence.steps(way, _PRIOR_ROWS_RANKED)[-1], seen) for way in directions]
    # A new row is not among those counted, so a training row must not be either.
    others = np.vstack([np.tile(counts - 1.0, (PARTS, 1)), counts])
    statistics = [*(evidence.steps(way, _PRIOR_ROWS_FOLDED) for way in directions), others]
    return [_binned(source, lines, evidence.rows, max_bins) for lines in statistics]
