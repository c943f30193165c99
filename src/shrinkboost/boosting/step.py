"""How far to go along a round's trees."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Target

_TOLERANCE = 0.25  # once a correction is below this share of the step, the corrected step is within about 1%
_TRIALS = 12
_HALVINGS = 30
_Point = tuple[float, float, float]  # a step, the change in loss there, and the slope


def measure_along(loss: Loss, rows: Target, direction: NDArray) -> Callable[[float], tuple[float, float]]:
    """A `Line`'s measure for a few rows that are at hand, starting from score 0."""
    weights = rows.weighted(np.ones((2, len(rows))))
    weights[1] *= direction

    def sums(step: float) -> list[float]:
        return np.add.reduce(loss.evaluate(rows.y, step * direction)[:2, 0] * weights, axis=1).tolist()

    at_rest = sums(0.0)[0]

    def measure(step: float) -> tuple[float, float]:
        value, slope = sums(step)
        return value - at_rest, slope

    return measure


def _bottom(first: _Point, second: _Point) -> float:
    """Where the cubic with these two points' losses and slopes is least; infinity if it falls for ever."""
    (start, start_loss, start_slope), (end, end_loss, end_slope) = sorted((first, second))
    size = max(abs(start_slope), abs(end_slope))  # divided out, so that no square can overflow
    start_slope, end_slope = start_slope / size, end_slope / size
    bend = start_slope + end_slope - 3 * (end_loss - start_loss) / size / (end - start)
    if (square := bend * bend - start_slope * end_slope) < 0:
        return math.inf
    rise = end_slope - start_slope + 2 * math.sqrt(square)
    return end - (end - start) * (end_slope + math.sqrt(square) - bend) / rise if rise > 0 else math.inf


@dataclass
class Line:
    """The loss along a direction. `measure` gives its change from step 0, and its slope, at a step.

    `slope` and `curvature` are those at step 0. With no `measure`, they describe the whole line: a parabola.
    """

    slope: float
    curvature: float
    measure: Callable[[float], tuple[float, float]] | None = None
    convex: bool = True
    tolerance: float = _TOLERANCE
    _safe: float = field(default=0.0, init=False)  # a convex loss is no higher than at 0 up to here

    def at(self, step: float) -> tuple[float, float]:
        if self.measure is None:
            return step * (self.slope + step * self.curvature / 2), self.slope + step * self.curvature
        change, slope = self.measure(step)
        if self.convex and change <= 0:
            self._safe = max(self._safe, step)
        return change, slope

    def minimum(self, lowest: float, highest: float) -> float:
        """The step of least loss within the bounds. For squared error it is sum(r * h) / sum(h * h)."""
        step = min(max(-self.slope / self.curvature, lowest), highest)
        if self.measure is None or step == lowest:
            return step
        below, above, last = lowest, math.inf, (0.0, 0.0, self.slope)
        for _ in range(_TRIALS):
            point = _, _, slope = step, *self.at(step)
            if slope == 0 or (slope < 0 and step == highest):
                break
            below, above = (step, above) if slope < 0 else (below, step)
            guess = _bottom(last, point)
            if not below < guess < above:
                guess = (below + above) / 2
            last, step = point, min(guess, 4 * step, highest)
            if abs(step - last[0]) <= self.tolerance * step:
                break
        return step

    def safe_step(self, highest: float, rate: float) -> float:
        """The best step up to `highest`, halved until the loss does not rise when the rate has shrunk it."""
        if not (self.slope < 0 < self.curvature):
            return 0.0
        step = self.minimum(0.0, highest)
        for _ in range(_HALVINGS):
            if rate * step <= self._safe or self.at(rate * step)[0] <= 0:
                return step
            step /= 2
        return 0.0
