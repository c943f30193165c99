"""The streaming estimators."""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from shrinkboost.atomic import discard
from shrinkboost.data.files.source import opened
from shrinkboost.data.lazy import is_dask
from shrinkboost.errors import SettingError
from shrinkboost.estimators.base import Classifier, Estimator, Regressor, with_parameter_docs
from shrinkboost.model.linear import LinearModel
from shrinkboost.model.path import RatePath
from shrinkboost.model.storage import save_model
from shrinkboost.settings.stream import StreamClassifierSettings, StreamRegressorSettings, StreamSettings
from shrinkboost.training.gathering import validation_rows
from shrinkboost.training.stream import Stream
from shrinkboost.training.stream_fit import fit_stream, stream_rate_path
from shrinkboost.training.stream_sources import Source, source_of


class Streaming(Estimator, StreamSettings):
    """`_learnt` is a live stream, or a loaded model until it learns more. Only reading `model_` builds a model."""

    _learnt: Stream | LinearModel

    def _source(self, X: Any, y: Any, sample_weight: Any) -> Source:
        if y is None or isinstance(y, str) or is_dask(X):
            return source_of(X, y, sample_weight, self.n_jobs, self.read_as_text)
        return Source([self._gather(opened(X, self.read_as_text, self.n_jobs), y, sample_weight)], whole=True)

    def _validation(self, y: Any, X_val: Any, *targets: Any) -> Any:
        if X_val is None:
            return validation_rows(y, None, *targets)
        X_val = opened(X_val, self.read_as_text, self.n_jobs)
        return partial(validation_rows, y, X_val, *targets)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn anew from an array, a sparse matrix, a data frame, a Dask collection, a path or an iterable of batches.

        `y` and `sample_weight` are values, or names of columns. Batches are tables that hold those columns, or, with
        no `y`, tuples (X, y) or (X, y, sample_weight); they are read once. An svmlight file needs no `y`.
        Given `X_val`, those rows judge the rate and the epochs, and none of X is held out.
        """
        self.check()
        validation = self._validation(y, X_val, y_val, sample_weight_val, sample_weight)
        self._learnt = fit_stream(self, self._source(X, y, sample_weight), validation)
        discard(self.checkpoint)
        return self

    def _partial_fit(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        stream = (own := vars(self)).get("_learnt")
        if not isinstance(stream, Stream):
            stream = Stream.from_model(stream) if stream else Stream(self)
        settings = vars(stream.settings)
        if any(map(operator.is_not, map(own.__getitem__, settings), settings.values(), strict=True)):
            stream.adopt(self)
        if sample_weight is None and stream.backlog and stream.backlog.add(X, y, classes):
            return self
        X, schema = opened(X, self.read_as_text, self.n_jobs), stream.encoder.task.schema if stream.encoder else None
        stream.take(self._gather(X, y, sample_weight, schema), classes)
        if stream.learner:
            self._learnt = stream
        return self

    def _rate_path(
        self, X: Any, y: Any, sample_weight: Any, rates: Any, metric: Any, X_val: Any, y_val: Any
    ) -> RatePath:
        self.check()
        validation = self._validation(y, X_val, y_val, None, sample_weight)
        return stream_rate_path(self, self._source(X, y, sample_weight), rates, metric, validation)

    def __sklearn_is_fitted__(self) -> bool:
        return "_learnt" in vars(self)

    @property
    def _fitted(self) -> Any:
        if (learnt := vars(self).get("_learnt")) is None:
            return super()._fitted
        return learnt.model() if isinstance(learnt, Stream) else learnt

    @property
    def _predictor(self) -> Any:
        return learnt.predictor() if isinstance(learnt := vars(self).get("_learnt"), Stream) else self._fitted

    @property  # type: ignore[override]
    def model_(self) -> LinearModel:
        return self._fitted

    @model_.setter
    def model_(self, model: LinearModel) -> None:
        if isinstance(learnt := vars(self).get("_learnt"), Stream) and model.slopes is learnt.model().slopes:
            learnt.finished = model  # the same weights with new evidence, so the stream can go on
        else:
            self._learnt = model

    def save(self, path: Any) -> None:
        """Write the model, and all that more training needs, to one file. An earlier one stays whole if this fails."""
        model = self._fitted
        state = self._learnt.contents() if isinstance(self._learnt, Stream) else model.state
        save_model(replace(model, settings=self.storable(), state=state), path)

    @property
    def learning_rate_(self) -> float:
        return self._fitted.learning_rate

    @property
    def path_(self) -> RatePath | None:
        """The evidence on the rates. None if the rate was given and no rows were held out."""
        return self._fitted.path

    @property
    def rows_seen_(self) -> int:
        """The rows that the weights have learnt from, each counted once an epoch."""
        return self._fitted.rows_seen

    @property
    def n_iter_(self) -> int:
        """The epochs of the last fit, or 1 for a stream of batches."""
        return self._fitted.epochs

    @property
    def intercept_(self) -> NDArray:
        return self._fitted.intercept.copy()

    @property
    def coef_names_(self) -> NDArray:
        """For each entry of `coef_`: a number's column, `column=level`, `column is blank` or `column#bucket`."""
        return np.array(self._fitted.coefficient_names(), object)


