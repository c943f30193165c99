"""Log loss, for two classes and for more."""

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
