"""The grower: one tree's splits, a level at a time."""

import threading
import weakref

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting import splitting
from shrinkboost.boosting.shape import Constraints, Shape
from shrinkboost.machine.team import Crew
from shrinkboost.model.tree import MAX_LEAVES, NODE
from shrinkboost.shards.layout import TILE, Layout, aligned
from shrinkboost.shards.protocol import Direction, Shard

HISTOGRAM_BYTES = 1 << 28  # past this, a level's histograms are built in batches and not kept for the next
_BEST, _RANDOM, _SYMMETRIC = [splitting.BEST], [splitting.RANDOM], [splitting.POOL, splitting.FOLLOW]
# The searches of each splitter's trees, which take turns.
_TURNS = {"best": [_BEST], "random": [_RANDOM], "symmetric": [_SYMMETRIC], "mixed": [_RANDOM, _SYMMETRIC]}
_this_thread = threading.local()


def most_nodes(shape: Shape, rows: int) -> int:
    return 2 * min(1 << shape.max_depth, MAX_LEAVES, rows) - 1


def _shared_room(layout: Layout, slots: int) -> NDArray[np.int64]:
    """A thread grows one tree at a time, so all its growers, one for each fold, can use the same memory."""
    size, memory = slots * layout.size * 8, getattr(_this_thread, "memory", lambda: None)()
    if memory is None or len(memory) < size + 64:
        memory = np.empty(size * 5 // 4 + 64, np.uint8)  # the next fold's layout may be a little larger
        _this_thread.memory = weakref.ref(memory)
    return aligned(slots, layout.size * 8, memory).view(np.int64)


class Grower:
    def __init__(self, shape: Shape, layout: Layout, constraints: Constraints, rows: int, crew: Crew) -> None:
        self._shape, self._layout, self._groups = shape, layout, constraints.groups
        self._crew = layout.crew_for(rows, crew)
        size, tiles = most_nodes(shape, rows), len(layout.starts) - 1
        slots = max(min(1 << (shape.max_depth - 1), (size + 1) // 2, HISTOGRAM_BYTES // (8 * layout.size)), 1)
        self._nodes, self._growth = np.zeros(size, NODE), np.zeros(size, splitting.GROWTH)
        self._rows, self._jobs = np.zeros(size, np.int64), np.empty((slots, 3), np.int64)
        self._room, self._candidates = _shared_room(layout, slots), np.zeros((slots, tiles), splitting.CANDIDATE)
        self._signs = np.zeros(tiles * TILE, np.float32)
        self._signs[: len(layout.features)] = constraints.monotone[layout.features]
        self._turns = _TURNS[shape.splitter]
        self._pooled = np.empty((2, layout.size * (_SYMMETRIC in self._turns)), np.float32)
        self._rules = np.zeros(5)
        self._rules[splitting.MIN_ROWS] = shape.min_samples_leaf
        self._rules[splitting.FEATURE_SHARE] = shape.max_features
        self._rules[splitting.MONOTONE] = self._signs.any()

    def grow(self, shard: Shard, direction: Direction, l2: float, turn: int) -> tuple[NDArray, int]:
        """The nodes of a new tree, and its depth. `l2` is in the shard's units of curvature."""
        self._rules[splitting.L2] = l2 * direction.curvature_scale
        self._rules[splitting.GAIN_UNIT] = direction.curvature_scale / direction.gradient_scale**2
        shard.plant(direction, self._rows)
        first, last, depth, passes = 0, 1, 0, self._turns[turn % len(self._turns)]
        while (size := self._split_level(shard, first, last, depth, passes, direction.seed)) > last:
            if depth + 1 == self._shape.max_depth:
                depth += 1
                break
            shard.split(self._nodes, first, last, depth, self._rows)
            first, last, depth = last, size, depth + 1
        return self._nodes[:size].view(np.uint8).copy().view(NODE), depth

    def _split_level(self, shard: Shard, first: int, last: int, depth: int, passes: list[int], seed: int) -> int:
        """Choose the splits of nodes `first` to `last`, and return the tree's new size."""
        nodes, growth, rows, layout, slots = self._nodes, self._growth, self._rows, self._layout, len(self._room)
        subtract, size = depth > 0 and last < 2 * slots, last
        for start in range(first, last, slots):
            stop = min(start + slots, last)
            count = splitting.plan(nodes, growth, rows, start, stop, subtract, self._shape.min_samples_leaf, self._jobs)
            jobs = self._jobs[:count]
            shard.histograms(jobs, depth, self._room)
            self._pooled.fill(0)
            for way in passes:
                splitting.search(
                    self._crew, jobs, self._room, layout.starts, layout.features, self._signs, self._groups,
                    self._rules, way, seed, nodes, growth, rows, start, self._pooled, self._candidates,
                )  # fmt: skip
            size = splitting.commit(
                self._candidates, layout.features, self._signs, self._rules, nodes, growth, rows, start, stop, size
            )
        return size
