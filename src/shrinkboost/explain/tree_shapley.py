"""Exact Shapley values of a forest, for a block of rows at a time, one row to a lane.

The players are columns. A split is followed when its columns are known, and otherwise averaged over by
training weight. Let each column be known with chance t, on its own: a column's Shapley value is then the
integral over t, from 0 to 1, of what knowing it adds to the expected score. A leaf's chance is a product
with one factor for each column on its path,

    t * agrees + (1 - t) * share,

where `agrees` is 1 if the row follows all of that column's splits, and `share` is the weight that does.
The integrand is so a polynomial, which Gauss-Legendre points integrate exactly.

A split on a pair of columns has no such factor. For the columns that take part in pairs, the product is
expanded instead into a term for each set of them, which counts when the whole set is known.
"""

from functools import cache, cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import DataError
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.lanes import Lanes, convert, load, splat, store, where
from shrinkboost.machine.pointers import Pointer, Record, at, scratch
from shrinkboost.machine.team import Crew, is_whole, own_range, share_out, this_call
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.tree import MAX_DEPTH, NO_CUT

LANES = 32
MAX_PAIRED = 12
_LEVELS = MAX_DEPTH + 1
_POINTS = (MAX_DEPTH + MAX_PAIRED + 1) // 2
_BY_LEVEL, _BY_POINT, _BY_SIZE = _LEVELS * LANES, _LEVELS * _POINTS, (MAX_PAIRED + 1) * LANES
_CHANCES = _BY_POINT * LANES
_AT_POINTS = _POINTS * LANES

# The step into one level of the path. `live` has a bit for each level that is the last to split on its column,
# `terms` is the level that holds the expansion, and `sets` counts its terms. `right` is a child still to visit.
_STEP = np.dtype([(name, "i8") for name in ("node", "right", "column", "live", "terms", "sets")] + [("share", "f8")])


class Players(NamedTuple):
    """By feature: its column, and a bit for each of its columns if they take part in pairs. `paired` lists those."""

    columns: NDArray
    bits: NDArray
    paired: NDArray


class _Path(NamedTuple):
    """By level. `chances` are those of getting there, at each point; `gains` weigh them into a Shapley value."""

    steps: NDArray
    agrees: Pointer
    chances: Pointer
    gains: Pointer


class _Expansion(NamedTuple):
    """`terms` is (levels, sets, lanes). A path only adds to `sets`, and `places` finds a set among them."""

    terms: NDArray
    sets: Pointer
    places: Pointer


@kernel
def _find_shares(trees: NDArray, places: NDArray, nodes: NDArray, cover: NDArray, shares: NDArray) -> None:
    """Each node's share of its parent's weight. A root is left with its tree's whole weight."""
    for number in range(len(trees)):
        first = places[number].node
        own = at(shares, first)
        for place in range(2 * trees[number].leaves - 2, -1, -1):
            node = nodes[first + place]
            if node.cut == NO_CUT:
                own[place] = cover[places[number].leaf + node.leaf]
            else:
                own[place] = total = own[node.left] + own[node.left + 1]
                for child in range(node.left, node.left + 2):
                    own[child] = own[child] / total if total > 0 else 0.5


@inlined
def _step_by_column(path: _Path, level: int, column: int, share: float, follows: Lanes, rule: Pointer, n: int) -> None:
    """`rule` holds `n` points, and _POINTS further on their weights."""
    step, earlier = path.steps[level], level - 1
    while earlier and path.steps[earlier].column != column:
        earlier -= 1
    before, agreed = path.steps[earlier].share, load(path.agrees, earlier * LANES, LANES)
    step.column, step.share, step.live = column, before * share, step.live & ~(1 << earlier) | 1 << level
    agrees = agreed & follows
    store(path.agrees, level * LANES, agrees)
    for point in range(n):
        t, place = rule[point], level * _POINTS + point
        unknown, inverse = (1 - t) * step.share, 1 / (t + (1 - t) * before)
        ratio = where(agreed > 0, splat(unknown * inverse, LANES), share)
        ratio = where(agrees > 0, (t + unknown) * inverse, ratio)
        store(path.chances, place * LANES, load(path.chances, (place - _POINTS) * LANES, LANES) * ratio)
        path.gains[place] = rule[_POINTS + point] * (1 - step.share) / (t + unknown)


