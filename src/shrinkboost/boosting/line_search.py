"""The line search for squared error, for anyone to call. It runs through the code that training uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from shrinkboost.boosting.leaves import along
from shrinkboost.boosting.step import Line
from shrinkboost.errors import DataError, SettingError
from shrinkboost.losses.catalogue import regression_loss

_CLOSED = {"both": (True, True), "left": (True, False), "right": (False, True), "neither": (False, False)}


@dataclass(frozen=True)
class FoundStep:
    """`step` is None without a unique minimum, and `reason` says why.

    `infimum` is the least error that a step can come near, and `infimum_at` is where, unless the line is flat.
    """

    step: float | None
    reason: str
    infimum: float
    infimum_at: float | None
    _before: float = field(repr=False)
    _line: Line = field(repr=False)

    def loss_at(self, step: float) -> float:
        """The weighted sum of squared errors after moving by `step` times the direction."""
        return max(self._before + 2 * self._line.at(step)[0], 0.0)

    def loss(self, learning_rate: float = 1.0) -> float:
        """The error once the rate has shrunk the step. At rate 0 it is the error before."""
        if not 0 <= learning_rate <= 1:
            raise SettingError(f"learning_rate must be from 0 to 1; it is {learning_rate!r}.")
        if self.step is None and self.infimum_at is not None and learning_rate:
            raise DataError(f"There is no step to shrink. {self.reason} Close that bound, or call loss_at.")
        return self.loss_at(learning_rate * (self.step or 0.0))


def line_search(
    residuals: Sequence[float],
    direction: Sequence[float],
    weights: Sequence[float] | None = None,
    *,
    bounds: tuple[float | None, float | None] | None = None,
    closed: Literal["both", "left", "right", "neither"] = "both",
) -> FoundStep:
    """The step that minimises sum(weight * (residual - step * direction)²), within the bounds.

    Unbounded, it is sum(w * r * h) / sum(w * h * h). `closed` says which ends of the bounds are allowed.

    >>> found = line_search([3, 1, -1], [2, 1, -1])
    >>> round(found.step, 4), round(found.loss(), 4), round(found.loss(learning_rate=0.25), 4)
    (1.3333, 0.3333, 6.3333)
    """
    try:
        r, h, w = lines = np.array(
            [residuals, direction, np.ones(len(residuals)) if weights is None else weights], float
        )
    except (TypeError, ValueError) as error:
        raise DataError(
            "The residuals, the direction and any weights must be lists of numbers, of one length."
        ) from error
    if lines.ndim != 2 or not np.isfinite(lines).all() or (w < 0).any():
        raise DataError("line_search takes flat lists of finite numbers, and no weight may be negative.")
    if closed not in _CLOSED:
        raise SettingError(f"closed must be one of {', '.join(map(repr, _CLOSED))}; it is {closed!r}.")
    ends = (None, None) if bounds is None else bounds
    lowest, highest = (far if end is None else float(end) for end, far in zip(ends, (-np.inf, np.inf), strict=True))
    if not (lowest < highest or (lowest == highest and closed == "both" and np.isfinite(lowest))):
        raise SettingError(f"The bounds {bounds!r}, closed={closed!r}, hold no step. Give (lowest, highest).")
    value, gradient, curvature = regression_loss("squared_error").evaluate(r, np.zeros(1)) * w
    line, before = Line(*along(np.array([gradient, curvature, h[None]]))), 2 * float(value.sum())
    if line.curvature == 0 and lowest < highest:
        return FoundStep(None, "The direction is zero, so every step gives the same error.", before, None, before, line)
    best = line.minimum(lowest, highest) if line.curvature else lowest
    least = max(before + 2 * line.at(best)[0], 0.0)
    for end, allowed, name in zip((lowest, highest), _CLOSED[closed], ("lower", "upper"), strict=True):
        if best == end and not allowed:
            return FoundStep(None, f"The infimum lies at the excluded {name} end, {end:g}.", least, end, before, line)
    where = "at a bound" if best in (lowest, highest) else "where the slope is zero"
    return FoundStep(best, f"The minimum lies {where}.", least, best, before, line)
