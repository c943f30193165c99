"""The booster: F = F0 + rate * sum(step * tree), one round at a time."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting import leaves
from shrinkboost.boosting.grower import Grower, most_nodes
from shrinkboost.boosting.shape import Constraints, Shape
from shrinkboost.boosting.step import Line, measure_along
from shrinkboost.losses import formulas, links
from shrinkboost.machine.exact import derive_seed
from shrinkboost.machine.team import Crew
from shrinkboost.model.forest import Round, Term
from shrinkboost.model.tree import Tree
from shrinkboost.shards.layout import SUM_BITS, Layout
from shrinkboost.shards.protocol import FIXED_POINT, LOSS, SIZES, SLOPE, Direction, Objective, Scored, Shard

_KINKED_TOLERANCE = 0.05  # a cubic is a poor guide to a loss made of straight pieces
_FAINT = 0.25  # of the average row's size


class Ground(Protocol):
    """Binned rows that any number of boosters can be started on."""

    objective: Objective
    layout: Layout
    constraints: Constraints
    crew: Crew

    def shard(self, trees: int, nodes: int) -> Shard:
        """The training rows at their starting scores, for rounds of `trees` trees of at most `nodes` nodes."""

    def held_out(self, trees: int) -> Scored | None: ...


class Booster:
    """One sequence of rounds. The losses, one before any round and one after each, are sums of the formula."""

    def __init__(self, ground: Ground, shape: Shape, largest_step: float, seed: int, first_round: int = 0) -> None:
        objective = ground.objective
        self._loss, self._units, self._rows = objective.loss, objective.units, objective.rows
        self._shape, self._largest_step, self._seed, self._first_round = shape, largest_step, seed, first_round
        outputs, nodes = self._loss.outputs, most_nodes(shape, self._rows)
        self._shared = shape.class_trees == "shared" and self._loss.link == links.SOFTMAX
        self._trees = 1 if self._shared else outputs
        self._shard, self.held_out = ground.shard(self._trees, nodes), ground.held_out(self._trees)
        self._grower = Grower(shape, ground.layout, ground.constraints, self._rows, ground.crew)
        self._signs = ground.constraints.monotone if ground.constraints.monotone.any() else None
        # L2 counts rows of average curvature; under log loss, whose curvature has no unit, of curvature 1.
        classifies = self._loss.link in (links.LOGIT, links.SOFTMAX)
        self._l2 = max(shape.l2_regularization, 1e-9) / (self._units.weight if classifies else self._units.curvature)
        self._values, self._one_output = np.zeros((outputs, (nodes + 1) // 2)), np.eye(outputs, dtype=np.float32)
        self.rounds: list[Round] = []
        self.training_losses: list[float] = []
        self.held_out_losses: list[float] = []
        self._move(0.0)

    def add_round(self, rate: float) -> None:
        """Fit trees to the gradient, find the best step along them, and take `rate` of that step."""
        trees, terms = zip(*[self._fit_tree(place) for place in range(self._trees)], strict=True)
        step = self._line(terms).safe_step(self._largest_step, rate)
        self._move(rate * step)
        self.rounds.append(Round(rate, [Term(tree, step) for tree in trees]))

    @property
    def _number(self) -> int:
        return self._first_round + len(self.rounds)

    def _move(self, distance: float) -> None:
        sums = (self._shard.measure(self._values, distance, True) @ FIXED_POINT).tolist()
        self._gradient_sizes, self._curvatures = sums[SIZES::2], sums[SIZES + 1 :: 2]
        self.training_losses.append(sums[LOSS] / self._units.loss)
        if self.held_out is not None:
            total = self.held_out.measure(self._values, distance, True)[LOSS] @ FIXED_POINT
            self.held_out_losses.append(float(total) / self._units.loss)

    def _direction(self, place: int) -> Direction:
        """A shared tree is grown on a random mix of the classes' gradients, and then gets a value for each."""
        seed = derive_seed(self._seed, self._number, place)
        mix, gradient, curvature = self._one_output[place], self._gradient_sizes[place], self._curvatures[place]
        if self._shared:
            mix = np.random.default_rng(seed).permutation(np.resize(np.array([1, -1], np.float32), len(mix)))
            gradient, curvature = sum(self._gradient_sizes), sum(self._curvatures)
        # A whole number for the average row, so that equal curvatures count rows exactly.
        rounded_curvature = max((1 << SUM_BITS) // self._rows * self._rows, 1 << (SUM_BITS - 1))
        scales = 2.0**SUM_BITS / gradient, rounded_curvature / curvature
        return Direction(mix, *scales, _FAINT * 2.0**SUM_BITS / self._rows, self._shape.subsample, seed)

    def _fit_tree(self, place: int) -> tuple[Tree, NDArray]:
        """A tree, and its leaves' summed gradients, curvatures and values, in the loss's own units."""
        loss, units, shard = self._loss, self._units, self._shard
        nodes, depth = self._grower.grow(shard, self._direction(place), self._l2 * units.curvature, self._number)
        for rows in (shard, self.held_out):
            if rows is not None:
                rows.find_leaves(place, nodes, depth)
        count, outputs = (len(nodes) + 1) // 2, loss.outputs // self._trees
        scale = 2.0**50 / max(self._rows, *self._gradient_sizes, *self._curvatures)
        sums = shard.leaf_sums(place, place, outputs, count, scale)
        terms = np.empty((3, outputs, count))
        leaves.newton_values(
            sums, scale * units.gradient, scale * units.curvature, self._l2, loss.link.largest_leaf, terms
        )
        if loss.formula == formulas.PINBALL:
            quantiles = leaves.quantile_values(shard.leaf_residuals(place, place, count, scale), loss.parameters[place])
            terms[2] = quantiles * (units.weight / units.loss) * terms[1] / (terms[1] + self._l2)
        if self._signs is not None:
            leaves.make_monotone(nodes, self._signs, terms[1], terms[2])
        self._values[place : place + outputs, :count] = values = terms[2].copy()
        return Tree(nodes, depth, values, sums[0] / (scale * self._rows), place), terms

    def _line(self, terms: Sequence[NDArray]) -> Line:
        loss = self._loss
        slope, curvature = leaves.along(terms[0] if len(terms) == 1 else np.concatenate(terms, axis=2))
        if loss.formula == formulas.SQUARED:
            return Line(slope, curvature)
        if loss.formula == formulas.PINBALL:  # no curvature to go by, but each leaf is near its own minimum
            return Line(slope, -slope, self._measure_rows, tolerance=_KINKED_TOLERANCE)
        stand_ins = loss.leaf_rows(terms[0][0, 0], terms[0][1, 0])
        measure = self._measure_rows if stand_ins is None else measure_along(loss, stand_ins, terms[0][2, 0])
        return Line(slope, curvature, measure, loss.convex)

    def _measure_rows(self, step: float) -> tuple[float, float]:
        sums = (self._shard.measure(self._values, step, False) @ FIXED_POINT).tolist()
        return sums[LOSS] / self._units.loss - self.training_losses[-1], sums[SLOPE] / self._units.loss
