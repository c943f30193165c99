"""A group of shards is a shard: each call goes to all of them, and their answers are added."""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.pointers import aligned
from shrinkboost.model.forest import Forest
from shrinkboost.model.tree import NO_CUT, NODE
from shrinkboost.shards.histograms import NO_ROWS
from shrinkboost.shards.memory import MemoryShard
from shrinkboost.shards.protocol import Direction

_KEPT_ROOM = 1 << 23  # bytes
_this_thread = threading.local()


class Call(NamedTuple):
    """A function of a shard and the arguments. Nodes go as bytes: Numba is slow to recognise an unpickled dtype."""

    function: Callable[..., Any]
    arguments: tuple


def make_calls(shard: Any, calls: Sequence[Call]) -> Any:
    """The answer is the last call's."""
    answer = 0
    for function, arguments in calls:
        answer = function(shard, *arguments)
    return answer


def _add(shard: MemoryShard, forest: Forest) -> None:
    shard.add(forest)


def _find_leaves(shard: MemoryShard, place: int, nodes: NDArray, depth: int) -> None:
    shard.find_leaves(place, nodes.view(NODE), depth)


def _measure(shard: MemoryShard, values: NDArray, step: float, keep: bool) -> NDArray:
    return shard.measure(values, step, keep)


def _plant(shard: MemoryShard, direction: Direction) -> None:
    shard.plant(direction, np.zeros(1, np.int64))


def _split(shard: MemoryShard, nodes: NDArray, first: int, last: int, depth: int, size: int) -> None:
    shard.members.split(nodes.view(NODE), first, last, depth, np.zeros(size, np.int64))


def _borrowed(size: int) -> NDArray[np.int64]:
    """Memory that serves again once the array is dropped: on Dask's workers, every fresh page costs a fault."""
    spares = vars(_this_thread).setdefault("spares", [])
    if not spares or len(memory := spares.pop()) < size:
        memory = aligned(1, 8 * size).view(np.int64)[0]
    array = np.frombuffer(memory.data, np.int64, size)  # unlike a slice, it lives as long as any view of it
    if memory.nbytes <= _KEPT_ROOM:
        weakref.finalize(array, spares.append, memory)
    return array


def _histograms(shard: MemoryShard, jobs: NDArray, depth: int, uncounted: slice) -> NDArray:
    """End to end: the histograms, and the counts of rows in some nodes."""
    members, size = shard.members, len(jobs) * shard.layout.size
    answer = _borrowed(size + uncounted.stop - uncounted.start)
    members.histograms(jobs, depth, answer[:size].reshape(len(jobs), -1), 0)
    answer[size:] = members.counts(uncounted)
    return answer


class ShardGroup:
    """Implements `Shard` and `Planted`. `total` is that of a pool of shards.

    A call that has no answer waits, and goes along with the next. If there is a `history`, it is kept such that
    its calls bring a new shard to where these are: those that moved the scores, and those of the growing tree.
    """

    near = NO_ROWS

    def __init__(self, total: Callable[..., Any], history: list[Call] | None = None) -> None:
        self._total, self._history = total, history
        self._waiting: list[Call] = []
        self._tree_start, self._rows, self._uncounted = 0, np.empty(0, np.int64), slice(0, 0)

    def _ask(self, function: Callable[..., Any], *arguments: Any, changes: bool = False) -> NDArray[np.int64]:
        calls, self._waiting = [*self._waiting, Call(function, arguments)], []
        answer = self._total(make_calls, calls)
        if self._history is not None:
            self._history += calls if changes else calls[:-1]
        return answer

    def add(self, forest: Forest) -> None:
        self._waiting.append(Call(_add, (forest,)))

    def find_leaves(self, place: int, nodes: NDArray, depth: int) -> None:
        self._waiting.append(Call(_find_leaves, (place, nodes.view(np.uint8), depth)))

    def measure(self, values: NDArray, step: float, keep: bool) -> NDArray[np.int64]:
        return self._ask(_measure, values.copy(), step, keep, changes=keep)

    def plant(self, direction: Direction, rows: NDArray[np.int64]) -> Self:
        if (history := self._history) is not None:
            history[self._tree_start :] = [c for c in history[self._tree_start :] if c.function not in (_plant, _split)]
            self._tree_start = len(history)
        self._waiting.append(Call(_plant, (direction,)))
        rows[0], self._rows, self._uncounted = np.iinfo(np.int64).max, rows, slice(0, 1)
        return self

    def split(self, nodes: NDArray, first: int, last: int, depth: int, rows: NDArray[np.int64]) -> None:
        size = last + 2 * int(np.count_nonzero(nodes["cut"][first:last] != NO_CUT))
        self._waiting.append(Call(_split, (nodes[:size].view(np.uint8).copy(), first, last, depth, size)))
        self._rows, self._uncounted = rows, slice(last, size)

    def histograms(self, jobs: NDArray[np.int64], depth: int, room: NDArray[np.int64], fleeting: int) -> None:
        if len(jobs):
            in_order, size = jobs.copy(), len(jobs) * room.shape[1]
            in_order[:, 1] = range(len(jobs))
            answer = self._ask(_histograms, in_order, depth, self._uncounted)
            room[jobs[:, 1]], self._rows[self._uncounted] = answer[:size].reshape(len(jobs), -1), answer[size:]
            self._uncounted = slice(0, 0)

    def leaf_sums(self, place: int, first_output: int, outputs: int, leaves: int, scale: float) -> NDArray[np.int64]:
        return self._ask(MemoryShard.leaf_sums, place, first_output, outputs, leaves, scale)

    def leaf_residuals(self, place: int, output: int, leaves: int, scale: float) -> NDArray[np.int64]:
        return self._ask(MemoryShard.leaf_residuals, place, output, leaves, scale)
