"""The report: one HTML file, with no script and nothing to fetch."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray

import shrinkboost
from shrinkboost.atomic import replacing
from shrinkboost.data.examples import Given
from shrinkboost.errors import SettingError, counted
from shrinkboost.explain.bands import WeightedRows, plain_columns
from shrinkboost.explain.checking import strange_cells
from shrinkboost.explain.contributions import importance, largest_first
from shrinkboost.explain.judging import NO_HELD_OUT_ROWS, Trial, saved_checks
from shrinkboost.model.base import Model
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.checks import Checks
from shrinkboost.model.linear import LinearModel
from shrinkboost.report import notes, sections

_NOTED_COLUMNS = 200
_OWN = "fit's own"


@dataclass(frozen=True)
class Report:
    """`rows` show what drives predictions, and `kind` is a word for them, such as "test" or "training"."""

    model: Model
    checks: Checks | None
    rows: WeightedRows | None = None
    kind: str = "given"
    target: str | None = None
    ignored: tuple[str, ...] = ()
    n_jobs: int | None = None

    @classmethod
    def gather(cls, model: Model, X: Any, y: Any, sample_weight: Any, n_jobs: int | None = None) -> Report:
        if X is None:
            if y is not None or sample_weight is not None:
                raise SettingError("y and sample_weight need X. Pass it too.")
            return cls(model, saved_checks(model))
        if y is None:
            return cls(model, saved_checks(model), WeightedRows.read(model, X, sample_weight), n_jobs=n_jobs)
        given, target = Given.gather(X, y, sample_weight, model.task.schema), y if isinstance(y, str) else None
        named = model.task.schema.named and given.table.named
        ignored = tuple(name for name in given.table.names if name not in model.task.schema.names) if named else ()
        return replace(cls.of_trial(Trial.of(model, given, n_jobs)), target=target, ignored=ignored, n_jobs=n_jobs)

    @classmethod
    def of_trial(cls, trial: Trial) -> Report:
        return cls(trial.model, trial.checks(), WeightedRows.of(trial.examples), _OWN if trial.seen_by_fit else "test")

    @cached_property
    def gains(self) -> NDArray:
        return self.model.gains if isinstance(self.model, BoostedModel) else np.empty(0)

    @cached_property
    def sizes(self) -> NDArray:
        most = sections.affordable_rows(self.model)[0]
        return np.empty(0) if self.rows is None else importance(self.model, self.rows, most, self.n_jobs)

    @property
    def best_measure(self) -> NDArray:
        """Of importance. It is empty for a linear model with no rows."""
        return self.sizes if len(self.sizes) else self.gains

    def _source(self, most: int) -> str:
        total = 0 if self.rows is None else len(self.rows.weight)
        rows = (
            f"the {_OWN} {counted(total, 'row')}" if self.kind == _OWN else f"the {counted(total, f'{self.kind} row')}"
        )
        return f"{most:,} of {rows}" if most < total else rows

    def _rate(self) -> dict[str, Any]:
        model, task = self.model, self.model.task
        if isinstance(model, BoostedModel):
            history, trees = model.history, model.forest.trees
            size = f"{counted(len(model.forest.rates), 'round')} at rate {history.learning_rate:.3g}"
            shape = f": {counted(len(trees), 'tree')} of depth up to {trees['depth'].max()}" if len(trees) else ""
            what, path, reasons = "Boosted trees", history.path, history.reasons
        else:
            assert isinstance(model, LinearModel)
            size, shape = f"{counted(model.rows_seen, 'row')} seen at rate {model.learning_rate:.3g}", ""
            what, path, reasons = "Streaming linear model", model.path, model.reasons
        metric = task.loss.metric + ("" if task.classes is None else f", {len(task.classes):,} classes")
        return {
            "subtitle": [what, metric, counted(len(task.schema.columns), "feature"), size],
            "size": f"{size}{shape}.",
            "reasons": reasons,
            "path": path,
            "rate_charts": sections.rate_charts(path) if path else [],
        }

    def _drivers(self) -> dict[str, Any]:
        model, (for_sizes, for_dependence) = self.model, sections.affordable_rows(self.model)
        indices = [index for index in largest_first(self.best_measure, 12) if self.best_measure[index] > 0]
        return {
            "constant": len(self.best_measure) and not indices,
            "leading": [notes.quoted(model.task.schema.columns[index].name) for index in indices[:3]],
            "importance_charts": sections.importance_charts(model, self.gains, self.sizes, self._source(for_sizes)),
            "dependence_charts": self.rows and sections.dependence_charts(model, self.rows, indices, self.n_jobs),
            "dependence_source": self._source(for_dependence),
        }

    def _notes(self) -> dict[str, Any]:
        model, checks, strange = self.model, self.checks, None
        assert isinstance(model, BoostedModel | LinearModel)
        if self.rows is not None:
            cells = self.rows.rows.cells
            columns = plain_columns(cells, sorted({*cells.columns, *largest_first(self.sizes, _NOTED_COLUMNS)}))
            strange = notes.Strange(*strange_cells(model.task, columns), cells.rows, self._source(cells.rows))
        elif checks is not None:
            strange = notes.Strange(checks.blanks, checks.unseen, checks.rows, f"the {checks.source}")
        explained = checks.explained if checks else None
        if checks is None and isinstance(model, BoostedModel) and model.history.training_loss[0] > 0:
            explained = 1 - model.history.training_loss[-1] / model.history.training_loss[0]
        return {
            "leak": notes.leak(model, explained, "held-out" if checks else "training", self.gains, self.sizes),
            "leak_checked": explained is not None and len(self.best_measure) > 1,
            "notes": notes.data_notes(model, strange, self.ignored),
        }

    def html(self) -> str:
        checks, loader = self.checks, jinja2.PackageLoader("shrinkboost.report", "")
        environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
        return environment.get_template("page.html").render(
            self._rate() | self._drivers() | self._notes(),
            version=shrinkboost.__version__,
            target=self.target,
            checks=checks,
            sound=checks and sections.is_sound(checks),
            no_held_out_rows=NO_HELD_OUT_ROWS,
            given_own_rows=self.kind == _OWN,
            has_offset=self.model.task.schema.offset is not None,
            has_rows=self.rows is not None,
            tiles=sections.tiles(checks) if checks else [],
            fit_charts=sections.fit_charts(checks) if checks else [],
            level_charts=sections.level_charts(checks) if checks else [],
        )

    def write(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as draft:
            draft.write_text(self.html(), encoding="utf-8", errors="xmlcharrefreplace")
