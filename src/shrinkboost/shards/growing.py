"""Kernels that follow rows down a growing tree: rounding, partitioning and histograms.

Each share owns a range of rows. `members[depth % 2]` lists them node by node, and
`spans[share, node]` says where a node's begin and end.
"""

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.functions import scramble
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.lanes import load, splat, store
from shrinkboost.machine.pointers import Pointer, at, prefetch, scratch
from shrinkboost.machine.team import Crew, is_whole, own_range, share_out, this_call
from shrinkboost.model.tree import BLOCK, NO_CUT, goes_right
from shrinkboost.shards.layout import TILE

AHEAD = 48  # how many rows early a row's codes are fetched; `members` has that many to spare
_RUN = 4096  # rows added to one tile before the next, so that they are still in cache for it


@kernel
def transpose(crew: Crew, by_feature: NDArray, features: NDArray, by_row: NDArray) -> None:
    if is_whole(crew):
        return share_out(crew, this_call())
    start, stop = own_range(crew, len(by_row))
    while start < stop:
        count = min(BLOCK, stop - start)
        for lane in range(len(features)):
            source, target = at(by_feature, features[lane] * by_feature.shape[1] + start), at(by_row, lane)
            for i in range(count):
                target[(start + i) * by_row.shape[1]] = source[i]
        start += count
    return None


@inlined
def _share_of(bits: int) -> np.float32:
    return np.float32(np.int32(bits & 0xFFFF)) * np.float32(2.0**-16)


@kernel
def plant(
    crew: Crew, derivatives: NDArray, mix: NDArray, gradient_scale: float, curvature_scale: float, faint: float,
    subsample: float, seed: int, first_row: int, packed: NDArray, members: NDArray, spans: NDArray, rows: NDArray,
) -> None:  # fmt: skip
    """Round each row's terms up or down at random, so that their sums are right on average. See `Direction`."""
    if is_whole(crew):
        share_out(crew, this_call())
        return _count(spans, 0, rows)
    gradients, curvatures, listed = scratch(BLOCK, np.float32), scratch(BLOCK, np.float32), at(members, 0)
    chosen, least, share = scratch(BLOCK, np.int32), np.float32(faint), np.float32(subsample)
    start, stop = own_range(crew, len(packed))
    spans[crew[1], 0, 0] = end = start
    while start < stop:
        count, out, key = min(BLOCK, stop - start), at(packed, start), first_row + start
        for i in range(count):
            gradients[i] = curvatures[i] = 0
        for k in range(len(mix)):
            if mix[k]:
                gradient = at(derivatives, k * len(packed) + start)
                curvature = at(gradient, len(mix) * len(packed))
                first, second = np.float32(mix[k] * gradient_scale), np.float32(mix[k] * mix[k] * curvature_scale)
                for i in range(count):
                    gradients[i] += gradient[i] * first
                    curvatures[i] += curvature[i] * second
        left_out = 0
        for i in range(count):
            noise, draw = scramble((key + i) ^ seed), scramble((key + i) ^ ~seed)
            size = min(max(abs(gradients[i]), curvatures[i], np.float32(2.0**-16) * least), least)
            chosen[i] = _share_of(draw) * least < size * share
            left_out += 1 - chosen[i]
            high = np.int32(np.floor(gradients[i] * (least / size) + _share_of(noise)))
            out[i] = (np.int64(high) << 32) + np.int32(curvatures[i] * (least / size) + _share_of(noise >> 16))
        if left_out:
            for i in range(count):
                listed[end] = start + i
                end += chosen[i]
        else:
            for i in range(count):
                listed[end + i] = start + i
            end += count
        start += count
    spans[crew[1], 0, 1] = end
    return None


@inlined
def _count(spans: NDArray, node: int, rows: NDArray) -> None:
    rows[node] = 0
    for share in range(len(spans)):
        rows[node] += spans[share, node, 1] - spans[share, node, 0]


@inlined
def _partition(
    codes: Pointer, cut: int, blank_right: int, source: Pointer, target: Pointer, start: int, stop: int
) -> int:
    """Without branches: write each row at both ends, and move one of them on."""
    right, rights = at(target, stop - 1), 0
    for i in range(start, stop):
        row = source[i]
        target[i + rights] = right[rights] = row
        rights -= goes_right(codes[row], cut, blank_right)
    return stop + rights


