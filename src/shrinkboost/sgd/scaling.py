"""The first half of a row's work: its values are centred, tamed and counted, and each gets a direction to step in.

Each slot keeps the count, the summed squares and the sum of its values that are not 0. Its direction is its value over
its mean square, so a column's unit cancels, and weights stay in that unit as the estimate of it changes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.jit import inlined
from shrinkboost.machine.lane_math import fused, lowest_bit, root, total, true_lanes
from shrinkboost.machine.lanes import Lanes, convert, load, splat, store, where
from shrinkboost.machine.pointers import Pointer, at, prefetch

LANES = 8
LINE = 2 * LANES  # a weight for each lane, then each one's lag behind its average: one cache line
COUNT, SQUARES, SUM, MOMENTS = 0, 1, 2, 4
SETTLED = 100  # values, after which a slot's scale is trusted
_YOUNG = 100.0  # until then, a square counts for at most this many mean squares
_WILD = 10_000.0  # a square is wild past this many mean squares, or past all the earlier ones together
_LENIENCE = 100.0  # a row that only judges keeps values this many times wilder, as a prediction would
_SLACK = 64  # times the floor, within which no square is unusual


class Entries(NamedTuple):
    """Room for the entries of the rows in one update: a pointer to each property."""

    slot: Pointer
    value: Pointer
    direction: Pointer
    count_: Pointer
    squares: Pointer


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
def _tame(entries: Entries, i: int, weights: NDArray, learning: bool) -> bool:
    """Draw in a value that is far past its slot's scale. Returns whether to pass over its row.

    While the scale rests on few values it is the scale that was wrong, and the weights that it made too large shrink.
    """
    count, squares = entries.count_[i], entries.squares[i]
    most = _YOUNG / count if count < SETTLED else min(_WILD / count, 1.0)
    limit = np.sqrt(most * squares) * (1 if learning else _LENIENCE)
    value = entries.value[i] = min(max(entries.value[i], -limit), limit)
    if count < SETTLED and learning:
        keep = np.sqrt(squares * (count + 1) / (count * (squares + value * value)))
        line = at(weights, entries.slot[i] * weights.shape[1] * LINE)
        for k in range(weights.shape[1]):
            store(line, k * LINE, load(line, k * LINE, LINE) * keep)
    return count >= SETTLED


@inlined
def _admit(scales: Scales, weights: NDArray, entries: Entries, i: int, learning: bool) -> tuple[Lanes, bool]:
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
            wild |= _tame(entries, i + lowest_bit(unusual), weights, learning)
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
    end = first + stop - start
    for i in range(first, end):
        slot = min(np.uint32(slots[i]), last_slot)
        own = at(moments, np.int64(slot) * MOMENTS)
        entries.slot[i], entries.value[i], entries.count_[i], entries.squares[i] = (
            slot,
            values[i],
            own[COUNT],
            own[SQUARES],
        )
    store(entries.value, end, splat(np.float32(0), LINE))
    store(entries.squares, end, splat(np.float32(0), LINE))
    return end


@inlined
def _gather_block(rows: tuple, row: int, scales: Scales, raw: Pointer, entries: Entries, first: int, end: int) -> None:
    """Its values come from the dense matrix, or else from among the sparse entries."""
    width, padded, block = rows[0].shape[1], len(scales.centres), len(scales.block_slots)
    given = at(rows[0], row * width)
    for i in range(width):
        raw[i] = given[i]
    if width < block - 1:
        for i in range(0, padded, LINE):
            store(raw, i, splat(0.0, LINE))
        raw[block - 1], values = 1.0, at(rows[3], at(rows[1], row)[0] - first - padded)
        for i in range(first + padded, end, LINE):
            members = true_lanes(load(entries.squares, i, LINE) < 0)
            while members:
                entry, members = i + lowest_bit(members), members & (members - 1)
                raw[np.int64(-1 - entries.squares[entry])] += values[entry]
    for i in range(0, padded, LINE):
        centred = (load(raw, i, LINE) - load(scales.centres, i, LINE)) * load(scales.units, i, LINE)
        store(entries.value, first + i, convert(centred, np.float32))
        store(entries.count_, first + i, load(scales.block, i, LINE))
        store(entries.squares, first + i, load(scales.block, padded + i, LINE))
    for i in range(block):
        entries.slot[first + i] = scales.block_slots[i]


@inlined
def gather(
    rows: tuple, row: int, scales: Scales, weights: NDArray, raw: Pointer, entries: Entries, first: int, learning: bool
) -> tuple[int, float, bool]:
    """Write a row's entries at `first`: the padded block, then the sparse ones.

    Returns their end, how far a unit step moves the row's own score, and whether to pass over the row.
    """
    end = _gather_sparse(rows, row, scales.moments, entries, first + len(scales.centres))
    _gather_block(rows, row, scales, raw, entries, first, end)
    reach, wild = splat(np.float32(0), LINE), False
    for i in range(first, end, LINE):
        own_reach, own_wild = _admit(scales, weights, entries, i, learning)
        reach, wild = reach + own_reach, wild | own_wild
    return end, np.float64(total(reach)), wild


@inlined
def keep_moments(scales: Scales, entries: Entries, first: int, end: int) -> None:
    padded = len(scales.centres)
    for i in range(0, padded, LINE):
        store(scales.block, i, load(entries.count_, first + i, LINE))
        store(scales.block, padded + i, load(entries.squares, first + i, LINE))
        store(
            scales.block,
            2 * padded + i,
            load(scales.block, 2 * padded + i, LINE) + load(entries.value, first + i, LINE),
        )
    for i in range(first + padded, end):
        own = at(scales.moments, entries.slot[i] * MOMENTS)
        own[COUNT], own[SQUARES], own[SUM] = entries.count_[i], entries.squares[i], own[SUM] + entries.value[i]


@inlined
def fetch_ahead(rows: tuple, row: int, moments: NDArray, weights: NDArray) -> None:
    """Ask for a later row's slots. Called while this row's loss is being worked out, it takes no time of its own."""
    starts, slots, width = at(rows[1], min(row + 2, len(rows[0]) - 1)), at(rows[2], 0), weights.shape[1] * LINE
    for entry in range(starts[0], starts[1]):
        prefetch(moments, slots[entry] * MOMENTS)
        prefetch(weights, slots[entry] * width)
    for entry in range(starts[0], starts[1], 8):
        prefetch(rows[3], entry)
        prefetch(slots, entry + 256)
    for i in range(0, rows[0].shape[1], 8):
        prefetch(rows[0], (row + 4) * rows[0].shape[1] + i)
