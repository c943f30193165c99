"""Gradient-boosted trees and streaming linear models that choose their own learning rate, and show why."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shrinkboost.boosting.line_search import line_search as line_search
    from shrinkboost.data.files.source import DataFile as DataFile
    from shrinkboost.errors import DataError as DataError
    from shrinkboost.errors import ModelFileError as ModelFileError
    from shrinkboost.errors import SettingError as SettingError
    from shrinkboost.errors import ShrinkboostError as ShrinkboostError
    from shrinkboost.errors import ShrinkboostWarning as ShrinkboostWarning
    from shrinkboost.estimators.boost import BoostClassifier as BoostClassifier
    from shrinkboost.estimators.boost import BoostRegressor as BoostRegressor
    from shrinkboost.estimators.loading import load as load
    from shrinkboost.estimators.rate_path import rate_path as rate_path
    from shrinkboost.estimators.stream import StreamClassifier as StreamClassifier
    from shrinkboost.estimators.stream import StreamRegressor as StreamRegressor
    from shrinkboost.losses.custom import CustomLoss as CustomLoss
    from shrinkboost.model.ledger import staged_sum as staged_sum

__version__ = "0.1.0"

# Names are imported on first use, so that the command line never pays for scikit-learn.
_HOMES = {
    "BoostClassifier": "estimators.boost",
    "BoostRegressor": "estimators.boost",
    "CustomLoss": "losses.custom",
    "DataFile": "data.files.source",
    "DataError": "errors",
    "ModelFileError": "errors",
    "SettingError": "errors",
    "ShrinkboostError": "errors",
    "ShrinkboostWarning": "errors",
    "StreamClassifier": "estimators.stream",
    "StreamRegressor": "estimators.stream",
    "line_search": "boosting.line_search",
    "load": "estimators.loading",
    "rate_path": "estimators.rate_path",
    "staged_sum": "model.ledger",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shrinkboost' has no attribute {name!r}")
    return getattr(importlib.import_module(f"shrinkboost.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