@kernel
def split(
    crew: Crew, nodes: NDArray, first: int, last: int, depth: int, codes: NDArray, members: NDArray, spans: NDArray,
    rows: NDArray,
) -> None:  # fmt: skip
    if is_whole(crew):
        share_out(crew, this_call())
        for number in range(first, last):
            for side in range(2 * (nodes[number].cut != NO_CUT)):
                _count(spans, nodes[number].left + side, rows)
        return
    source, target = at(members, depth % 2 * members.shape[1]), at(members, (1 - depth % 2) * members.shape[1])
    own = at(spans, crew[1] * spans.shape[1] * 2)
    for number in range(first, last):
        node = nodes[number]
        if node.cut != NO_CUT:
            start, stop, children = spans[crew[1], number, 0], spans[crew[1], number, 1], at(own, 2 * node.left)
            line = at(codes, node.feature * codes.shape[1])
            middle = _partition(line, node.cut, node.blank_right, source, target, start, stop)
            children[0], children[1], children[2], children[3] = start, middle, middle, stop


@inlined
def _add_four(tile: Pointer, codes: Pointer, lane: int, value: int) -> None:
    a, b, c, d = codes[lane], codes[lane + 1], codes[lane + 2], codes[lane + 3]
    tile[a * TILE + lane] += value
    tile[b * TILE + lane + 1] += value
    tile[c * TILE + lane + 2] += value
    tile[d * TILE + lane + 3] += value


@inlined
def _add_rows(
    tile: Pointer, lanes: int, codes: Pointer, width: int, packed: Pointer, rows: Pointer, count: int
) -> None:
    for i in range(count):
        prefetch(codes, rows[i + AHEAD] * width + lanes - 1)
        prefetch(codes, rows[i + AHEAD] * width)
        prefetch(packed, rows[i + AHEAD])
        value, own = packed[rows[i]], at(codes, rows[i] * width)
        if lanes >= 4:
            _add_four(tile, own, 0, value)
        if lanes >= 8:
            _add_four(tile, own, 4, value)
        if lanes >= 12:
            _add_four(tile, own, 8, value)
        if lanes == 16:
            _add_four(tile, own, 12, value)
        if lanes & 1:
            tile[own[lanes - 1] * TILE + lanes - 1] += value
        if lanes & 2:
            tile[own[lanes & 12] * TILE + (lanes & 12)] += value
            tile[own[(lanes & 12) + 1] * TILE + (lanes & 12) + 1] += value


@kernel
def accumulate(
    crew: Crew, jobs: NDArray, depth: int, by_row: NDArray, features: int, starts: NDArray, packed: NDArray,
    members: NDArray, spans: NDArray, room: NDArray, spares: NDArray, owed: NDArray,
) -> None:  # fmt: skip
    """Lay the jobs' rows end to end, and give each share an equal stretch.

    A share that comes in partway through a job adds to its spare histogram, and notes in `owed` the
    slot that the spare is added to at the end.
    """
    width, size, listed = by_row.shape[1], room.shape[1], at(members, depth % 2 * members.shape[1])
    if is_whole(crew):
        share_out(crew, this_call())
        for share in range(1, crew[2]):
            spare, histogram = at(spares, share * size), at(room, owed[share] * size)
            for i in range(size // TILE if owed[share] >= 0 else 0):
                store(histogram, i * TILE, load(histogram, i * TILE, TILE) + load(spare, i * TILE, TILE))
        return None
    clearing = 1 + size // (4 * width)  # what it costs, in rows
    length = len(jobs) * clearing
    for job in range(len(jobs)):
        for share in range(len(spans)):
            length += spans[share, jobs[job, 0], 1] - spans[share, jobs[job, 0], 0]
    begin, end = own_range(crew, length)
    reached, owed[crew[1]] = 0, -1
    for job in range(len(jobs)):
        histogram, cleared = at(room, jobs[job, 1] * size), False
        opens = begin <= reached < end
        reached += clearing
        for share in range(len(spans)):
            first, last = spans[share, jobs[job, 0], 0], spans[share, jobs[job, 0], 1]
            start, stop = first + max(begin - reached, 0), min(last, first + end - reached)
            reached += last - first
            if not cleared and (opens or start < stop):
                if not opens:
                    histogram, owed[crew[1]] = at(spares, crew[1] * size), jobs[job, 1]
                for i in range(size // TILE):
                    store(histogram, i * TILE, splat(0, TILE))
                cleared = True
            while start < stop:
                count = min(_RUN, stop - start)
                for tile in range(len(starts) - 1):
                    lanes, codes = min(TILE, features - tile * TILE), at(by_row, tile * TILE)
                    _add_rows(at(histogram, starts[tile]), lanes, codes, width, at(packed, 0), at(listed, start), count)
                start += count
    return None
