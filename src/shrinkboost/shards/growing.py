"""Kernels that follow rows down a growing tree: rounding their terms, and partitioning them.

Each share owns a range of rows. `members[depth % 2]` lists them node by node, and
`spans[share, node]` says where a node's begin and end.
"""

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.functions import scramble
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.pointers import Pointer, at, scratch
from shrinkboost.machine.team import Crew, is_whole, own_range, share_out, this_call
from shrinkboost.model.tree import BLOCK, NO_CUT, goes_right

AHEAD = 48  # how many rows early a row's codes are fetched; `members` has that many to spare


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
    chosen, high, low = scratch(BLOCK, np.int32), scratch(BLOCK, np.int32), scratch(BLOCK, np.int32)
    least, share = np.float32(faint), np.float32(subsample)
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
        for i in range(count):  # 32-bit numbers alone, so that a vector holds twice as many
            noise, draw = scramble((key + i) ^ seed), scramble((key + i) ^ ~seed)
            size = min(max(abs(gradients[i]), curvatures[i], np.float32(2.0**-16) * least), least)
            chosen[i] = _share_of(draw) * least < size * share
            high[i] = np.int32(np.floor(gradients[i] * (least / size) + _share_of(noise)))
            low[i] = np.int32(curvatures[i] * (least / size) + _share_of(noise >> 16))
        left_out = count
        for i in range(count):
            out[i] = (np.int64(high[i]) << 32) + low[i]
            left_out -= chosen[i]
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
