"""The losses for numbers."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import DataError, refuse_rows
from shrinkboost.losses import formulas
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Statistics, Target

_HUBER_DEVIATIONS = 1.345 / 0.6745  # the usual 1.345 standard deviations, in median absolute deviations


class SquaredError(Loss):
    formula, metric, scale = formulas.SQUARED, "mean squared error", 2.0

    def best_constant(self, statistics: Statistics) -> NDArray:
        return np.array([statistics.mean(lambda part: part.residual)])


class Quantile(Loss):
    """One output for each quantile, in rising order."""

    formula, robust = formulas.PINBALL, True

    @property
    def scale(self) -> float:
        return 1 / self.outputs

    def best_constant(self, statistics: Statistics) -> NDArray:
        return np.array([statistics.quantile(lambda part: part.residual, share) for share in self.parameters])


class AbsoluteError(Quantile):
    metric, scale = "mean absolute error", 2.0


class Huber(Loss):
    """A delta of 0 stands for one still to be taken from the target's spread."""

    formula, robust = formulas.HUBER, True

    def settled(self, statistics: Statistics) -> Self:
        if self.parameters[0]:
            return self
        median = statistics.quantile(lambda part: part.residual, 0.5)

        def distance(part: Target) -> NDArray:
            return np.abs(part.residual - median)

        # Over the rows off the median, of which there may be few when most targets are 0.
        on_median = statistics.mean(lambda part: distance(part) == 0)
        return replace(
            self, parameters=(_HUBER_DEVIATIONS * statistics.quantile(distance, (1 + on_median) / 2) or 1.0,)
        )


class Tweedie(Loss):
    """Powers from 1, which is Poisson, to 2, which is Gamma."""

    scale = 2.0

    @property
    def power(self) -> float:
        return self.parameters[0]

    @cached_property
    def formula(self) -> int:
        return {1.0: formulas.POISSON, 2.0: formulas.GAMMA}.get(self.power, formulas.TWEEDIE)

    @property
    def metric(self) -> str:
        return f"{self.name.capitalize()} deviance"

    def floor(self, y: NDArray) -> NDArray:
        floor, positive = np.zeros(len(y)), np.flatnonzero(y)
        floor[positive] = self.evaluate(y[positive], np.log(y[positive]))[0, 0]
        return floor

    def check_target(self, y: NDArray, name: str, first_row: int = 0) -> None:
        if self.power == 2:
            remedy = "Gamma loss needs positive targets; loss='tweedie' allows zeros."
            refuse_rows(y <= 0, y, f"{name} is zero or negative", remedy, first_row)
        remedy = f"{self.name.capitalize()} loss needs targets of 0 or more; correct those rows or choose another loss."
        refuse_rows(y < 0, y, f"{name} is negative", remedy, first_row)

    def _observed_and_expected(self, gradient: NDArray, curvature: NDArray) -> tuple[NDArray, NDArray]:
        """The two terms that the gradient is the difference of. Moving the score multiplies each by a factor."""
        expected = curvature + (self.power - 1) * gradient
        return expected - gradient, expected

    def settled(self, statistics: Statistics) -> Self:
        if statistics.mean(lambda part: part.y) == 0:
            raise DataError(f"The target is 0 in every row, so {self.name} loss has nothing to fit.")
        return self

    def best_constant(self, statistics: Statistics) -> NDArray:
        """A fold's training rows may all be 0. They get half a claim among them."""
        rate = statistics.mean(lambda part: part.y)
        near = np.log(rate or 0.5 / float(statistics.total_weight)) - statistics.mean(lambda part: part.scores(0.0))
        if rate == 0:
            return np.array([near])
        sums = statistics.means(lambda part: self.evaluate(part.y, part.scores(near))[1:, 0])
        observed, expected = self._observed_and_expected(*sums)
        return np.array([near + np.log(observed / expected)])

    def leaf_rows(self, gradient: NDArray, curvature: NDArray) -> Target:
        observed, expected = self._observed_and_expected(gradient, curvature)
        expected = np.maximum(expected, 1e-12 * curvature)
        return Target(np.maximum(observed, 0) / expected, expected)
