"""A fold: training rows and rows held out. Whatever is learnt from the target is learnt from the first alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting.run import Totals
from shrinkboost.boosting.shape import Constraints
from shrinkboost.data import encoding
from shrinkboost.data.examples import Task
from shrinkboost.data.features import Feature, NumberFeature, Pair
from shrinkboost.errors import DataError
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Statistics, Target
from shrinkboost.machine.team import Crew
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.forest import Forest
from shrinkboost.selection.folds import BUCKETS
from shrinkboost.shards.layout import Layout
from shrinkboost.shards.memory import BinnedRows, MemoryScores, MemoryShard
from shrinkboost.shards.pool import Pool
from shrinkboost.shards.protocol import Objective, Scored, Shard
from shrinkboost.training.constraints import feature_constraints
from shrinkboost.training.page import Page

_Earlier = tuple[Sequence[Feature], Forest]


@dataclass(frozen=True)
class Common:
    """What all folds of a fit share. `earlier` is the model that a warm start goes on from."""

    task: Task
    numbers: Sequence[NumberFeature]
    constraints: Constraints
    max_bins: int
    crew: Crew
    earlier: BoostedModel | None

    def objective(self, statistics: Statistics) -> Objective:
        return Objective.of(self.task.loss, statistics, self.earlier.start if self.earlier else None)


def statistics_of(pages: Pool[Page]) -> Statistics:
    return Statistics(partial(pages.total, Page.add_up))


def _totals(statistics: Statistics, loss: Loss) -> Totals:
    weight = float(statistics.total_weight)
    return Totals(weight, weight * statistics.mean(lambda part: loss.floor(part.y)))


def _bin_training(page: Page, features: Sequence[Feature], layout: Layout) -> tuple[Page, BinnedRows]:
    return page, BinnedRows.of(page.target, page.codes(features, training=True), layout, page.crew, page.first_row)


def _bin_held_out(page: Page, features: Sequence[Feature]) -> tuple[Page, NDArray]:
    return page, page.codes(features)


def _open_shard(
    binned: tuple[Page, BinnedRows], objective: Objective, trees: int, nodes: int, earlier: _Earlier | None
) -> MemoryShard:
    page, rows = binned
    shard = MemoryShard(rows, objective, trees, nodes, page.crew)
    if earlier:
        shard.scores[:] = page.scores(objective.start, *earlier, training=True)
    return shard


def _open_held_out(
    binned: tuple[Page, NDArray], objective: Objective, trees: int, earlier: _Earlier | None
) -> MemoryScores:
    page, codes = binned
    scored = MemoryScores(page.target, codes, objective, trees, page.crew)
    if earlier:
        scored.scores[:] = page.scores(objective.start, *earlier)
    return scored


def _bucket_sums(
    binned: tuple[Page, NDArray], objective: Objective, earlier: _Earlier | None, forest: Forest
) -> NDArray:
    page, scored = binned[0], _open_held_out(binned, objective, 1, earlier)
    scored.add(forest)
    losses = objective.loss.row_losses(page.target.y, scored.scores) * objective.units.loss
    terms = page.target.weighted(np.vstack([losses, np.full(len(page), objective.units.weight)]))
    sums = np.zeros((2, BUCKETS), np.int64)
    for line, values in zip(sums, np.rint(np.minimum(terms, 2.0**24) * 2.0**28).astype(np.int64), strict=True):
        np.add.at(line, np.asarray(page.buckets), values)
    return sums


class PagedFold:
    """Implements `Fold`. `objective` is that of the training rows, if it is known already."""

    def __init__(
        self, common: Common, training: Pool[Page], held_out: Pool[Page] | None, pairs: Sequence[Pair],
        objective: Objective | None = None,
    ) -> None:  # fmt: skip
        loss, self.crew = common.task.loss, common.crew
        first_rows = [0, *accumulate(training.gather(len))]
        if not first_rows[-1] or (held_out and not held_out.total(len)):
            raise DataError("A fold has no rows to train on, or none to hold out. Use fewer folds, with cv.")
        training, statistics = training.derive(Page.renumbered, first_rows), statistics_of(training)
        self.objective = objective or common.objective(statistics)
        self.features: Sequence[Feature] = [*common.numbers, *self._level_features(common, training, pairs)]
        self.layout = Layout.of([feature.bins for feature in self.features])
        self.constraints = feature_constraints(common.constraints, self.features)
        self.training_totals = _totals(statistics, loss)
        self.held_out_totals = _totals(statistics_of(held_out), loss) if held_out else Totals(1.0, 0.0)
        self.first_round = len(common.earlier.forest.rates) if common.earlier else 0
        self._earlier_model, self._training = common.earlier, training.derive(_bin_training, self.features, self.layout)
        self._held_out = held_out.derive(_bin_held_out, self.features) if held_out else None

    def _level_features(self, common: Common, training: Pool[Page], pairs: Sequence[Pair]) -> list[Feature]:
        schema = common.task.schema
        sources: dict[int | Pair, int] = {index: len(schema.columns[index].levels) for index in schema.categories}
        sources |= {pair: len(pair.keys) for pair in pairs}
        found = training.total(Page.level_sums, self.objective, sources) if sources else ()
        return [
            feature
            for source, sums in zip(sources, found, strict=True)
            for feature in encoding.level_features(source, sums.transpose(2, 0, 1), common.max_bins)
        ]

    @cached_property
    def _earlier(self) -> _Earlier | None:
        """Where a feature is the same as before, rows keep the codes that they were trained with."""
        if self._earlier_model is None:
            return None
        own = {each.identity: each for each in self.features}
        features = [own.get(each.identity) or each.for_prediction() for each in self._earlier_model.features]
        return features, self._earlier_model.forest

    def shard(self, trees: int, nodes: int) -> Shard:
        return self._training.derive(_open_shard, self.objective, trees, nodes, self._earlier).as_shard()

    def held_out(self, trees: int) -> Scored | None:
        if self._held_out is None:
            return None
        return self._held_out.derive(_open_held_out, self.objective, trees, self._earlier).as_shard()

    def bucket_sums(self, forest: Forest) -> NDArray:
        assert self._held_out is not None
        units, sums = self.objective.units, self._held_out.total(_bucket_sums, self.objective, self._earlier, forest)
        return sums / 2.0**28 / np.array([[units.loss], [units.weight]])

    def held_out_rows(self) -> tuple[Target, NDArray]:
        assert self._held_out is not None
        page = self._held_out.as_shard()[0]
        return page.target, page.buckets
