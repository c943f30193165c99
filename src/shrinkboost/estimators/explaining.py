"""The methods that explain and defend a fitted estimator."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.examples import Given
from shrinkboost.data.schema import Key
from shrinkboost.data.table import as_table
from shrinkboost.errors import DataError, SettingError
from shrinkboost.explain import intervals
from shrinkboost.explain.bands import WeightedRows, plain_columns, value_label
from shrinkboost.explain.breakdown import Breakdown, break_down, row_of
from shrinkboost.explain.contributions import by_name, contributions, importance
from shrinkboost.explain.dependence import Dependence, output_names, partial_dependence
from shrinkboost.explain.judging import NO_HELD_OUT_ROWS, Trial, saved_checks
from shrinkboost.losses.custom import OwnLoss
from shrinkboost.model.base import Model
from shrinkboost.model.checks import Checks
from shrinkboost.model.ledger import one_row
from shrinkboost.settings.common import OWN_LOSS
from shrinkboost.settings.rules import whole


class Explaining:
    """In each method, `y` and `sample_weight` are values or names of columns of X, as in `fit`."""

    if TYPE_CHECKING:
        model_: Model
        n_jobs: int | None

        @property
        def _fitted(self) -> Any: ...

    def _current(self: Any) -> Model:
        """The model, with a threshold or a custom loss that was set since the fit or the load."""
        model = self._fitted
        if model.task.classes is not None:
            self.check("threshold")
            model = replace(model, settings=model.settings | {"threshold": self.threshold})
        if isinstance(model.task.loss, OwnLoss) and model.task.loss.function is None and OWN_LOSS.accepts(self.loss):
            loss = self.chosen_loss() if model.task.classes is None else self.chosen_loss()(2)
            model = replace(model, task=replace(model.task, loss=loss))
        return model

    def _trial(self, X: Any, y: Any, sample_weight: Any) -> Trial:
        model = self._current()
        return Trial.of(model, Given.gather(X, y, sample_weight, model.task.schema), self.n_jobs)

    def shap_values(self, X: Any) -> NDArray:
        """Exact Shapley values on the link's scale: (rows, features + 1), with a third axis for several outputs.

        The features are in the order of the fit, without the exposure, offset and groups. The base value is last, and
        includes the offset, so each row sums to its score.
        """
        values = contributions(self._fitted, self._fitted.read(X), self.n_jobs)
        return values[:, :, 0] if values.shape[2] == 1 else values

    def shap_explanation(self, X: Any) -> Any:
        """The same values as a `shap.Explanation`, with names and levels, for that package's plots."""
        import shap

        model, table = self._fitted, as_table(X, self._fitted.task.schema)
        values, columns = self.shap_values(table), model.task.schema.columns
        data, shown = np.full((table.rows, len(columns)), np.nan), np.full((table.rows, len(columns)), "", object)
        for index, cells in plain_columns(model.read(table).cells, range(len(columns))).items():
            data[:, index] = shown[:, index] = cells
            if columns[index].kind != "number":
                shown[:, index] = [value_label(columns[index], cell) for cell in cells.tolist()]
        names = {"feature_names": [each.name for each in columns], "output_names": list(output_names(model)) or None}
        return shap.Explanation(values[:, :-1], values[:, -1], data, shown, **names)

    def explain(self, X: Any, row: int = 0, output: Any = None) -> Breakdown:
        """One row as a waterfall, with factors under a log link. `output` picks a class or a quantile.

        X is a table, or a single row as a mapping, a Series or a list.
        """
        return break_down(self._fitted, row_of(as_table(one_row(X), self._fitted.task.schema), row), output)

    def importance(self, X: Any = None, sample_weight: Any = None, *, max_rows: int = 2000) -> dict[str, float]:
        """By column, largest first: the mean absolute contribution over X, or without X the share of the splits' gain.

        Rows are weighted by exposure, and at most `max_rows` of them are sampled.
        """
        _check_counts(max_rows=max_rows)
        rows = None if X is None else WeightedRows.read(self._fitted, X, sample_weight)
        return by_name(self._fitted, importance(self._fitted, rows, max_rows, self.n_jobs))

    def partial_dependence(
        self, X: Any, columns: Key | Sequence[Key], sample_weight: Any = None, *, points: int = 30, max_rows: int = 2000
    ) -> Dependence:
        """The mean prediction as one column, or a pair, takes each of about `points` values or its commonest levels.

        Rows are weighted by exposure, and at most `max_rows` of them are sampled.
        """
        _check_counts(points=points, max_rows=max_rows)
        model, keys = self._fitted, [columns] if isinstance(columns, str | int | np.integer) else list(columns)
        if len(keys) not in (1, 2):
            raise SettingError(f"Partial dependence takes one column or two, not {len(keys)}.")
        indices = [model.task.schema.index(key, "partial_dependence") for key in keys]
        return partial_dependence(
            model, WeightedRows.read(model, X, sample_weight), indices, points, max_rows, self.n_jobs
        )

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray:
        """(rows, 2): ends that a regressor's outcome falls between in this share of new rows like the held-out ones."""
        return intervals.predict_interval(self._fitted, X, coverage, self.n_jobs)

    def calibrate(self, X_val: Any, y_val: Any, sample_weight: Any = None) -> Self:
        """Take the intervals and the saved checks from rows that the fit never saw. Predictions do not change."""
        if (trial := self._trial(X_val, y_val, sample_weight)).seen_by_fit:
            raise DataError(
                "These include the fit's own rows, whose errors are too small. Pass rows that it never saw."
            )
        self.model_ = replace(self._fitted, evidence=trial.evidence())
        return self

    def checks(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Checks:
        """Actual against expected, lift, Gini and the rest: on these test rows, or on those that the fit held out."""
        found = saved_checks(self._current()) if X is None else self._trial(X, y, sample_weight).checks()
        if found is None:
            raise SettingError(NO_HELD_OUT_ROWS)
        return found

    def report(self, path: str | os.PathLike[str], X: Any = None, y: Any = None, sample_weight: Any = None) -> None:
        """Write one HTML file that explains and checks the model, and works offline.

        X and y are test rows. Without y, the checks are those of the rows that the fit held out, and X only shows what
        drives predictions.
        """
        from shrinkboost.report.page import Report

        Report.gather(self._current(), X, y, sample_weight, self.n_jobs).write(path)


def _check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if not whole(2).accepts(count):
            raise SettingError(f"{name} must be a whole number from 2 up; not {count!r}.")
