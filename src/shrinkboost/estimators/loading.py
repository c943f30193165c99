"""From a model file to an estimator."""

import os
from typing import Any

from shrinkboost.errors import ModelFileError
from shrinkboost.estimators.boost import BoostClassifier, BoostRegressor
from shrinkboost.estimators.stream import StreamClassifier, StreamRegressor
from shrinkboost.model.storage import load_model
from shrinkboost.settings.rules import restored

_ESTIMATORS: dict[str, tuple[Any, Any]] = {
    "boosted": (BoostRegressor, BoostClassifier),
    "linear": (StreamRegressor, StreamClassifier),
}


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator that `save` or the command line wrote. Loading runs no code from the file."""
    model = load_model(path)
    try:
        estimator = _ESTIMATORS[model.kind][model.task.classes is not None](**restored(model.settings))
    except (TypeError, ValueError, LookupError) as error:
        raise ModelFileError(
            f"{path} holds settings that this version lacks ({error}). Upgrade shrinkboost."
        ) from error
    estimator.model_ = model
    return estimator
