"""The boosted estimators."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from numpy.typing import NDArray

from shrinkboost.atomic import discard
from shrinkboost.data.examples import Given
from shrinkboost.data.files.source import as_file, opened
from shrinkboost.data.lazy import is_dask
from shrinkboost.data.schema import Schema
from shrinkboost.estimators.base import Classifier, Estimator, Regressor, with_parameter_docs
from shrinkboost.model.ledger import Ledger, ledger_of
from shrinkboost.model.path import RatePath
from shrinkboost.settings.boost import BoostClassifierSettings, BoostRegressorSettings, BoostSettings
from shrinkboost.training.batches import Batches, task_of
from shrinkboost.training.boost import boosted_path, fit_boosted
from shrinkboost.training.gathering import gathered, validation_rows, validation_targets


class Boosted(Estimator, BoostSettings):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from X, which is an array, a sparse matrix, a data frame, a Dask collection or a file's path.

        `y` and `sample_weight` are values, or names of columns of X. Given `X_val`, those rows judge
        every automatic choice in place of folds, and the best round on them is kept.
        """
        earlier = vars(self).get("model_") if self.warm_start else None
        with self._given(X, y, sample_weight, X_val, y_val, sample_weight_val, earlier and earlier.task.schema) as rows:
            self.model_ = fit_boosted(self, *rows, earlier)
        discard(self.checkpoint)
        return self

    def _rate_path(
        self, X: Any, y: Any, sample_weight: Any, rates: Any, metric: Any, X_val: Any, y_val: Any
    ) -> RatePath:
        shape = self.model_.history.shape if "model_" in vars(self) else None  # type: ignore[attr-defined]
        with self._given(X, y, sample_weight, X_val, y_val, None) as rows:
            return boosted_path(self, *rows, rates, metric, shape)

    @contextlib.contextmanager
    def _given(
        self, X: Any, y: Any, weight: Any, X_val: Any, y_val: Any, weight_val: Any, schema: Schema | None = None
    ) -> Iterator[tuple[Given | Batches, Given | Batches | None]]:
        """Files are read by an earlier fit's `schema`. Without one, the training rows say how to read `X_val`."""
        self.check()
        X, X_val = opened(X, self.roles().categorical, self.n_jobs), opened(X_val, (), self.n_jobs)
        with contextlib.ExitStack() as stack:
            gather = partial(gathered, stack, vars(self))
            given = gather(X, y, weight, schema) if as_file(X) or is_dask(X) else self._gather(X, y, weight)
            if not (as_file(X_val) or is_dask(X_val)):
                yield given, validation_rows(y, X_val, y_val, weight_val, weight)
                return
            schema = None if is_dask(X_val) else schema or task_of(given, self).schema
            names = X_val.reader(schema).names if schema else getattr(X_val, "columns", ())
            targets = validation_targets(names, y, y_val, weight_val, weight)
            yield given, gather(X_val, *targets, schema, validating=True)

    def ledger(self, row: Any) -> Ledger:
        """How one row's score is added up: the start, then each round's tree output, step and rate."""
        return ledger_of(self._fitted, row)

    def _staged(self, X: Any) -> Iterator[NDArray]:
        model = self._fitted
        cells, offset, exposure = model.read(X)
        return (model.predictions(scores, exposure) for scores in model.staged_scores(cells, offset))

    @property
    def learning_rate_(self) -> float:
        """The rate of the last round."""
        return self._fitted.history.learning_rate

    @property
    def n_estimators_(self) -> int:
        return len(self._fitted.forest.rates)

    @property
    def path_(self) -> RatePath | None:
        """The held-out curves of the rates that the fit tried. None after a plain fit."""
        return self._fitted.history.path

    @property
    def reasons_(self) -> str:
        """What was chosen and why, in a few sentences."""
        return " ".join(self._fitted.history.reasons)

    @property
    def shape_(self) -> dict[str, Any]:
        """The depth, smallest leaf and other rules that the trees were grown by."""
        return dict(self._fitted.history.shape)

    @property
    def training_loss_(self) -> NDArray:
        """Before any round, then after each. For an average of folds, each fold's on its own training rows."""
        return self._fitted.history.training_loss

    @property
    def held_out_loss_(self) -> NDArray:
        """Cross-validated, or on `X_val`: before any round, then after each that was tried. Empty after a plain fit."""
        return self._fitted.history.held_out_loss

    @property
    def feature_importances_(self) -> NDArray:
        """Each column's share of the splits' gain, in the order of X. Special columns get 0."""
        schema = self._fitted.task.schema
        return schema.by_input_column(self._fitted.gains)


@with_parameter_docs
@dataclass(kw_only=True, eq=False, repr=False)
class BoostRegressor(Regressor, Boosted, BoostRegressorSettings):
    """Gradient-boosted trees for a number.

    >>> claims = {"age": [20, 20, 60, 60], "years": [1.0, 0.5, 1.0, 2.0], "claims": [2, 1, 0, 1]}
    >>> model = BoostRegressor(loss="poisson", exposure="years").fit(claims, "claims")
    >>> round(float(model.predict(claims).sum()), 6)
    4.0
    """

    def staged_predict(self, X: Any) -> Iterator[NDArray]:
        """The predictions after each round. The last equal those of `predict`."""
        return self._staged(X)


@with_parameter_docs
@dataclass(kw_only=True, eq=False, repr=False)
class BoostClassifier(Classifier, Boosted, BoostClassifierSettings):
    """Gradient-boosted trees for a class.

    >>> rows = {"plan": ["basic", "plus"] * 50, "left": ["yes", "no"] * 50}
    >>> BoostClassifier().fit(rows, "left").predict({"plan": ["plus"]})
    array(['no'], dtype=object)
    """

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray]:
        """The probabilities after each round."""
        return self._staged(X)

    def staged_predict(self, X: Any) -> Iterator[NDArray]:
        """The classes after each round."""
        return map(self._labels, self._staged(X))
