"""Held-out rows, and how they judge the lanes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.examples import Task
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Target
from shrinkboost.model.metrics import Metric
from shrinkboost.model.path import RatePath, leaving_each_out
from shrinkboost.sgd import warmup
from shrinkboost.sgd.batch import Batch
from shrinkboost.sgd.guard import clipped_y
from shrinkboost.sgd.ladder import Ladder, rate_path
from shrinkboost.sgd.scaling import LANES
from shrinkboost.sgd.sweep import BUCKETS

_LENIENCE = 100.0  # a held-out target is drawn in only if its square is this many times all the others'


@dataclass(frozen=True, eq=False)
class Judge:
    """`share` is the part of the fit's rows that it took, and `words` says how."""

    batch: Batch
    share: float
    words: str
    held_out: bool = True
    metric: Metric | None = None  # in place of the loss

    def path(self, ladders: Sequence[Ladder], loss: Loss) -> RatePath | None:
        if self.metric is None:
            return rate_path(ladders, loss.metric, self.words)
        return rate_path(ladders, self.metric.name, self.words, self.metric.higher_is_better)

    @cached_property
    def buckets(self) -> NDArray:
        return np.arange(len(self.batch)) % BUCKETS

    def guarded(self, loss: Loss) -> Target:
        """One absurd target would otherwise choose the rate by itself."""
        target = self.batch.target
        if loss.robust:
            return target
        guard = warmup.target_guard(target, loss) * (1, 1, _LENIENCE)
        return Target(clipped_y(target, guard), target.weight, target.offset)

    def constant_loss(self, loss: Loss) -> float:
        """0 under a metric, which is in other units."""
        target = self.guarded(loss)
        return 0.0 if self.metric else loss.mean_loss(target, target.scores(warmup.starting_scores(target, loss)))

    def measure(self, task: Task, scores: NDArray) -> tuple[NDArray, NDArray]:
        """Each lane's loss, and its loss without each bucket in turn. `scores` are (lanes, outputs, rows)."""
        if metric := self.metric:
            sign, target = -1 if metric.higher_is_better else 1, self.batch.target
            values = [metric.of(task, target, lane) for lane in scores]
            replicates = [metric.leaving_each_out(task, target, lane, self.buckets) for lane in scores]
            return sign * np.array(values), sign * np.array(replicates)
        loss, target = task.loss, self.guarded(task.loss)
        weights = np.bincount(self.buckets, target.weight).astype(np.float64)
        with np.errstate(all="ignore"):
            sums = np.array([np.bincount(self.buckets, target.weighted(loss.row_losses(target.y, s))) for s in scores])
            sums = np.broadcast_to(sums, (LANES, len(weights)))
            return sums.sum(axis=1) / weights.sum(), leaving_each_out(sums, weights)
