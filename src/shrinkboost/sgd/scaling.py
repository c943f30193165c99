"""The first half of a row's work: its values are centred, tamed and counted, and each gets a direction to step in.

Each slot keeps the count, the summed squares and the sum of its values that are not 0. Its direction is its value over
its mean square, so a column's unit cancels, and weights stay in that unit as the estimate of it changes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.jit import inlined
from shrinkboost.machine.lane_math import fused, root, total
from shrinkboost.machine.lanes import Lanes, convert, load, lowest_bit, splat, store, true_lanes, where
from shrinkboost.machine.pointers import Pointer, at, prefetch

LANES = 8
LINE = 2 * LANES  # a weight for each lane, then each one's lag behind its average: one cache line
COUNT, SQUARES, SUM, MOMENTS = 0, 1, 2, 4
SETTLED = 100  # values, after which a slot's scale is trusted
_YOUNG = 100.0  # until then, a square counts for at most this many mean squares
_WILD = 10_000.0  # a square is wild past this many mean squares, or past all the earlier ones together
_LENIENCE = 100.0  # a row that only judges keeps values this many times wilder, as a prediction would
_AHEAD = 96  # entries between a prefetch and its use
_SLACK = 64  # times the floor, within which no square is unusual


class Entries(NamedTuple):
    """Prepared rows: a pointer to each property of their entries, and of the rows. The intercept ends each row."""

    slot: Pointer
    value: Pointer
    direction: Pointer
    count_: Pointer
    squares: Pointer
    shrunk: Pointer  # at 0 a count; then the entries whose weights must shrink before their row is scored
    keep: Pointer  # the share that each of those keeps
    ends: Pointer  # 0, then where each row's entries end
    reach: Pointer  # how far a unit step moves each row's own score; negative for a row to pass over


@inlined
def entries_in(whole: NDArray, real: NDArray, turn: int) -> Entries:
    """The room for one of two chunks. `whole` is (2, 3, size) and `real` is (2, 6, size)."""
    size = whole.shape[2]
    ints, floats = at(whole, (turn & 1) * 3 * size), at(real, (turn & 1) * 6 * size)
    direction, count, squares = at(floats, size), at(floats, 2 * size), at(floats, 3 * size)
    shrunk, keep, ends, reach = at(ints, size), at(floats, 4 * size), at(ints, 2 * size), at(floats, 5 * size)
    return Entries(ints, floats, direction, count, squares, shrunk, keep, ends, reach)


class Scales(NamedTuple):
    """The dense block's slots have their moments in `block`, a line for each moment, so that they load as vectors.

    In `moments`, such a slot's squares are -1 less its place in the block. The block ends with the intercept and is
    padded to whole lines. `floor` is the least mean square that a slot is taken to have.
    """

    moments: NDArray[np.float32]  # (slots, MOMENTS)
    block: NDArray[np.float32]  # (3, padded)
    block_slots: NDArray[np.int32]
    centres: NDArray[np.float64]  # (padded,)
    units: NDArray[np.float64]  # (padded,)
    floor: float
    scaled: bool
    adaptive: bool


@inlined
def _tame(entries: Entries, i: int, learning: bool) -> bool:
    """Draw in a value that is far past its slot's scale. Returns whether to pass over its row.

    While the scale rests on few values it is the scale that was wrong, and the weights that it made too large shrink.
    """
    count, squares = entries.count_[i], entries.squares[i]
    most = _YOUNG / count if count < SETTLED else min(_WILD / count, 1.0)
    limit = np.sqrt(most * squares) * (1 if learning else _LENIENCE)
    value = entries.value[i] = min(max(entries.value[i], -limit), limit)
    if count < SETTLED and learning:
        place = entries.shrunk[0] = entries.shrunk[0] + 1
        entries.shrunk[place] = i
        entries.keep[place] = np.sqrt(squares * (count + 1) / (count * (squares + value * value)))
    return count >= SETTLED


@inlined
def _admit(scales: Scales, entries: Entries, i: int, learning: bool) -> tuple[Lanes, bool]:
    """Tame and count a line of entries, which come with their slots' earlier moments, and set their directions.

    Returns how far a unit step along each moves the row's own score, and whether to pass over the row.
    """
    value, count, squares = load(entries.value, i, LINE), load(entries.count_, i, LINE), load(entries.squares, i, LINE)
    value, wild = where((value * value < np.inf) & (squares >= 0), value, 0), False
    usual = squares + np.float32(_SLACK * scales.floor if scales.scaled else np.inf)
    unusual = true_lanes((value * value * where(count > _WILD, count * (1 / _WILD), 1) > usual) & (squares > 0))
    if unusual:
        store(entries.value, i, value)
        while unusual:
            wild |= _tame(entries, i + lowest_bit(unusual), learning)
            unusual &= unusual - 1
        value = load(entries.value, i, LINE)
    count, squares = where(value * value > 0, count + 1, count), fused(value, value, squares)
    least = count * scales.floor
    size = where(squares > least, squares, least) if scales.scaled else count
    direction = where(size > 0, value * (root(count) if scales.adaptive else count) / size, 0)
    store(entries.value, i, value)
    store(entries.count_, i, count)
    store(entries.squares, i, squares)
    store(entries.direction, i, direction)
    return value * direction, wild


@inlined
def _gather_sparse(rows: tuple, row: int, moments: NDArray, entries: Entries, first: int) -> int:
    start, stop = at(rows[1], row)[0], at(rows[1], row)[1]
    slots, values, last_slot = at(rows[2], start - first), at(rows[3], start - first), np.uint32(len(moments) - 1)
    end, coming = first + stop - start, at(slots, min(_AHEAD, len(rows[2]) - stop))
    for i in range(first, end):
        prefetch(moments, coming[i] * MOMENTS)
        slot = min(np.uint32(slots[i]), last_slot)
        own = at(moments, np.int64(slot) * MOMENTS)
        entries.slot[i], entries.value[i] = slot, values[i]
        entries.count_[i], entries.squares[i] = own[COUNT], own[SQUARES]
    for i in range(first, end, 8):
        prefetch(values, i + 4 * _AHEAD)
        prefetch(slots, i + 4 * _AHEAD)
    return end


@inlined
def _gather_block(rows: tuple, row: int, scales: Scales, raw: Pointer, entries: Entries, first: int, end: int) -> None:
    """Write it at `end`. Its values come from the dense matrix, or else from among the sparse entries."""
    width, padded, block = rows[0].shape[1], len(scales.centres), len(scales.block_slots)
    given = at(rows[0], row * width)
    for i in range(0, width, 8):
        prefetch(given, 8 * width + i)
    for i in range(width):
        raw[i] = given[i]
    if width < block - 1:
        for i in range(0, padded, LINE):
            store(raw, i, splat(0.0, LINE))
        store(entries.squares, end, splat(np.float32(0), LINE))
        values = at(rows[3], at(rows[1], row)[0] - first)
        for i in range(first, end, LINE):
            members = true_lanes(load(entries.squares, i, LINE) < 0)
            while members:
                entry, members = i + lowest_bit(members), members & (members - 1)
                raw[np.int64(-1 - entries.squares[entry])] += values[entry]
    for i in range(0, padded, LINE):  # the intercept's raw value is 0, and its centre -1
        centred = (load(raw, i, LINE) - load(scales.centres, i, LINE)) * load(scales.units, i, LINE)
        store(entries.value, end + i, convert(centred, np.float32))
        store(entries.count_, end + i, load(scales.block, i, LINE))
        store(entries.squares, end + i, load(scales.block, padded + i, LINE))
    store(entries.value, end + padded, splat(np.float32(0), LINE))  # the row's last line may reach past the padding
    store(entries.count_, end + padded, splat(np.float32(0), LINE))
    for i in range(block):
        entries.slot[end + i] = scales.block_slots[i]


@inlined
def _keep_moments(scales: Scales, entries: Entries, first: int, middle: int) -> None:
    for i in range(first, middle):
        own = at(scales.moments, entries.slot[i] * MOMENTS)
        own[COUNT], own[SQUARES], own[SUM] = entries.count_[i], entries.squares[i], own[SUM] + entries.value[i]
    padded = len(scales.centres)
    for i in range(0, padded, LINE):
        sums = at(scales.block, SUM * padded + i)
        store(scales.block, i, load(entries.count_, middle + i, LINE))
        store(scales.block, padded + i, load(entries.squares, middle + i, LINE))
        store(sums, 0, load(sums, 0, LINE) + load(entries.value, middle + i, LINE))


@inlined
def prepare(rows: tuple, lead: int, count: int, scales: Scales, raw: Pointer, entries: Entries, learning: bool) -> None:
    """Fill `entries` for `count` rows from `lead` on. It reads no weight, so it can run ahead of the learning."""
    end = entries.ends[0] = entries.shrunk[0] = 0
    for member in range(count):
        first = end
        middle = _gather_sparse(rows, lead + member, scales.moments, entries, first)
        _gather_block(rows, lead + member, scales, raw, entries, first, middle)
        end, reach, wild = middle + len(scales.block_slots), splat(np.float32(0), LINE), False
        for i in range(first, end, LINE):
            own_reach, own_wild = _admit(scales, entries, i, learning)
            reach, wild = reach + own_reach, wild | own_wild
        entries.ends[member + 1], entries.reach[member] = end, -1 if wild else total(reach)
        if learning:
            _keep_moments(scales, entries, first, middle)
