"""A user's own loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import SettingError
from shrinkboost.losses import formulas, links
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Statistics, Target


@dataclass(frozen=True)
class CustomLoss:
    """A loss of your own, for the `loss` parameter.

    `function(y, score)` takes two arrays and returns three: each row's loss, and its first and second
    derivative by the score. Leave weights out; they are applied afterwards. A classifier's `y` is 0
    or 1, and its link is always the logit.

    >>> def log_cosh(y, score):
    ...     error = score - y
    ...     return np.logaddexp(error, -error) - np.log(2), np.tanh(error), 1.0
    >>> loss = CustomLoss(log_cosh)
    """

    function: Callable[[NDArray, NDArray], tuple[Any, Any, Any]]
    link: Literal["identity", "log"] = "identity"


@dataclass(frozen=True)
class OwnLoss(Loss):
    """A model file keeps the link but not the function, so a loaded model has none."""

    function: Callable[[NDArray, NDArray], tuple[Any, Any, Any]] | None = None

    convex = False
    formula = formulas.NO_FORMULA

    def _call(self, y: NDArray, scores: NDArray) -> NDArray:
        if self.function is None:
            raise SettingError("A model file does not keep a custom loss. Give it again with set_params(loss=...).")
        returned = self.function(y.copy(), np.broadcast_to(scores, (1, len(y)))[0].copy())
        terms = np.empty((3, 1, len(y)))
        try:
            terms[0], terms[1], terms[2] = returned
        except (TypeError, ValueError) as error:
            raise SettingError(
                "A custom loss must return three arrays, with a number for each row: loss, gradient and curvature."
            ) from error
        return terms

    def evaluate(self, y: NDArray, scores: NDArray) -> NDArray:
        terms = self._call(y, scores)
        if not np.isfinite(terms).all():
            row = int(np.isfinite(terms).all(axis=(0, 1)).argmin())
            raise SettingError(f"The custom loss is not finite at y={y[row]}. Guard it against overflow.")
        np.maximum(terms[2], 0, out=terms[2])
        return terms

    def settled(self, statistics: Statistics) -> Self:
        start = self.best_constant(statistics)
        gradient, curvature = statistics.means(lambda part: np.abs(self.evaluate(part.y, part.scores(start))[1:, 0]))
        if gradient and not curvature:
            raise SettingError(
                "The custom loss has no positive curvature, so no step can be sized. "
                "Return a stand-in, such as |gradient| over the typical error."
            )
        return self

    def least(self, target: Target) -> float:
        """A user's formula may leave out terms, and so need not be 0 there."""
        with np.errstate(all="ignore"):
            perfect = np.log(np.maximum(target.y, 1e-100)) if self.link == links.LOG else target.y
            values = self._call(target.y, perfect)[0, 0]
        return float(np.average(np.where(np.isfinite(values), values, 0.0), weights=target.weight))
