"""The losses for classes."""

import numpy as np
from numpy.typing import NDArray

from shrinkboost.losses import formulas
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Statistics


def _log_shares(statistics: Statistics, classes: int) -> NDArray:
    """A class that a fold's training rows lack gets half a row's share."""
    weights = statistics.histogram(lambda part: part.y.astype(np.intp), classes)
    return np.log(np.where(weights > 0, weights / weights.sum(), 0.5 / statistics.rows))


class Logistic(Loss):
    formula, metric, robust = formulas.LOGISTIC, "log loss", True

    def best_constant(self, statistics: Statistics) -> NDArray:
        if statistics.add_up(lambda part: part.offset is not None) and 0 < statistics.mean(lambda part: part.y) < 1:
            return super().best_constant(statistics)
        return np.diff(_log_shares(statistics, 2))


class Softmax(Loss):
    formula, metric, robust = formulas.SOFTMAX, "log loss", True

    def best_constant(self, statistics: Statistics) -> NDArray:
        return _log_shares(statistics, self.outputs)


class Hinge(Loss):
    """Its scores are margins. The link only picks the class, and gives no true probabilities."""

    formula, metric, robust = formulas.HINGE, "hinge loss", True

    def best_constant(self, statistics: Statistics) -> NDArray:
        shares = np.exp(_log_shares(statistics, max(self.outputs, 2)))
        return np.sign(shares[-self.outputs :] - 0.5)
