"""The evidence on the learning rate, for any estimator."""

from collections.abc import Callable, Sequence
from typing import Any

from shrinkboost.errors import SettingError
from shrinkboost.model.metrics import Metric
from shrinkboost.model.path import RatePath


def rate_path(
    estimator: Any,
    X: Any,
    y: Any,
    rates: Sequence[float] | None = None,
    *,
    sample_weight: Any = None,
    metric: str | Callable[..., float] | None = None,
    higher_is_better: bool | None = None,
    X_val: Any = None,
    y_val: Any = None,
) -> RatePath:
    """Fit at each rate, and compare them on the same held-out rows. The estimator is left as it was.

    `metric` is "rmse", "mae", "auc", "accuracy" or a function `metric(y, predicted)`; by default it is the
    estimator's loss. A function counts as an error, unless its name ends in "_score" as scikit-learn's do,
    or `higher_is_better` says otherwise.

    >>> import numpy as np
    >>> from shrinkboost import BoostRegressor
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> rate_path(BoostRegressor(), X, X[:, 0] * X[:, 1], rates=[0.5, 0.1]).rates
    array([0.5, 0.1])
    """
    if not hasattr(estimator, "_rate_path") or isinstance(estimator, type):
        raise SettingError("rate_path takes one of shrinkboost's estimators, such as BoostRegressor().")
    judge: Any = metric
    if callable(metric):
        name = getattr(metric, "__name__", "metric").strip("<>")
        judge = Metric(name, metric, name.endswith("_score") if higher_is_better is None else higher_is_better)
    return estimator._rate_path(X, y, sample_weight, rates, judge, X_val, y_val)