@inlined
def _step_by_set(
    path: _Path, expansion: _Expansion, level: int, bits: int, share: float, follows: Lanes, n: int
) -> None:
    """Multiply the expansion by share + (follows - share) * [the set `bits` is known]."""
    step, (terms, sets, places) = path.steps[level], expansion
    old, new, count = at(terms, step.terms * terms.shape[1]), at(terms, level * terms.shape[1]), step.sets
    step.column, step.terms = -1, level
    for i in range(level * _POINTS, level * _POINTS + n):
        store(path.chances, i * LANES, load(path.chances, (i - _POINTS) * LANES, LANES))
    for i in range(count):
        store(new, i * LANES, load(old, i * LANES, LANES) * share)
    for i in range(count):
        joined, term = sets[i] | bits, load(old, i * LANES, LANES) * (convert(follows, np.float64) - share)
        if places[joined] < step.sets and sets[places[joined]] == joined:
            term += load(new, places[joined] * LANES, LANES)
        else:
            places[joined], sets[step.sets] = step.sets, joined
            step.sets += 1
        store(new, places[joined] * LANES, term)


@inlined
def _add(buffer: Pointer, line: int, lanes: Lanes) -> None:
    store(buffer, line * LANES, load(buffer, line * LANES, LANES) + lanes)


@inlined
def _size(bits: int) -> int:
    size = 0
    while bits:
        size, bits = size + 1, bits & (bits - 1)
    return size


@inlined
def _settle_sets(
    terms: Pointer, sets: Pointer, count: int, paired: int, chances: Pointer, rule: Pointer, n: int, parts: Pointer
) -> None:
    """Write each paired column's part of a leaf, and multiply `chances` by the expansion."""
    by_size, gains = scratch(_BY_SIZE, np.float64), scratch(_BY_SIZE, np.float64)
    for i in range((paired + 1) * LANES):
        by_size[i] = gains[i] = parts[i] = 0.0
    for i in range(count):
        _add(by_size, _size(sets[i]), load(terms, i * LANES, LANES))
    for point in range(n):
        chance, total, power = load(chances, point * LANES, LANES), load(by_size, 0, LANES), 1.0
        for size in range(1, paired + 1):
            _add(gains, size, chance * (power * rule[_POINTS + point]))
            power *= rule[point]
            total += load(by_size, size * LANES, LANES) * power
        store(chances, point * LANES, chance * total)
    for i in range(1, count):
        bits = sets[i]
        part = load(terms, i * LANES, LANES) * load(gains, _size(bits) * LANES, LANES)
        while bits:
            _add(parts, _size((bits & -bits) - 1), part)
            bits &= bits - 1


@inlined
def _credit(out: Pointer, part: Lanes, value: Pointer, tree: Record, factor: float) -> None:
    for k in range(tree.outputs):
        _add(out, tree.first_output + k, part * (factor * value[k * tree.leaves]))


@inlined
def _settle_leaf(
    path: _Path, expansion: _Expansion, level: int, paired: NDArray, rule: Pointer, n: int,
    value: Pointer, tree: Record, factor: float, out: Pointer, stride: int,
) -> None:  # fmt: skip
    """Add a leaf's contributions to `out`, which is (columns, outputs, lanes)."""
    step, chances = path.steps[level], at(path.chances, level * _AT_POINTS)
    if step.sets > 1:
        parts, terms = scratch(_BY_SIZE, np.float64), at(expansion.terms, step.terms * expansion.terms.shape[1])
        _settle_sets(terms, expansion.sets, step.sets, len(paired), chances, rule, n, parts)
        for i in range(len(paired)):
            _credit(at(out, paired[i] * stride), load(parts, i * LANES, LANES), value, tree, factor)
    if_not = splat(0.0, LANES)  # the same for every column whose splits the row leaves
    for point in range(n):
        if_not -= load(chances, point * LANES, LANES) * rule[2 * _POINTS + point]
    for own in range(1, level + 1):
        if step.live >> own & 1:
            part = splat(0.0, LANES)
            for point in range(n):
                part += load(chances, point * LANES, LANES) * path.gains[own * _POINTS + point]
            part = where(load(path.agrees, own * LANES, LANES) > 0, part, if_not)
            _credit(at(out, path.steps[own].column * stride), part, value, tree, factor)


