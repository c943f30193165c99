"""Several rates side by side on the same held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting.run import Run
from shrinkboost.boosting.shape import Shape
from shrinkboost.data.examples import Task
from shrinkboost.errors import DataError, SettingError, warn
from shrinkboost.losses.target import Target
from shrinkboost.model.forest import Forest
from shrinkboost.model.metrics import Metric
from shrinkboost.model.path import Curve, RatePath, paired_errors
from shrinkboost.selection.race import given_shape
from shrinkboost.selection.trial import Folds, Trial, Trials
from shrinkboost.settings.rules import SHARE

DEFAULT_RATES = (0.8, 0.4, 0.2, 0.1, 0.05, 0.025)
_WHAT_IF = 2.0 ** np.linspace(-1.5, 1.5, 13)  # multiples of the best rate


@dataclass(frozen=True)
class _ByLoss:
    """Judges trials by the loss, from sums alone."""

    def observer(self) -> None:
        return None

    def curve(self, trial: Trial, observer: None) -> NDArray:
        return trial.curve

    def replicates(self, trial: Trial) -> NDArray:
        return trial.replicates

    def by_fold(self, trial: Trial) -> list[float]:
        sums = [
            fold.bucket_sums(forest).sum(axis=1) for fold, forest in zip(trial.folds.each, trial.forests, strict=True)
        ]
        return [float(loss / weight) for loss, weight in sums]

    def value(self, trial: Trial, forests: Sequence[Forest]) -> float:
        loss, weight = trial.bucket_sums(forests).sum(axis=1)
        return float(loss / weight)


@dataclass
class _Observer:
    judge: _ByMetric
    values: list[float] = field(default_factory=list)

    def __call__(self, run: Run) -> int:
        self.values.append(self.judge.of([booster.held_out for booster in run.boosters]))
        return int(np.argmax(self.values) if self.judge.metric.higher_is_better else np.argmin(self.values))


class _ByMetric:
    """Judges trials by a metric of all folds' held-out predictions together."""

    def __init__(self, metric: Metric, task: Task, folds: Folds) -> None:
        targets, buckets = zip(*(fold.held_out_rows() for fold in folds.each), strict=True)
        weights = None if targets[0].weight is None else np.concatenate([each.weight for each in targets])
        self.metric, self._task, self._folds, self._targets = metric, task, folds, targets
        self._target = Target(np.concatenate([each.y for each in targets]), weights)
        self._buckets = np.concatenate(buckets)

    def of(self, held_out: Sequence[Any]) -> float:
        return self.metric.of(self._task, self._target, np.hstack([each.scores for each in held_out]))

    def _scored(self, forests: Sequence[Forest]) -> list[Any]:
        held_out: list[Any] = [fold.held_out(1) for fold in self._folds.each]
        for rows, forest in zip(held_out, forests, strict=True):
            rows.add(forest)
        return held_out

    def observer(self) -> _Observer:
        return _Observer(self)

    def curve(self, trial: Trial, observer: _Observer) -> NDArray:
        return np.array(observer.values)

    def replicates(self, trial: Trial) -> NDArray:
        scores = np.hstack([each.scores for each in self._scored(trial.forests)])
        return self.metric.leaving_each_out(self._task, self._target, scores, self._buckets)

    def by_fold(self, trial: Trial) -> list[float]:
        pairs = zip(self._targets, self._scored(trial.forests), strict=True)
        return [self.metric.of(self._task, target, rows.scores) for target, rows in pairs]

    def value(self, trial: Trial, forests: Sequence[Forest]) -> float:
        return self.of(self._scored(forests))


def _checked(rates: Any) -> list[float]:
    listed = DEFAULT_RATES if rates is None else np.ravel(rates).tolist()
    if not listed or not all(map(SHARE.accepts, listed)):
        raise SettingError(f"Each of the rates must be {SHARE.words}; they are {rates!r}.")
    return sorted(map(float, listed), reverse=True)


def path_of(trials: Sequence[Trial], task: Task) -> RatePath:
    """For a fit's own trials, of several rates on the same folds."""
    trials = sorted(trials, key=lambda trial: -trial.rate)
    best, first = min(trials, key=lambda trial: trial.loss), trials[0].folds.each[0].first_round
    curves = [Curve(t.rate, first + np.arange(len(t.curve)), t.curve, t.best, 0.0, t.falling) for t in trials]
    return _with_errors(RatePath(tuple(curves), task.loss.metric, best.folds.words, 0), trials, _ByLoss())


def _with_errors(path: RatePath, trials: Sequence[Trial], judge: Any) -> RatePath:
    replicates, by_fold = (np.array([each(trial) for trial in trials]) for each in (judge.replicates, judge.by_fold))
    errors = paired_errors(replicates, path.curves.index(path.best), by_fold).tolist()
    curves = tuple(replace(curve, error=error) for curve, error in zip(path.curves, errors, strict=True))
    return replace(path, curves=curves, buckets=replicates.shape[1])


def compare_rates(trials: Trials, rates: Sequence[float] | None, metric: Metric | None, shape: Shape) -> RatePath:
    """A rate that is listed more than once gets a new seed each time, which shows how much is chance."""
    settings, rows, listed = trials.settings, trials.rows, _checked(rates)
    if rows.count < 2 and not rows.has_validation:
        raise DataError("X has 1 row, so none can be held out. Give more rows.")
    most = int(settings.max_estimators if settings.n_estimators == "auto" else settings.n_estimators)
    folds, shapes = rows.folds(5), [replace(shape, **given_shape(settings))]
    judge: Any = _ByMetric(metric, rows.task, folds) if metric else _ByLoss()
    done: list[Trial] = []
    curves = []
    for place, rate in enumerate(listed):
        observer, repeat = judge.observer(), listed[:place].count(rate)
        trial = trials.run(f"Rate {rate:g}", folds, shapes, rate, most, time_share=0.9, repeat=repeat, observe=observer)
        if done and trial.ending == "time":  # a run that was cut short would look worse than it is
            left_out = ", ".join(f"{each:g}" for each in listed[place:])
            warn(f"These rates had no time to finish, and are left out: {left_out}. Allow more time to see them.")
            break
        losses = judge.curve(trial, observer)
        falling = trial.ending != "settled" and trial.best >= 0.9 * trial.rounds_run
        curves.append(Curve(rate, np.arange(len(losses)), losses, trial.best, 0.0, falling, trial.seconds))
        done.append(trial)
    name, higher = (metric.name, metric.higher_is_better) if metric else (rows.task.loss.metric, False)
    path = _with_errors(RatePath(tuple(curves), name, folds.words, 0, higher_is_better=higher), done, judge)
    best = done[path.curves.index(path.best)]
    what_if = [
        (rate, judge.value(best, [replace(each, rates=np.full(best.best, rate)) for each in best.forests]))
        for rate in best.rate * _WHAT_IF
        if rate <= 1
    ]
    return replace(path, what_if=np.array(what_if).T)