@with_parameter_docs
@dataclass(kw_only=True, eq=False, repr=False)
class StreamRegressor(Regressor, Streaming, StreamRegressorSettings):
    """A linear model for a number, learnt by stochastic gradient descent at eight rates at once.

    >>> income = np.random.default_rng(0).uniform(1e6, 9e6, 5000)
    >>> model = StreamRegressor().partial_fit({"income": income}, 40 + income / 1e5)
    >>> round(float(model.coef_[0] * 1e5), 2), round(float(model.intercept_[0]))
    (1.0, 40)
    """

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, in the order given. A batch that is refused changes nothing."""
        if classes is not None:
            raise SettingError("A regressor has no classes. Pass weights by name, as sample_weight=.")
        return self._partial_fit(X, y, None, sample_weight)

    @property
    def coef_(self) -> NDArray:
        """In the user's units, on the link's scale, named by `coef_names_`. A line for each of several quantiles."""
        lines = self._fitted.coefficients().T
        return lines[0] if len(lines) == 1 else lines


@with_parameter_docs
@dataclass(kw_only=True, eq=False, repr=False)
class StreamClassifier(Classifier, Streaming, StreamClassifierSettings):
    """A linear model for a class, learnt by stochastic gradient descent at eight rates at once.

    >>> model = StreamClassifier().partial_fit({"plan": ["basic"] * 20}, ["left"] * 20)
    >>> model = model.partial_fit({"plan": ["basic", "plus"] * 200}, ["left", "stayed"] * 200)
    >>> model.predict({"plan": ["plus"]})
    array(['stayed'], dtype=object)
    """

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, in the order given. A batch that is refused changes nothing.

        New classes may come at any time; `classes` declares some before they do.
        """
        return self._partial_fit(
            X, y, None if classes is None else np.asarray(list(classes), object).tolist(), sample_weight
        )

    @available_if(lambda self: self.loss != "hinge")
    def predict_proba(self, X: Any) -> NDArray:
        """A column for each of `classes_`. Hinge loss gives no probabilities, so such a model lacks this method."""
        return super().predict_proba(X)

    def predict(self, X: Any) -> NDArray:
        """The likeliest class, or, of two, the second where its probability is above `threshold`."""
        return self._lazily("predict", X) if is_dask(X) else self._labels(self._predictor.predict(X, self.n_jobs))

    @property
    def coef_(self) -> NDArray:
        """In the user's units, named by `coef_names_`: one line for two classes, and one for each of more."""
        return self._fitted.coefficients().T
