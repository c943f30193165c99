"""The grower: one tree's splits, a level at a time."""

import inspect
import threading
import weakref

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting import splitting
from shrinkboost.boosting.shape import Constraints, Shape
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.pointers import aligned
from shrinkboost.machine.team import Crew
from shrinkboost.model.tree import MAX_LEAVES, NODE
from shrinkboost.shards.layout import TILE, WHOLE_TILE, Layout
from shrinkboost.shards.protocol import Direction, Planted, Shard

HISTOGRAM_BYTES = 1 << 28  # past this, a level's histograms are built in batches and not kept for the next
_BEST, _RANDOM, _SYMMETRIC = splitting.BEST, splitting.RANDOM, splitting.POOL
# The searches of each splitter's trees, which take turns.
_TURNS = {"best": [_BEST], "random": [_RANDOM], "symmetric": [_SYMMETRIC], "mixed": [_RANDOM, _SYMMETRIC]}
# Keeping a tile costs as much as adding this many rows to it: the first number while a node's histogram fits the
# processor's caches, and up to the second as it outgrows them. The 2,000-column benchmarks check them.
_LEAST_ROWS, _MOST_ROWS, _ENTRIES_A_ROW = 100, 1024, 512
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


@inlined
def _fleeting_tiles(work: splitting.Work, first: int, last: int, way: int) -> int:
    """How many tiles are sooner built anew for each of these nodes, in the fastest cache, than kept and subtracted."""
    rows, tiles, starts = 0, 0, work.starts
    for number in range(first, last):
        rows += work.rows[number] * (2 if way == splitting.POOL else 1)
    worth = min(max(starts[-1] // _ENTRIES_A_ROW, _LEAST_ROWS), _MOST_ROWS) * (last - first)
    while tiles + 1 < len(starts) and rows * WHOLE_TILE < worth * (starts[tiles + 1] - starts[tiles]):
        tiles += 1
    return tiles


@kernel
def _grow(planted: Planted, work: splitting.Work, max_depth: int, way: int, seed: int) -> tuple[int, int]:
    """Split level after level, and return the tree's size and depth."""
    first, last, slots = int(np.int64(0)), int(np.int64(1)), len(work.room)  # a literal would compile a callee twice
    near, fleeting = planted.near, first
    for depth in range(max_depth):
        if len(near.spans):
            fleeting = max(fleeting, _fleeting_tiles(work, first, last, way))
        size, subtract = last, depth > 0 and last < 2 * slots
        for start in range(first, last, slots):
            stop = min(start + slots, last)
            count = splitting.plan(work, start, stop, subtract)
            planted.histograms(work.jobs[:count], depth, work.room, fleeting)
            for each in range(way, splitting.FOLLOW + 1 if way == splitting.POOL else way + 1):
                splitting.search(work.crew, work, near, depth, fleeting, count, start, each, seed)
            size = splitting.commit(work, start, stop, size)
        if size == last:
            return size, depth
        if depth + 1 < max_depth:
            planted.split(work.nodes, first, last, depth, work.rows)
        first, last = last, size
    return last, max_depth


class Grower:
    def __init__(self, shape: Shape, layout: Layout, constraints: Constraints, rows: int, crew: Crew) -> None:
        self._depth, self._turns = shape.max_depth, _TURNS[shape.splitter]
        size, tiles = most_nodes(shape, rows), len(layout.starts) - 1
        slots = max(min(1 << (shape.max_depth - 1), (size + 1) // 2, HISTOGRAM_BYTES // (8 * layout.size)), 1)
        signs, rules = np.zeros(tiles * TILE, np.float32), np.zeros(5)
        signs[: len(layout.features)] = constraints.monotone[layout.features]
        rules[splitting.MIN_ROWS], rules[splitting.FEATURE_SHARE] = shape.min_samples_leaf, shape.max_features
        rules[splitting.MONOTONE] = signs.any()
        self._work = splitting.Work(
            layout.crew_for(rows, crew), layout.starts, layout.features, signs, constraints.groups, rules,
            nodes=np.zeros(size, NODE),
            growth=np.zeros(size, splitting.GROWTH),
            rows=np.zeros(size, np.int64),
            jobs=np.empty((slots, 3), np.int64),
            room=_shared_room(layout, slots),
            pooled=np.empty((2, layout.size * (_SYMMETRIC in self._turns)), np.float32),
            candidates=np.zeros((slots, tiles), splitting.CANDIDATE),
        )  # fmt: skip

    def grow(self, shard: Shard, direction: Direction, l2: float, turn: int) -> tuple[NDArray, int]:
        """The nodes of a new tree, and its depth. `l2` is in the shard's units of curvature."""
        work = self._work
        work.rules[splitting.L2] = l2 * direction.curvature_scale
        work.rules[splitting.GAIN_UNIT] = direction.curvature_scale / direction.gradient_scale**2
        planted = shard.plant(direction, work.rows)
        # Rows on disk or on workers answer in Python, so for them the same loop runs uncompiled.
        grow = _grow if isinstance(planted, tuple) else inspect.unwrap(_grow)
        size, depth = grow(planted, work, self._depth, self._turns[turn % len(self._turns)], direction.seed)
        return np.frombuffer(bytearray(work.nodes[:size].tobytes()), NODE), depth
