"""Links: how a score becomes a prediction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_EITHER_WAY = np.array([[1.0], [-1.0]])


@dataclass(frozen=True)
class Link:
    """`predict` maps scores, (outputs, rows), to means or to one probability for each class."""

    name: str
    predict: Callable[[NDArray], NDArray]
    largest_leaf: float  # a bound on the size of a leaf's value, in units of score


def _identity(scores: NDArray) -> NDArray:
    return scores


def _both_probabilities(scores: NDArray) -> NDArray:
    odds = scores * _EITHER_WAY
    np.exp(np.minimum(odds, 700.0, out=odds), odds)
    odds += 1.0
    return np.reciprocal(odds, odds)


def _softmax(scores: NDArray) -> NDArray:
    powers = scores - scores.max(axis=0)
    np.exp(powers, powers)
    return np.divide(powers, powers.sum(axis=0), out=powers)


IDENTITY = Link("identity", _identity, np.inf)  # a leaf is an average or a quantile of residuals, so within their range
LOG = Link("log", np.exp, 2.0)
LOGIT = Link("logit", _both_probabilities, 5.0)
SOFTMAX = Link("softmax", _softmax, 5.0)
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, SOFTMAX)}
