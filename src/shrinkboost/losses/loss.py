"""A loss: a formula, a link, the targets it accepts and its best constant."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import DataError
from shrinkboost.losses import formulas, links
from shrinkboost.losses.target import Statistics, Target


@dataclass(frozen=True)
class Loss:
    """`parameters` has an entry for each output: its quantile, Huber's delta or Tweedie's power."""

    name: str
    parameters: tuple[float, ...] = (0.0,)
    link: links.Link = links.IDENTITY

    convex: ClassVar[bool] = True
    robust: ClassVar[bool] = False  # whether an extreme target does little harm

    @property
    def formula(self) -> int:
        raise NotImplementedError

    @property
    def metric(self) -> str:
        """What `row_losses` is commonly called."""
        return f"{self.name} loss"

    @property
    def scale(self) -> float:
        """The metric, as a multiple of the formula's value above its floor."""
        return 1.0

    @property
    def outputs(self) -> int:
        return len(self.parameters)

    @cached_property
    def parameter_array(self) -> NDArray:
        return np.array(self.parameters, np.float64)

    def evaluate(self, y: NDArray, scores: NDArray) -> NDArray:
        """The value, gradient and curvature, (3, outputs, rows), of scores that are (outputs, rows)."""
        return formulas.evaluate(self.formula, self.parameter_array, y, scores)

    def floor(self, y: NDArray) -> NDArray:
        """The formula's value for a perfect prediction."""
        return np.zeros(len(y))

    def row_losses(self, y: NDArray, scores: NDArray) -> NDArray:
        return self.scale * (self.evaluate(y, scores)[0].sum(axis=0) - self.floor(y))

    def mean_loss(self, target: Target, scores: NDArray) -> float:
        return float(np.average(self.row_losses(target.y, scores), weights=target.weight))

    def explained(self, target: Target, scores: NDArray) -> float:
        """The share of the best constant's loss that the scores remove."""
        least, left = self.least(target), self.mean_loss(target, scores)
        if self.link == links.LOG and not target.y.any():  # the best constant predicts 0, and so is perfect
            return 0.0
        constant = self.mean_loss(target, target.scores(self.best_constant(Statistics(target.add_up))))
        return 1 - (left - least) / (constant - least) if constant > least else float(left <= least)

    def least(self, target: Target) -> float:
        """The mean loss of a perfect prediction."""
        return 0.0

    def check_target(self, y: NDArray, name: str, first_row: int = 0) -> None:
        """Refuse values that the loss is not defined for. Blanks pass."""

    def settled(self, statistics: Statistics) -> Self:
        """The loss with any parameter that depends on the data filled in. Rows that it cannot fit are refused."""
        return self

    def best_constant(self, statistics: Statistics) -> NDArray:
        """The score, one for each output, that has the least loss when added to the offset."""
        from scipy.optimize import brentq

        def slope(constant: float) -> float:
            return statistics.mean(lambda part: self.evaluate(part.y, part.scores(constant))[1])

        centre, reach = 0.0, 1.0
        if self.link == links.IDENTITY:
            centre = statistics.mean(lambda part: part.residual)
            reach = statistics.mean(lambda part: np.abs(part.residual - centre)) or 1.0
        for _ in range(12):
            if slope(centre - reach) <= 0 <= slope(centre + reach):
                return np.array([brentq(slope, centre - reach, centre + reach, xtol=reach * 1e-15, maxiter=500)])
            reach *= 4
        raise DataError("No constant minimises the loss. Check the sign of its gradient, and that the target varies.")

    def leaf_rows(self, gradient: NDArray, curvature: NDArray) -> Target | None:
        """One row for each leaf, at score 0, whose loss changes with its score exactly as the leaf's does.

        None if a leaf's summed gradient and curvature cannot stand for its rows.
        """
        return None
