"""What all estimators share: each is its settings, and after a fit holds one `Model`."""

import os
import textwrap
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from shrinkboost.data.examples import Given
from shrinkboost.data.lazy import is_dask, lazily
from shrinkboost.data.schema import Schema
from shrinkboost.estimators.explaining import Explaining
from shrinkboost.estimators.exporting import Exporting
from shrinkboost.losses.custom import OwnLoss
from shrinkboost.model.base import Model
from shrinkboost.model.storage import save_model
from shrinkboost.settings.common import CommonSettings


def with_parameter_docs[Documented: type[CommonSettings]](estimator: Documented) -> Documented:
    """Add the settings' help to the class's docstring."""
    entries = (
        f"{each.name} : {each.metadata['rule'].words}; default {each.default!r}\n    {each.metadata['help']}"
        for each in estimator.declared()
    )
    section = textwrap.indent("\n".join(["Parameters", "----------", *entries]), "    ")
    estimator.__doc__ = f"{(estimator.__doc__ or '').rstrip()}\n\n{section}\n"
    return estimator


class Estimator(Explaining, Exporting, BaseEstimator, CommonSettings):
    """A fit sets `model_` in one step, at its end, so a failed call leaves the estimator as it was."""

    model_: Model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def _fitted(self) -> Any:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    @property
    def _predictor(self) -> Any:
        """A stream has a quicker one than its whole model."""
        return self._fitted

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.task.schema.names)

    @property
    def feature_names_in_(self) -> NDArray:
        if not (schema := self._fitted.task.schema).named:
            raise AttributeError("The fit's X had no column names.")
        return np.array(schema.names, object)

    @staticmethod
    def _gather(X: Any, y: Any, sample_weight: Any, schema: Schema | None = None) -> Given:
        if hasattr(y, "__array__") and getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Its one column is used."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return Given.gather(X, y, sample_weight, schema)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `shrinkboost.load` reads. An earlier file stays whole if this fails."""
        settings = self.storable()
        if isinstance(self._fitted.task.loss, OwnLoss):  # lest a loaded estimator be fitted again with the default
            settings["loss"] = self._fitted.task.loss.name
        save_model(replace(self._current(), settings=settings), path)

    def _lazily(self, method: str, X: Any) -> Any:
        """By a copy, which later training leaves alone. Dask runs a task for each core, so each gets one thread."""
        task, own = self._fitted.task, type(self)(**self.get_params(deep=False))
        own.model_, own.n_jobs = self._fitted, self.n_jobs or 1
        return lazily(getattr(own, method), X, task.loss.parameters if task.classes is None else task.classes)

    def _to_score(self, X: Any, y: Any, sample_weight: Any) -> Given:
        given = Given.gather(X, y, sample_weight, self._fitted.task.schema)
        given.require_rows("score")
        return given


class Regressor(RegressorMixin, Estimator):
    loss: Any

    def predict(self, X: Any) -> NDArray:
        """A value for each row: a total if the model has an exposure, and a column for each of several quantiles."""
        return self._lazily("predict", X) if is_dask(X) else self._predictor.predict(X, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the model's own loss that it explains, against the best constant. For squared error, R²."""
        model = self._current()
        return model.task.loss.explained(*model.scored(self._to_score(X, y, sample_weight), self.n_jobs))


class Classifier(ClassifierMixin, Estimator):
    threshold: float

    @property
    def classes_(self) -> NDArray:
        return self._predictor.task.classes

    def decision_function(self, X: Any) -> NDArray:
        """The log odds of the second of two classes, or a score for each of more."""
        if is_dask(X):
            return self._lazily("decision_function", X)
        cells, offset, _ = self._predictor.read(X)
        scores = self._predictor.scores(cells, offset, self.n_jobs)
        return scores[0] if len(scores) == 1 else scores.T

    def predict_proba(self, X: Any) -> NDArray:
        """A column for each of `classes_`."""
        return self._lazily("predict_proba", X) if is_dask(X) else self._predictor.predict(X, self.n_jobs)

    def predict(self, X: Any) -> NDArray:
        """The likeliest class, or, of two, the second where its probability is above `threshold`."""
        return self._lazily("predict", X) if is_dask(X) else self._labels(self.predict_proba(X))

    def _labels(self, probabilities: NDArray) -> NDArray:
        if not (type(self.threshold) is float and 0 <= self.threshold <= 1):  # the full check costs 10 µs
            self.check("threshold")
        return self._predictor.labels(probabilities, self.threshold)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted rightly."""
        given = self._to_score(X, y, sample_weight)
        places = np.nan_to_num(given.numbers(self.classes_, allow_new=True), nan=-1).astype(np.intp)
        right = (places >= 0) & (self.predict(given.table) == self.classes_[places])
        return float(np.average(right, weights=given.weight))
