"""One tree, and the walk from codes to its leaves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.binning import OVERHANG
from shrinkboost.machine.jit import inlined
from shrinkboost.machine.lanes import convert, load, splat, store, where
from shrinkboost.machine.pointers import Pointer, at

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
def find_leaves(
    nodes: NDArray, first: int, size: int, depth: int, codes: Pointer, stride: int, count: int, leaves: Pointer
) -> None:
    """Write the leaf of each of `count` rows, at most BLOCK, in the tree whose `size` nodes begin at `first`."""
    if size < 512 and size * 5 < count * depth:
        # A small tree: try every split on all rows at once, as byte compares.
        reached = splat(np.uint8(0), BLOCK)
        for number in range(size):
            node = nodes[np.uint64(first + number)]
            if node.cut != NO_CUT:
                above = load(codes, node.feature * stride, BLOCK) - node.blank_right > node.cut - node.blank_right
                reached = where((reached == node.leaf) & above, (node.left + 1) >> 1, reached)
        store(leaves, 0, convert(reached, np.uint16))
        return
    if count < 4:
        # Too few rows to interleave. Kept in a register, one tree's walk overlaps with the next one's.
        for i in range(count):
            node = nodes[np.uint64(first)]
            for _ in range(depth):
                right = goes_right(at(codes, node.feature * stride)[i], node.cut, node.blank_right)
                node = nodes[np.uint64(first + node.left + right)]
            leaves[i] = node.leaf
        return
    for i in range(count):
        leaves[i] = 0
    for _ in range(depth):
        for i in range(count):
            node = nodes[np.uint64(first + leaves[i])]
            leaves[i] = node.left + goes_right(at(codes, node.feature * stride)[i], node.cut, node.blank_right)
    for i in range(count):
        leaves[i] = nodes[np.uint64(first + leaves[i])].leaf
