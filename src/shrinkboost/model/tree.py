"""One tree, and the walk from codes to its leaves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.binning import OVERHANG
from shrinkboost.machine.jit import inlined
from shrinkboost.machine.lanes import convert, load, splat, store, where
from shrinkboost.machine.pointers import Pointer, at, scratch

# Nodes are numbered a level at a time, so the k-th split has children 2k + 1 and 2k + 2.
# A row goes right if its code is above `cut`, or is blank and `blank_right` is set.
# A leaf is its own left child, and its cut sends nothing right. `leaf` numbers a node's leftmost leaf:
# a left child keeps its parent's number, and the k-th split's right child takes k + 1.
NODE = np.dtype(
    [("feature", "u4"), ("left", "u2"), ("leaf", "u2"), ("cut", "u1"), ("blank_right", "u1"), ("gain", "f4")],
    align=True,
)
NO_CUT = 255
MAX_DEPTH, MAX_LEAVES = 32, 1 << 15
BLOCK = OVERHANG  # rows that `find_leaves` takes at once
_BYTE = 256
_WIDEST = 64  # bytes in a register, at most


class Tree(NamedTuple):
    """`values` is (outputs, leaves), before any step or rate; `cover` is each leaf's share of the training weight."""

    nodes: NDArray
    depth: int
    values: NDArray
    cover: NDArray
    first_output: int = 0


@inlined
def goes_right(code: int, cut: int, blank_right: int) -> np.bool_:
    """Taking 1 from a blank's code wraps it round to the top."""
    return np.uint8(code - blank_right) > np.uint8(cut - blank_right)


@inlined
def step_down(nodes: NDArray, first: int, number: int, codes: Pointer, stride: int) -> int:
    """The child of node `number` that the row at `codes` goes to, in the tree whose nodes begin at `first`."""
    node = nodes[np.uint64(first + number)]
    return node.left + goes_right(codes[node.feature * stride], node.cut, node.blank_right)


@inlined
def find_leaves(
    nodes: NDArray, first: int, depth: int, codes: Pointer, stride: int, count: int, leaves: Pointer
) -> None:
    """Write the leaf of each of `count` rows, at most BLOCK, in the tree whose nodes begin at `first`.

    While a level has few nodes, each split is tried on all rows at once, as byte compares. Then each row walks on.
    """
    reached, node_of = scratch(BLOCK, np.uint8), scratch(_BYTE, np.uint16)  # by the number of the leftmost leaf
    for part in range(0, BLOCK, _WIDEST):
        store(reached, part, splat(np.uint8(0), _WIDEST))
    start, stop, node_of[0] = 0, 1, 0
    while depth and 2 * (stop - start) <= count and 3 * stop - 2 * start < 2 * _BYTE:
        level, start, depth = range(start, stop), stop, depth - 1
        for number in level:
            node = nodes[np.uint64(first + number)]
            if node.cut != NO_CUT:
                line, shift = at(codes, node.feature * stride), 128 - node.blank_right  # signed compares are cheaper
                for part in range(0, BLOCK, _WIDEST):
                    above = convert(load(line, part, _WIDEST), np.int8) + shift > node.cut + shift
                    own = load(reached, part, _WIDEST)
                    store(reached, part, where((own == node.leaf) & above, (stop + 1) >> 1, own))
                node_of[node.leaf], node_of[(stop + 1) >> 1], stop = stop, stop + 1, stop + 2
    for part in range(0, BLOCK, _WIDEST):
        store(leaves, part, convert(load(reached, part, _WIDEST), np.uint16))
    if depth:
        for i in range(count):
            leaves[i] = node_of[leaves[i]]
        for _ in range(depth):
            for i in range(count):
                leaves[i] = step_down(nodes, first, leaves[i], at(codes, i), stride)
        for i in range(count):
            leaves[i] = nodes[np.uint64(first + leaves[i])].leaf
