"""A group of shards is a shard: each call goes to all of them, and their answers are added."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.model.forest import Forest
from shrinkboost.model.tree import NO_CUT, NODE
from shrinkboost.shards.memory import MemoryShard
from shrinkboost.shards.protocol import Direction

_KEPT_ROOM = 1 << 23  # bytes
_spare = threading.local()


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


def _plant(shard: MemoryShard, direction: Direction) -> NDArray:
    shard.plant(direction, rows := np.zeros(1, np.int64))
    return rows


def _split(shard: MemoryShard, nodes: NDArray, first: int, last: int, depth: int, size: int) -> NDArray:
    shard.members.split(nodes.view(NODE), first, last, depth, rows := np.zeros(size, np.int64))
    return rows[last:]


def _histograms(shard: MemoryShard, jobs: NDArray, depth: int) -> NDArray:
    """The room serves again for the next shard: Dask's workers return fresh memory to the system at once."""
    room = getattr(_spare, "room", None)
    if room is None or len(room) < len(jobs) or room.shape[1] != shard.layout.size:
        room = shard.layout.room(len(jobs))
        _spare.room = room if room.nbytes <= _KEPT_ROOM else None
    shard.members.histograms(jobs, depth, room[: len(jobs)])
    return room[: len(jobs)]


class ShardGroup:
    """Implements `Shard` and `Planted`. `total` is that of a pool of shards.

    A call that has no answer waits, and goes along with the next. If there is a `history`, it is kept such that
    its calls bring a new shard to where these are: those that moved the scores, and those of the growing tree.
    """

    def __init__(self, total: Callable[..., Any], history: list[Call] | None = None) -> None:
        self._total, self._history = total, history
        self._waiting: list[Call] = []
        self._tree_start = 0

    def _ask(self, function: Callable[..., Any], *arguments: Any, changes: bool = False) -> NDArray[np.int64]:
        calls, self._waiting = [*self._waiting, Call(function, arguments)], []
        answer = self._total(make_calls, calls)
        if (history := self._history) is not None:
            history += calls if changes else calls[:-1]
            if function is _plant:
                latest = history[self._tree_start : -1]
                history[self._tree_start : -1] = [call for call in latest if call.function not in (_plant, _split)]
                self._tree_start = len(history) - 1
        return answer

    def add(self, forest: Forest) -> None:
        self._waiting.append(Call(_add, (forest,)))

    def find_leaves(self, place: int, nodes: NDArray, depth: int) -> None:
        self._waiting.append(Call(_find_leaves, (place, nodes.view(np.uint8), depth)))

    def measure(self, values: NDArray, step: float, keep: bool) -> NDArray[np.int64]:
        return self._ask(_measure, values.copy(), step, keep, changes=keep)

    def plant(self, direction: Direction, rows: NDArray[np.int64]) -> Self:
        rows[:1] = self._ask(_plant, direction, changes=True)
        return self

    def split(self, nodes: NDArray, first: int, last: int, depth: int, rows: NDArray[np.int64]) -> None:
        size = last + 2 * int(np.count_nonzero(nodes["cut"][first:last] != NO_CUT))
        rows[last:size] = self._ask(_split, nodes[:size].view(np.uint8).copy(), first, last, depth, size, changes=True)

    def histograms(self, jobs: NDArray[np.int64], depth: int, room: NDArray[np.int64]) -> None:
        if len(jobs):
            in_order = jobs.copy()
            in_order[:, 1] = range(len(jobs))
            room[jobs[:, 1]] = self._ask(_histograms, in_order, depth)

    def leaf_sums(self, place: int, first_output: int, outputs: int, leaves: int, scale: float) -> NDArray[np.int64]:
        return self._ask(MemoryShard.leaf_sums, place, first_output, outputs, leaves, scale)

    def leaf_residuals(self, place: int, output: int, leaves: int, scale: float) -> NDArray[np.int64]:
        return self._ask(MemoryShard.leaf_residuals, place, output, leaves, scale)
