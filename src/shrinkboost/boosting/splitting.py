"""Kernels that choose splits from histograms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.functions import scramble
from shrinkboost.machine.jit import inlined, kernel, specialised
from shrinkboost.machine.lanes import Lanes, convert, count_true, largest, load, splat, store, where
from shrinkboost.machine.pointers import Pointer, Record, at, scratch
from shrinkboost.machine.team import Crew, is_whole, own_range, share_out, this_call
from shrinkboost.model.tree import NO_CUT
from shrinkboost.shards.histograms import NodeRows, is_fleeting
from shrinkboost.shards.layout import TILE, TWO_TILES, WHOLE_TILE

_LEAST = -(1 << 63)  # a kernel that calls np.iinfo imports SciPy's linear algebra whenever it is loaded, in 0.15 s
# What the grower knows of a node: where its histogram is, and the bounds that monotone splits above put on its value.
GROWTH = np.dtype([("parent", "i4"), ("slot", "i4"), ("low", "f4"), ("high", "f4")])
# The best split of a node within one tile, by `rank`. `left` and `total` are packed sums.
CANDIDATE = np.dtype(
    [
        ("rank", "f4"),
        ("gain", "f4"),
        ("left", "i8"),
        ("total", "i8"),
        ("feature", "i4"),
        ("cut", "i2"),
        ("blank_right", "i2"),
    ]
)
# The places of the rules in their array. L2 is in rounded curvature; GAIN_UNIT turns a gain into a fall in the loss.
L2, MIN_ROWS, FEATURE_SHARE, MONOTONE, GAIN_UNIT = range(5)
# How a search ranks cuts: by gain; by gain among a random one for each feature; or, in two passes, by their gain
# over the whole level, so that every node that can takes the same cut.
BEST, RANDOM, POOL, FOLLOW = range(_WAYS := 4)


class Work(NamedTuple):
    """What a tree is grown in. `starts` and `features` are the layout's, and `monotone` has a sign for each lane."""

    crew: Crew
    starts: NDArray
    features: NDArray
    monotone: NDArray
    groups: NDArray
    rules: NDArray
    nodes: NDArray
    growth: NDArray
    rows: NDArray  # of each node. Until its histogram is built, perhaps only a bound; see `Planted`
    jobs: NDArray
    room: NDArray  # a slot for each histogram
    pooled: NDArray
    candidates: NDArray


_LOW = 0xFFFFFFFF


@inlined
def _make_leaf(nodes: NDArray, number: int, leaf: int) -> None:
    node = nodes[number]
    node.feature, node.left, node.leaf, node.cut, node.blank_right, node.gain = 0, number, leaf, NO_CUT, 0, 0.0


@inlined
def _is_smaller(rows: NDArray, number: int, other: int) -> bool:
    return rows[number] - (number < other) < rows[other]


@kernel
def plan(work: Work, first: int, last: int, subtract: bool) -> int:
    """List the histograms to build for nodes `first` to `last`, as (node, slot, sibling or -1), and count them.

    With `subtract`, a larger sibling takes over its parent's slot, from which the smaller is then taken away.
    """
    growth, rows, jobs = work.growth, work.rows, work.jobs
    if first == 0:
        _make_leaf(work.nodes, 0, 0)
        growth[0].low, growth[0].high = -np.inf, np.inf
    count = 0
    for number in range(first, last):
        sibling = -1
        growth[number].slot = number - first
        if subtract:
            if number % 2:
                continue
            number, sibling = (number, number - 1) if _is_smaller(rows, number, number - 1) else (number - 1, number)
            growth[number].slot, growth[sibling].slot = (number + 1) // 2, growth[growth[number].parent].slot
        if rows[max(sibling, 0) if subtract else number] >= 2 * work.rules[MIN_ROWS]:
            jobs[count, 0], jobs[count, 1], jobs[count, 2] = number, growth[number].slot, sibling
            count += 1
    return count


@inlined
def _open_lanes(
    nodes: NDArray, growth: NDArray, number: int, features: NDArray, tile: int, share: float, groups: NDArray,
    salt: int, open_: Pointer,
) -> None:  # fmt: skip
    """Mark the tile's features that the node may use: a random share, never none, within the interaction groups."""
    count, own = min(TILE, len(features) - tile * TILE), at(features, tile * TILE)
    certain, chance = salt % len(features), (share * len(features) - 1) / max(len(features) - 1, 1)
    for lane in range(TILE):
        open_[lane] = 0
    for group in range(max(len(groups), 1)):
        fits, above = True, number
        while above and len(groups):
            above = growth[above].parent
            fits &= groups[group, nodes[above].feature]
        for lane in range(count if fits else 0):
            drawn = share >= 1 or own[lane] == certain or scramble(salt + own[lane]) < chance * 2.0**32
            open_[lane] |= drawn and (len(groups) == 0 or groups[group, own[lane]])


