"""Shards whose rows are arrays in this process, worked on by a team of threads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.losses.formulas import NO_FORMULA
from shrinkboost.losses.target import Target
from shrinkboost.machine.jit import method
from shrinkboost.machine.team import ALONE, Crew
from shrinkboost.model.forest import Forest
from shrinkboost.model.tree import BLOCK
from shrinkboost.shards import growing, histograms, measuring
from shrinkboost.shards.histograms import NodeRows
from shrinkboost.shards.layout import Layout
from shrinkboost.shards.protocol import RESIDUAL_SIDE, SIZES, Direction, Objective

_NOTHING = np.empty(0)
_ROWS_TO_SHARE = 6000  # fewer are done sooner than they are handed out


@dataclass(frozen=True)
class BinnedRows:
    """What stays the same from one fit on these rows to the next."""

    target: Target
    by_feature: NDArray[np.uint8]
    by_row: histograms.RowCodes
    layout: Layout
    first_row: int = 0  # among all shards' rows

    @classmethod
    def of(cls, target: Target, by_feature: NDArray, layout: Layout, crew: Crew, first_row: int = 0) -> BinnedRows:
        by_row = histograms.RowCodes.of(by_feature, len(target), layout, crew)
        return cls(target, by_feature, by_row, layout, first_row)


class MemoryScores:
    """Implements `Scored`. `trees` is how many a round has."""

    def __init__(self, target: Target, codes: NDArray, objective: Objective, trees: int, crew: Crew) -> None:
        rows, outputs = len(target), objective.loss.outputs
        self.scores = target.scores(objective.start)
        self._loss, self._codes, self._units = objective.loss, codes, np.array(objective.units)
        self._crew = crew if rows * outputs >= _ROWS_TO_SHARE else ALONE
        self._y = np.require(target.y, requirements=["C", "W"])
        self._weight = _NOTHING if target.weight is None else np.require(target.weight, requirements=["C", "W"])
        self._leaves = np.zeros((trees, rows), np.uint16)
        self._derivatives = np.empty((0, outputs, rows), np.float32)
        block = min(max(1024 // outputs // 32 * 32, 32), BLOCK)
        self._work = np.empty((self._crew[2], measuring.WORK_LINES * outputs, block))
        self._lines = SIZES + 2 * outputs
        self._sums = np.empty((self._crew[2], 2 * self._lines + 16), np.int64)  # padded, to share no cache line

    def add(self, forest: Forest) -> None:
        forest.add_to(self.scores, self._codes, len(self._y), self._crew)

    def find_leaves(self, place: int, nodes: NDArray, depth: int) -> None:
        measuring.note_leaves(self._crew, nodes, depth, self._codes, self._leaves, place)

    def measure(self, values: NDArray, step: float, keep: bool) -> NDArray[np.int64]:
        loss, given = self._loss, _NOTHING
        if loss.formula == NO_FORMULA:
            given = loss.evaluate(self._y, self.scores + step * values[0, self._leaves[0]]).ravel()
        measuring.measure(
            self._crew, loss.formula, loss.parameter_array, self._y, self._weight, given, self.scores,
            self._leaves, values, step, keep, self._units, self._derivatives, self._work, self._sums,
        )  # fmt: skip
        return np.add.reduce(self._sums)[: 2 * self._lines].reshape(-1, 2)


class Members(NamedTuple):
    """Implements `Planted`, for kernels too. See `accumulate` for the spares."""

    crew: Crew
    wide_crew: Crew  # for histograms, which can be worth sharing on few rows
    by_feature: NDArray[np.uint8]
    near: NodeRows
    spares: NDArray[np.int64]
    owed: NDArray[np.int64]

    @method
    def split(self, nodes: NDArray, first: int, last: int, depth: int, rows: NDArray[np.int64]) -> None:
        growing.split(self.crew, nodes, first, last, depth, self.by_feature, self.near.members, self.near.spans, rows)

    def counts(self, nodes: slice) -> NDArray[np.int64]:
        return np.add.reduce(self.near.spans[:, nodes, 1] - self.near.spans[:, nodes, 0])

    @method
    def histograms(self, jobs: NDArray[np.int64], depth: int, room: NDArray[np.int64], fleeting: int) -> None:
        histograms.accumulate(self.wide_crew, jobs, depth, fleeting, self.near, room, self.spares, self.owed)


class MemoryShard(MemoryScores):
    """Implements `Shard`, for trees of at most `nodes` nodes."""

    def __init__(self, binned: BinnedRows, objective: Objective, trees: int, nodes: int, crew: Crew) -> None:
        super().__init__(binned.target, binned.by_feature, objective, trees, crew)
        rows, self._first_row, self.layout = len(binned.target), binned.first_row, binned.layout
        self._by_row, self._wide_crew = binned.by_row, binned.layout.crew_for(rows, crew)
        self._derivatives = np.empty((2, objective.loss.outputs, rows), np.float32)
        self._packed = np.empty(rows, np.int64)
        self._lists = np.zeros((2, rows + growing.AHEAD), np.uint32)
        self._spans = np.empty((self._crew[2], nodes + 8, 2), np.int64)
        self._spares, self._owed = self.layout.room(self._wide_crew[2]), np.empty(self._wide_crew[2], np.int64)

    @property
    def members(self) -> Members:
        near = NodeRows(self._by_row, self._packed, self._lists, self._spans)
        return Members(self._crew, self._wide_crew, self._codes, near, self._spares, self._owed)

    def plant(self, direction: Direction, rows: NDArray[np.int64]) -> Members:
        growing.plant(
            self._crew, self._derivatives, *direction, self._first_row, self._packed, self._lists, self._spans, rows
        )
        return self.members

    def leaf_sums(self, place: int, first_output: int, outputs: int, leaves: int, scale: float) -> NDArray[np.int64]:
        sums = np.zeros((self._crew[2], 1 + 2 * outputs, leaves + 8), np.int64)
        unit = self._units[3] * scale
        measuring.sum_leaves(
            self._crew, self._leaves[place], self._weight, unit, self._derivatives, first_output, scale, sums
        )
        return np.add.reduce(sums)[:, :leaves]

    def leaf_residuals(self, place: int, output: int, leaves: int, scale: float) -> NDArray[np.int64]:
        sums = np.zeros((self._crew[2], leaves, 2 * RESIDUAL_SIDE + 1), np.int64)
        loss_unit, _, _, weight_unit = self._units
        measuring.bin_residuals(
            self._crew, self._leaves[place], self._y, self.scores[output], loss_unit / weight_unit,
            self._weight, weight_unit * scale, sums,
        )  # fmt: skip
        return np.add.reduce(sums)
