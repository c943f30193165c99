"""All of a model's trees in flat arrays, and their sum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.pointers import Pointer, Record, at, scratch
from shrinkboost.machine.team import ALONE, Crew, is_whole, own_range, share_out, this_call
from shrinkboost.model.tree import BLOCK, NO_CUT, NODE, Tree, find_leaves, step_down

TREE = np.dtype(
    [(name, "i4") for name in ("round", "leaves", "depth", "first_output", "outputs")]
    + [("step", "f8"), ("weight", "f8")],
    align=True,
)
_PLACE = np.dtype([("node", "i8"), ("leaf", "i8"), ("value", "i8"), ("factor", "f8")])
_FEW_ROWS, _ABREAST = 5, 32


class Term(NamedTuple):
    """A tree as a round holds it. `weight` is its fold's share in the average of folds."""

    tree: Tree
    step: float
    weight: float = 1.0


class Round(NamedTuple):
    rate: float
    terms: Sequence[Term]


@inlined
def _add_leaves(
    tree: Record, place: Record, values: NDArray, leaves: Pointer, count: int, scores: Pointer, stride: int
) -> None:
    for k in range(tree.outputs):
        value, factor = at(values, place.value + k * tree.leaves), place.factor
        score = at(scores, (tree.first_output + k) * stride)
        for i in range(count):
            score[i] += factor * value[leaves[i]]


@inlined
def _add_to_row(
    trees: NDArray, places: NDArray, nodes: NDArray, values: NDArray, codes: Pointer, stride: int, scores: Pointer,
    rows: int,
) -> None:  # fmt: skip
    """Each step down a tree waits on the last, so a lone row goes down several trees abreast."""
    reached = scratch(_ABREAST, np.uint16)
    for first in range(0, len(trees), _ABREAST):
        own_trees, own_places, depth = trees[first : first + _ABREAST], places[first : first + _ABREAST], 0
        for i in range(len(own_trees)):
            reached[i], depth = 0, max(depth, own_trees[i].depth)
        for _ in range(depth):
            for i in range(len(own_trees)):
                reached[i] = step_down(nodes, own_places[i].node, reached[i], codes, stride)
        for i in range(len(own_trees)):
            reached[i] = nodes[np.uint64(own_places[i].node + reached[i])].leaf
        for i in range(len(own_trees)):
            _add_leaves(own_trees[i], own_places[i], values, at(reached, i), np.int64(1), scores, rows)


@kernel
def _add_trees(
    crew: Crew, trees: NDArray, places: NDArray, nodes: NDArray, values: NDArray,
    codes: NDArray, rows: int, scores: NDArray, first_row: int,
) -> None:  # fmt: skip
    if is_whole(crew):
        return share_out(crew, this_call())
    leaves, stride = scratch(BLOCK, np.uint16), codes.shape[1]
    start, stop = own_range(crew, rows)
    while start < stop:
        count, own = min(BLOCK, stop - start), at(scores, first_row + start)
        if count < _FEW_ROWS:
            count = 1
            _add_to_row(trees, places, nodes, values, at(codes, start), stride, own, scores.shape[1])
        else:
            for number in range(len(trees)):
                tree, place = trees[number], places[number]
                find_leaves(nodes, place.node, np.int64(tree.depth), at(codes, start), stride, count, leaves)
                _add_leaves(tree, place, values, leaves, count, own, scores.shape[1])
        start += count
    return None


def _joined(arrays: list[NDArray], dtype: np.dtype | type) -> NDArray:
    """Through bytes, since NumPy is slow to concatenate records."""
    return np.frombuffer(bytearray().join(array.tobytes() for array in arrays), dtype)


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees are in order of round. A tree adds rate * step * weight * its leaf's value to the score."""

    rates: NDArray[np.float64]
    trees: NDArray
    nodes: NDArray
    values: NDArray[np.float64]
    cover: NDArray[np.float64]

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> Forest:
        terms = [(number, *term) for number, round_ in enumerate(rounds) for term in round_.terms]
        table = [
            (n, len(t.cover), t.depth, t.first_output, len(t.values), step, weight) for n, t, step, weight in terms
        ]
        return cls(
            np.array([round_.rate for round_ in rounds], np.float64),
            np.array(table, TREE),
            _joined([term[1].nodes for term in terms], NODE),
            _joined([term[1].values for term in terms], np.float64),
            _joined([term[1].cover for term in terms], np.float64),
        )

    @cached_property
    def places(self) -> NDArray:
        """Where each tree's nodes, cover and values begin, and what its values are multiplied by."""
        leaves, places = self.trees["leaves"].astype(np.int64), np.empty(len(self.trees), _PLACE)
        for name, sizes in (("node", 2 * leaves - 1), ("leaf", leaves), ("value", leaves * self.trees["outputs"])):
            places[name] = sizes.cumsum() - sizes
        places["factor"] = self.rates[self.trees["round"]] * self.trees["step"] * self.trees["weight"]
        return places

    @cached_property
    def round_starts(self) -> NDArray:
        return self.trees["round"].searchsorted(np.arange(len(self.rates) + 1))

    def tree(self, number: int) -> Tree:
        _, leaves, depth, first_output, outputs, _, _ = self.trees[number].item()
        node, leaf, value, _ = self.places[number].item()
        values = self.values[value : value + outputs * leaves].reshape(outputs, leaves)
        return Tree(
            self.nodes[node : node + 2 * leaves - 1], depth, values, self.cover[leaf : leaf + leaves], first_output
        )

    def rounds(self) -> Iterator[Round]:
        steps, weights = self.trees["step"].tolist(), self.trees["weight"].tolist()
        for rate, first, last in zip(self.rates.tolist(), self.round_starts, self.round_starts[1:], strict=False):
            yield Round(rate, [Term(self.tree(i), steps[i], weights[i]) for i in range(first, last)])

    @property
    def splits(self) -> NDArray[np.bool_]:
        return self.nodes["cut"] != NO_CUT

    def renumbered(self, places: NDArray, firsts: NDArray | int = 0) -> Forest:
        """The same trees with feature i moved to `places[i]`, or to `places[first + i]` given a first for each tree."""
        nodes, splits = self.nodes.view(np.uint8).copy().view(NODE), self.splits
        shifts = np.broadcast_to(firsts, len(self.trees)).repeat(2 * self.trees["leaves"] - 1)
        nodes["feature"][splits] = places[(nodes["feature"] + shifts)[splits]]
        return replace(self, nodes=nodes)

    def add_by_round(self, scores: NDArray, codes: NDArray, rows: int) -> Iterator[int]:
        """Add one round at a time to `scores`, and yield the count of rounds so far."""
        starts = self.round_starts.tolist()
        for number in range(len(self.rates)):
            self.add_to(scores, codes, rows, ALONE, trees=slice(starts[number], starts[number + 1]))
            yield number + 1

    def add_to(
        self, scores: NDArray, codes: NDArray, rows: int, crew: Crew, first_row: int = 0, trees: slice = slice(None)
    ) -> None:
        """Add the trees to `scores`, (outputs, all rows), for `rows` rows from `first_row` on."""
        _add_trees(crew, self.trees[trees], self.places[trees], self.nodes, self.values, codes, rows, scores, first_row)
