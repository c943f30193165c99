"""From a user's settings, or a model file, to a loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shrinkboost.errors import SettingError, suggestion
from shrinkboost.losses import links
from shrinkboost.losses.classification import Hinge, Logistic, Softmax
from shrinkboost.losses.custom import CustomLoss, OwnLoss
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.regression import AbsoluteError, Huber, Quantile, SquaredError, Tweedie

REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie")


def regression_loss(
    loss: Any, quantile: float | Sequence[float] = 0.5, power: float = 1.5, delta: float | str = "auto"
) -> Loss:
    match CustomLoss(loss) if callable(loss) else loss:
        case CustomLoss(function, "identity" | "log" as link):
            return OwnLoss("custom", link=links.LINKS[link], function=function)
        case CustomLoss():
            raise SettingError(f"A custom loss's link must be 'identity' or 'log', not {loss.link!r}.")
        case "squared_error":
            return SquaredError(loss)
        case "absolute_error":
            return AbsoluteError(loss, (0.5,))
        case "quantile":
            return Quantile(loss, tuple(np.atleast_1d(np.asarray(quantile, float)).tolist()))
        case "huber":
            return Huber(loss, (0.0 if delta == "auto" else float(delta),))
        case "poisson" | "gamma" | "tweedie":
            return Tweedie(loss, ({"poisson": 1.0, "gamma": 2.0}.get(loss, float(power)),), links.LOG)
    raise SettingError(f"loss={loss!r} is not a regression loss. {suggestion(loss, REGRESSION_LOSSES)}")


def classification_loss(loss: Any, classes: int) -> Loss:
    if callable(loss) or isinstance(loss, CustomLoss):
        if classes > 2:
            raise SettingError(f"A custom loss serves two classes, and the target has {classes}. Use loss='log_loss'.")
        return OwnLoss("custom", link=links.LOGIT, function=loss if callable(loss) else loss.function)
    if loss not in ("log_loss", "hinge"):
        raise SettingError(f"loss={loss!r} is not a classification loss. Use 'log_loss', or a regressor.")
    for_two, for_more = (Hinge, Hinge) if loss == "hinge" else (Logistic, Softmax)
    return for_two(loss, link=links.LOGIT) if classes <= 2 else for_more(loss, (0.0,) * classes, links.SOFTMAX)


def describe_loss(loss: Loss) -> dict[str, Any]:
    return {"name": loss.name, "parameters": loss.parameters, "link": loss.link.name}


def restore_loss(described: dict[str, Any], classes: int) -> Loss:
    """The inverse of `describe_loss`. `classes` is 0 for a regressor."""
    name, parameters = described["name"], described["parameters"]
    if name == "custom":
        return OwnLoss(name, link=links.LINKS[described["link"]])
    if classes:
        return classification_loss(name, classes)
    return regression_loss(name, parameters, parameters[0], parameters[0])