@inlined
def _excess(value: Lanes, low: float, high: float) -> Lanes:
    return where(value < low, value - low, where(value > high, value - high, 0))


@inlined
def _scan(
    case: int, tile: Pointer, bins: int, total: int, least: int, rules: NDArray, low: float, high: float,
    signs: Lanes, salt: Lanes, blank_right: bool, pooled: Pointer, found: Pointer, cuts: Pointer,
) -> None:  # fmt: skip
    """Each lane's cut, and in `found` its gain and then its rank. The gain is over the two sides' common value.

    `case` is the way of the search, plus the count of ways if there are monotone features.
    """
    way, monotone = case & (_WAYS - 1), case >= _WAYS
    l2, curvature = np.float32(rules[L2]), np.int32(total & _LOW)
    mean = np.float32((total >> 32) / (curvature + 2 * rules[L2]))
    whole = np.float32(curvature + 2 * rules[L2])
    running = 0 - load(tile, 0, TILE) if blank_right else splat(0, TILE)
    best, best_key = splat(np.float32(0), TILE), splat(np.float32(0), TILE)
    best_cut, before = splat(np.int32(0), TILE), splat(np.int32(0), TILE)
    for cut in range(bins - 1):
        running += load(tile, cut * TILE, TILE)
        held = convert(running, np.int32)
        left, right = convert(held, np.float32) + l2, convert(curvature - held, np.float32) + l2
        surplus = convert(convert(running >> 32, np.int32), np.float32) - mean * left
        gain = surplus * surplus / (left * right)
        allowed = (held >= least) & (held <= curvature - least)
        if monotone:
            left_value, right_value = 0 - mean - surplus / left, surplus / right - mean
            left_excess, right_excess = _excess(left_value, low, high), _excess(right_value, low, high)
            gain -= (left * left_excess * left_excess + right * right_excess * right_excess) / (left + right)
            allowed = allowed & (signs * surplus >= 0)
        key = gain
        if way == RANDOM:
            salt = salt * 747796405 + 12345
            key, allowed, before = convert((salt >> 8) & 0xFFFFFF, np.float32), allowed & (held > before), held
        elif way == POOL:
            store(pooled, cut * TILE, load(pooled, cut * TILE, TILE) + where(allowed, gain * whole, 0))
        elif way == FOLLOW:
            key = load(pooled, cut * TILE, TILE)
        key = where(allowed, key, 0)
        better = key > best_key
        best, best_key, best_cut = where(better, gain, best), where(better, key, best_key), where(better, cut, best_cut)
    store(found, 0, best * whole)
    store(found, TILE, best_key if way == FOLLOW else best)
    store(cuts, 0, best_cut)


@inlined
def _describe(tile: Pointer, bins: int, lane: int, cut: int, blank_right: bool, candidate: Record) -> None:
    """Fill in the winner. Its cut moves to the middle of any empty bins, and unmet blanks go the heavier way."""
    left, gap = 0, 0
    for code in range(blank_right, cut + 1):
        left += tile[code * TILE + lane]
    while cut and cut + gap + 2 < bins and tile[(cut + gap + 1) * TILE + lane] == 0:
        gap += 1
    heavier_right = cut > 0 and tile[lane] == 0 and 2 * (left & _LOW) < candidate.total & _LOW
    candidate.left, candidate.cut, candidate.blank_right = left, cut + gap // 2, blank_right or heavier_right


@inlined
def _is_own(crew: Crew, starts: NDArray, count: int, job: int, tile: int, fleeting: int, by_tile: bool) -> bool:
    """Each share takes an equal part of the fleeting tiles, and of the others' entries."""
    if tile < fleeting:
        begin, end = own_range(crew, fleeting)
        return begin <= tile < end
    size, middle = starts[-1] - starts[fleeting], (starts[tile] + starts[tile + 1]) // 2 - starts[fleeting]
    begin, end = own_range(crew, size if by_tile else count * size)
    return begin <= middle + (0 if by_tile else job * size) < end