@kernel
def _add_contributions(
    crew: Crew, trees: NDArray, places: NDArray, nodes: NDArray, values: NDArray, shares: NDArray, players: Players,
    rules: NDArray, codes: NDArray, steps: NDArray, terms: NDArray, sets: NDArray, out: NDArray,
) -> None:  # fmt: skip
    """`out` is (blocks, columns, outputs, lanes). `steps`, `terms` and `sets` have room for each share of the work."""
    if is_whole(crew):
        return share_out(crew, this_call())
    path = _Path(
        steps[crew[1]], scratch(_BY_LEVEL, np.uint8), scratch(_CHANCES, np.float64), scratch(_BY_POINT, np.float64)
    )
    expansion = _Expansion(terms[crew[1]], at(sets[crew[1], 0], 0), at(sets[crew[1], 1], 0))
    path.steps[0].share, path.steps[0].sets, stride = 1.0, 1, out.shape[2] * LANES
    for i in range(_AT_POINTS):
        path.chances[i] = path.agrees[i % LANES] = at(expansion.terms, 0)[i % LANES] = 1
    start, stop = own_range(crew, len(out))
    for block in range(start, stop):
        for number in range(len(trees)):
            tree, place, level, child = trees[number], places[number], 0, nodes[places[number].node].left
            most = 2 * tree.depth if len(players.paired) else tree.depth
            n = (min(most, out.shape[1], 2 * _POINTS) + 1) // 2
            rule = at(rules, n * 3 * _POINTS)
            while child:
                above, step = path.steps[level], path.steps[level + 1]
                split, level, share = nodes[place.node + above.node], level + 1, shares[place.node + child]
                above.right = child + 1 if child == split.left else 0
                step.node, step.live, step.terms, step.sets = child, above.live, above.terms, above.sets
                line = load(codes, split.feature * codes.shape[1] + block * LANES, LANES)
                follows = convert(line - split.blank_right > split.cut - split.blank_right, np.uint8) ^ (child & 1)
                if players.bits[split.feature]:
                    _step_by_set(path, expansion, level, players.bits[split.feature], share, follows, n)
                else:
                    _step_by_column(path, level, players.columns[split.feature], share, follows, rule, n)
                node = nodes[place.node + child]
                if node.cut != NO_CUT:
                    child = node.left
                    continue
                value, own = at(values, place.value + node.leaf), at(out, block * out.shape[1] * stride)
                _settle_leaf(path, expansion, level, players.paired, rule, n, value, tree, place.factor, own, stride)
                child = 0
                while level and not child:
                    level -= 1
                    child = path.steps[level].right
    return None


@cache
def _rules() -> NDArray:
    """For each count of points on (0, 1): the points, their weights, and the weights over 1 - t."""
    rules = np.zeros((_POINTS + 1, 3, _POINTS))
    for count in range(1, _POINTS + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[count, :, :count] = (points + 1) / 2, weights / 2, weights / (1 - points)
    return rules


class ForestGame:
    """`columns` lists the columns that any tree uses: the others contribute nothing."""

    def __init__(self, model: BoostedModel) -> None:
        self._forest = forest = model.forest
        self._outputs, sources = len(model.start), [feature.columns for feature in model.features]
        self.columns = np.array(sorted({column for source in sources for column in source}), np.int64)
        paired = sorted({column for source in sources if len(source) > 1 for column in source})
        if len(paired) > MAX_PAIRED:
            raise DataError(f"Contributions allow {MAX_PAIRED} columns in pairs, and this model has {len(paired)}.")
        bits = [sum(1 << paired.index(column) for column in source if column in paired) for source in sources]
        places = self.columns.searchsorted
        self._players = Players(places([source[0] for source in sources]), np.array(bits, np.int64), places(paired))
        self._shares = np.empty(len(forest.nodes))
        _find_shares(forest.trees, forest.places, forest.nodes, forest.cover, self._shares)

    @cached_property
    def expected(self) -> NDArray:
        """The trees' sum when no column is known, for each output."""
        forest, trees = self._forest, self._forest.trees
        owners = np.arange(len(trees)).repeat(trees["leaves"].astype(np.int64) * trees["outputs"])
        line, leaf = np.divmod(np.arange(len(owners)) - forest.places["value"][owners], trees["leaves"][owners])
        weights = forest.places["factor"] / self._shares[forest.places["node"]]
        terms = forest.values * forest.cover[forest.places["leaf"][owners] + leaf] * weights[owners]
        return np.bincount(trees["first_output"][owners] + line, terms, self._outputs)

    def contributions(self, codes: NDArray, rows: int, crew: Crew) -> NDArray:
        """(rows, the listed columns, outputs)."""
        forest, shares, sets = self._forest, crew[2], 1 << len(self._players.paired)
        out = np.zeros((-(-rows // LANES), len(self.columns), self._outputs, LANES))
        room = (
            np.zeros((shares, 2 * _LEVELS), _STEP),  # twice the need keeps threads off each other's cache lines
            np.empty((shares, int(forest.trees["depth"].max(initial=0)) + 1, sets * LANES)),
            np.zeros((shares, 2, sets), np.int64),
        )
        parts = forest.trees, forest.places, forest.nodes, forest.values, self._shares
        _add_contributions(crew, *parts, self._players, _rules(), codes, *room, out)
        return np.moveaxis(out, 3, 1).reshape(len(out) * LANES, len(self.columns), self._outputs)[:rows]


_GAMES: WeakKeyDictionary[BoostedModel, ForestGame] = WeakKeyDictionary()


def game_of(model: BoostedModel) -> ForestGame:
    """Kept for as long as the model is, since setting it up costs as much as explaining a row."""
    if model not in _GAMES:
        _GAMES[model] = ForestGame(model)
    return _GAMES[model]
