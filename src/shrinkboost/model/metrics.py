"""Metrics that rates can be judged by, in place of the loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.examples import Task
from shrinkboost.errors import SettingError, suggestion
from shrinkboost.losses.target import Target


@dataclass(frozen=True)
class Metric:
    """`function(y, predicted)` gives a number, and also takes `sample_weight=` if the rows have weights.

    A classifier's `y` counts the classes from 0, and `predicted` is the probability of the second of two
    classes, or a column for each of more. Under an exposure both are rates, and the exposure is in the weights.
    """

    name: str
    function: Callable[..., float]
    higher_is_better: bool = False

    def of(self, task: Task, target: Target, scores: NDArray) -> float:
        values = task.loss.link.predict(scores)
        predicted = values[-1] if len(scores) == 1 else values.T
        weights = {} if target.weight is None else {"sample_weight": target.weight}
        value = float(
            self.function(target.y if task.classes is None else target.y.astype(np.intp), predicted, **weights)
        )
        if not np.isfinite(value):
            raise SettingError(f"The metric {self.name} gave {value} on the held-out rows. Choose another.")
        return value

    def leaving_each_out(self, task: Task, target: Target, scores: NDArray, buckets: NDArray) -> NDArray:
        """The metric without each bucket of rows in turn, as `paired_errors` takes it."""
        kept = [np.flatnonzero(buckets != bucket) for bucket in np.unique(buckets)]
        return np.array([self.of(task, target.take(rows), scores[:, rows]) if len(rows) else 0.0 for rows in kept])


def _rmse(y: NDArray, predicted: NDArray, sample_weight: NDArray | None = None) -> float:
    return float(np.sqrt(np.average((y - predicted) ** 2, weights=sample_weight)))


def _mae(y: NDArray, predicted: NDArray, sample_weight: NDArray | None = None) -> float:
    return float(np.average(np.abs(y - predicted), weights=sample_weight))


def _auc(y: NDArray, predicted: NDArray, sample_weight: NDArray | None = None) -> float:
    """For more than two classes, the mean of each class's against the rest."""
    if predicted.ndim == 2:
        return float(np.mean([_auc(y == k, predicted[:, k], sample_weight) for k in np.unique(y)]))
    ranks, weight = np.unique(predicted, return_inverse=True)[1], 1.0 if sample_weight is None else sample_weight
    positive, negative = np.bincount(ranks, weight * (y == 1)), np.bincount(ranks, weight * (y == 0))
    pairs = positive.sum() * negative.sum()
    return float((positive * (negative.cumsum() - negative / 2)).sum() / pairs) if pairs else 0.5


def _accuracy(threshold: float) -> Callable[..., float]:
    def accuracy(y: NDArray, predicted: NDArray, sample_weight: NDArray | None = None) -> float:
        chosen = predicted > threshold if predicted.ndim == 1 else predicted.argmax(axis=1)
        return float(np.average(chosen == y, weights=sample_weight))

    return accuracy


METRIC_NAMES = ("loss", "rmse", "mae", "auc", "accuracy")


def resolve_metric(metric: Any, task: Task, threshold: float = 0.5) -> Metric | None:
    """From a name or a `Metric`. None stands for the model's own loss."""
    if metric is None or isinstance(metric, Metric):
        return metric
    if task.classes is not None:
        known = {"auc": Metric("AUC", _auc, True), "accuracy": Metric("accuracy", _accuracy(threshold), True)}
    else:
        known = {"rmse": Metric("RMSE", _rmse), "mae": Metric("MAE", _mae)} if task.loss.outputs == 1 else {}
    if (name := str(metric).lower()) not in ("loss", *known):
        raise SettingError(f"metric={metric!r} does not suit this model. {suggestion('', ['loss', *known])}")
    return known.get(name)