@kernel
def search(
    crew: Crew, work: Work, near: NodeRows, depth: int, fleeting: int, count: int, first: int, way: int, seed: int
) -> None:
    """Find the best split in each tile of the nodes of the first `count` jobs.

    The histograms are in `work.room`, but for the fleeting tiles, which are built here and not kept.
    """
    if is_whole(crew):
        for i in range(work.pooled.size if way == POOL else 0):
            at(work.pooled, 0)[i] = 0
        return share_out(crew, this_call())
    _, starts, features, monotone, groups, rules, nodes, growth, rows, jobs, room, pooled, candidates = work
    tiles, size = len(starts) - 1, room.shape[1]
    open_, cuts, gains = scratch(TILE, np.int32), scratch(TILE, np.int32), scratch(TWO_TILES, np.float32)
    nearest = scratch(WHOLE_TILE, np.int64)
    for task in range(count * tiles):
        job, tile = task // tiles, task % tiles
        # Pooled gains are floats, so one share adds up all of a tile's, in order.
        if not _is_own(crew, starts, count, job, tile, fleeting, way == POOL):
            continue
        afresh = is_fleeting(near.codes, tile, fleeting)
        bins, built = (starts[tile + 1] - starts[tile]) // TILE, at(room, jobs[job, 1] * size + starts[tile])
        own, sibling = jobs[job, 0], jobs[job, 2]
        swap = sibling >= 0 and _is_smaller(rows, sibling, own)  # gains are pooled in one order, whichever was built
        for turn in range(1 + (sibling >= 0)):
            side = turn ^ swap
            number = jobs[job, 2 * side]
            state, candidate = growth[number], candidates[number - first, tile]
            histogram, sums = at(room, state.slot * size + starts[tile]), splat(0, TILE)
            if rows[number] < 2 * rules[MIN_ROWS]:
                continue
            if afresh:
                near.build_tile(histogram := nearest, number, depth, tile)
            for code in range(bins):
                entries = load(histogram, code * TILE, TILE)
                if side and way != FOLLOW and not afresh:
                    entries -= load(built, code * TILE, TILE)
                    store(histogram, code * TILE, entries)
                sums += entries
            # Every feature's lane has the node's total, and the lanes past the last feature have 0.
            candidate.total = total = largest(where(sums == 0, _LEAST, sums))
            least = max(np.int64((rules[MIN_ROWS] - 0.5) * (total & _LOW) / rows[number]), 1)
            draw = scramble(seed + (first if way >= POOL else number))
            _open_lanes(nodes, growth, number, features, tile, rules[FEATURE_SHARE], groups, draw, open_)
            for lane in range(TILE):
                cuts[lane] = scramble(scramble(~seed + number) + tile * TILE + lane)
            salt, signs = load(cuts, 0, TILE), load(monotone, tile * TILE, TILE)
            for blank_right in range(1 + (count_true(load(histogram, 0, TILE) == 0) < TILE)):
                level = at(pooled, blank_right * size + starts[tile])
                specialised(_scan, way + _WAYS * (rules[MONOTONE] != 0), _WAYS, (
                    histogram, bins, total, least, rules, state.low, state.high, signs, salt, blank_right, level,
                    gains, cuts,
                ))  # fmt: skip
                winner = -1
                for lane in range(TILE * (way != POOL)):
                    if open_[lane] and gains[TILE + lane] > candidate.rank and (histogram[lane] or not blank_right):
                        winner, candidate.gain, candidate.rank = lane, gains[lane], gains[TILE + lane]
                if winner >= 0:
                    candidate.feature = tile * TILE + winner
                    _describe(histogram, bins, np.int64(winner), cuts[winner], blank_right, candidate)
    return None


@inlined
def _value(sums: int, l2: float, state: Record) -> float:
    return min(max(-(sums >> 32) / ((sums & _LOW) + l2), state.low), state.high)


@kernel
def commit(work: Work, first: int, last: int, size: int) -> int:
    """Split each of nodes `first` to `last` that gains by it, and return the tree's new size."""
    _, _, features, monotone, _, rules, nodes, growth, rows, _, _, _, candidates = work
    l2 = rules[L2]
    for number in range(first, last):
        best, rank = candidates[number - first, 0], 0.0
        for tile in range(candidates.shape[1]):
            candidate = candidates[number - first, tile]
            if candidate.rank > rank:
                best, rank = candidate, candidate.rank
            candidate.rank = 0.0
        if rank == 0 or size + 2 > len(nodes):
            continue
        state, gradient, curvature = growth[number], np.float64(best.total >> 32), (best.total & _LOW) + l2
        value, free_value = _value(best.total, l2, state), -gradient / curvature
        gain = best.gain + gradient * gradient / (curvature + l2) + gradient * free_value
        gain += curvature * (value - free_value) ** 2
        rounding = 6 * rows[number] * (1 + free_value * free_value) / curvature - 1e-10 * gradient * free_value
        if gain <= rounding:
            continue
        node, sign = nodes[number], monotone[best.feature]
        node.feature, node.left, node.cut, node.blank_right = features[best.feature], size, best.cut, best.blank_right
        node.gain = gain * rules[GAIN_UNIT]
        middle = (_value(best.left, l2, state) + _value(best.total - best.left, l2, state)) / 2
        lighter = 2 * (best.left & _LOW) > best.total & _LOW
        for side in range(2):
            _make_leaf(nodes, size + side, (size + 1) // 2 if side else node.leaf)
            child, rises = growth[size + side], sign if side else -sign
            child.parent, rows[size + side] = number, rows[number] - (side == lighter)
            child.low, child.high = middle if rises > 0 else state.low, middle if rises < 0 else state.high
        size += 2
    return size
