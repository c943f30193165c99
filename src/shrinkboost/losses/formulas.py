"""Each loss's formula, once: its value, gradient and curvature at one row's score.

Terms that do not depend on the score are left out; `Loss.floor` has them.
"""

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.functions import exp, log
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.pointers import Pointer, at

SQUARED, PINBALL, HUBER, POISSON, GAMMA, TWEEDIE, LOGISTIC, SOFTMAX, HINGE = range(9)
NO_FORMULA = -1  # a user's own loss, which Python evaluates

Terms = tuple[float, float, float]


@inlined
def squared(y: float, score: float) -> Terms:
    error = score - y
    return 0.5 * error * error, error, 1.0


@inlined
def pinball(y: float, score: float, quantile: float) -> Terms:
    """It has no curvature, so rows count by their weight alone."""
    error = score - y
    gradient = 1.0 - quantile if error > 0 else -quantile if error < 0 else 0.0
    return gradient * error, gradient, 1.0


@inlined
def huber(y: float, score: float, delta: float) -> Terms:
    """The curvature is that of the parabola which touches the loss from above, and so is never 0."""
    error = score - y
    gradient = -delta if error < -delta else delta if error > delta else error
    return gradient * (error - 0.5 * gradient), gradient, gradient / error if abs(error) > delta else 1.0


@inlined
def poisson(y: float, score: float) -> Terms:
    mean = exp(score)
    return mean - y * score, mean - y, mean


@inlined
def gamma(y: float, score: float) -> Terms:
    ratio = y * exp(-score)
    return ratio + score, 1.0 - ratio, ratio


@inlined
def tweedie(y: float, score: float, power: float) -> Terms:
    observed, expected = y * exp((1.0 - power) * score), exp((2.0 - power) * score)
    value = observed * (1.0 / (power - 1.0)) + expected * (1.0 / (2.0 - power))
    return value, expected - observed, (power - 1.0) * observed + (2.0 - power) * expected


@inlined
def logistic(y: Pointer, score: Pointer, value: Pointer, gradient: Pointer, curvature: Pointer, count: int) -> None:
    """In three passes, since a processor overlaps short chains of arithmetic far better than one long one."""
    for i in range(count):
        curvature[i] = exp(-abs(score[i]))
    for i in range(count):
        value[i] = log(1.0 + curvature[i])
    for i in range(count):
        odds, label, own = curvature[i], y[i], score[i]
        likelier = 1.0 / (1.0 + odds)
        rarer = odds * likelier
        value[i] += (1.0 - label) * own if own > 0 else -label * own
        gradient[i], curvature[i] = (1.0 - label) - rarer if own > 0 else rarer - label, rarer * likelier


@inlined
def hinge(y: float, score: float) -> Terms:
    """It has no curvature, so rows count by their weight alone."""
    sign = 2.0 * y - 1.0
    shortfall = 1.0 - sign * score
    return (shortfall, -sign, 1.0) if shortfall >= 0 else (0.0, 0.0, 1.0)


@inlined
def softmax(y: Pointer, scores: Pointer, terms: Pointer, classes: int, count: int, stride: int) -> None:
    """A row's whole value goes to its first output. The curvature is the Hessian's diagonal."""
    top, total = terms, at(terms, stride)  # room in the values, which are written last
    for i in range(count):
        top[i], total[i] = scores[i], 0.0
    for k in range(1, classes):
        score = at(scores, k * stride)
        for i in range(count):
            top[i] = max(top[i], score[i]) + 0.0  # or it would become a masked store, which is slow on AMD's AVX2
    for k in range(classes):
        score, gradient = at(scores, k * stride), at(terms, (classes + k) * stride)
        for i in range(count):
            gradient[i] = exp(score[i] - top[i])
            total[i] += gradient[i]
    for i in range(count):
        top[i] += log(total[i])
        total[i] = 1.0 / total[i]
    for k in range(classes):
        score, gradient = at(scores, k * stride), at(terms, (classes + k) * stride)
        curvature = at(gradient, classes * stride)
        for i in range(count):
            probability, label = gradient[i] * total[i], 1.0 if y[i] == k else 0.0
            gradient[i], curvature[i] = probability - label, probability * (1.0 - probability)
            top[i] -= label * score[i]
    for k in range(1, classes):
        for i in range(count):
            terms[k * stride + i] = 0.0


@inlined
def evaluate_block(
    formula: int, parameters: NDArray, y: Pointer, scores: Pointer, terms: Pointer, count: int, stride: int
) -> None:
    """Fill `terms`, (3, outputs, stride), from `scores`, (outputs, stride), for the first `count` rows.

    `parameters` has an entry for each output.
    """
    outputs = len(parameters)
    if formula == SOFTMAX:
        return softmax(y, scores, terms, outputs, count, stride)
    for k in range(outputs):
        score, value, parameter = at(scores, k * stride), at(terms, k * stride), parameters[k]
        gradient, curvature = at(value, outputs * stride), at(value, 2 * outputs * stride)
        if formula == SQUARED:
            for i in range(count):
                value[i], gradient[i], curvature[i] = squared(y[i], score[i])
        elif formula == PINBALL:
            for i in range(count):
                value[i], gradient[i], curvature[i] = pinball(y[i], score[i], parameter)
        elif formula == HUBER:
            for i in range(count):
                value[i], gradient[i], curvature[i] = huber(y[i], score[i], parameter)
        elif formula == POISSON:
            for i in range(count):
                value[i], gradient[i], curvature[i] = poisson(y[i], score[i])
        elif formula == GAMMA:
            for i in range(count):
                value[i], gradient[i], curvature[i] = gamma(y[i], score[i])
        elif formula == TWEEDIE:
            for i in range(count):
                value[i], gradient[i], curvature[i] = tweedie(y[i], score[i], parameter)
        elif formula == HINGE:  # past two classes, each against the rest
            for i in range(count):
                value[i], gradient[i], curvature[i] = hinge(1.0 if y[i] == (k if outputs > 1 else 1) else 0.0, score[i])
        else:
            logistic(y, score, value, gradient, curvature, count)
    return None


@kernel
def _evaluate(formula: int, parameters: NDArray, y: NDArray, scores: NDArray, terms: NDArray) -> None:
    evaluate_block(formula, parameters, at(y, 0), at(scores, 0), at(terms, 0), len(y), len(y))


def evaluate(formula: int, parameters: NDArray, y: NDArray, scores: NDArray) -> NDArray:
    """The value, gradient and curvature, (3, outputs, rows), of scores that are (outputs, rows)."""
    terms = np.empty((3, len(parameters), len(y)))
    own_y, own_scores = np.empty(len(y)), np.empty(terms.shape[1:])  # one kind of array, so one compiled kernel
    own_y[:], own_scores[:] = y, scores
    _evaluate(formula, parameters, own_y, own_scores, terms)
    return terms
