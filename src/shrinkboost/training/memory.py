"""Rows in memory, made ready for boosting: binned once, then divided into folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting.run import Run, Totals
from shrinkboost.boosting.shape import Constraints
from shrinkboost.data import edges, encoding
from shrinkboost.data.binning import Binner, empty_codes
from shrinkboost.data.cells import BLANK, Cells
from shrinkboost.data.examples import Examples, Task
from shrinkboost.data.features import Feature, LevelFeature, NumberFeature, Pair
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Statistics, Target
from shrinkboost.machine.team import Crew
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.model.forest import Forest
from shrinkboost.shards.layout import Layout
from shrinkboost.shards.memory import BinnedRows, MemoryScores, MemoryShard
from shrinkboost.shards.protocol import Objective
from shrinkboost.training.constraints import feature_constraints


@dataclass(frozen=True)
class Part:
    """Some rows, with the codes of the features that all folds share."""

    target: Target
    number_codes: NDArray[np.uint8]
    categories: Cells

    def take(self, rows: NDArray) -> "Part":
        codes = empty_codes(len(self.number_codes), len(rows))
        for source, line in zip(self.number_codes, codes, strict=True):
            source.take(rows, out=line[: len(rows)], mode="clip")
        return Part(self.target.take(rows), codes, self.categories.take(rows))

    def codes(self, levels: Sequence[Feature], crew: Crew, parts: NDArray | None = None) -> NDArray[np.uint8]:
        return (
            np.vstack([self.number_codes, Binner(levels).codes(self.categories, crew, parts)])
            if levels
            else self.number_codes
        )

    def totals(self, loss: Loss) -> Totals:
        statistics = Statistics(self.target.add_up)
        weight = float(statistics.total_weight)
        return Totals(weight, weight * statistics.mean(lambda part: loss.floor(part.y)))


@dataclass(frozen=True)
class MemoryRows:
    """`earlier` is the model that a warm start goes on from."""

    task: Task
    examples: Examples
    validation: Examples | None
    constraints: Constraints
    max_bins: int
    seed: int
    crew: Crew
    earlier: BoostedModel | None = None

    @cached_property
    def statistics(self) -> Statistics:
        return Statistics(self.examples.target.add_up)

    @cached_property
    def objective(self) -> Objective:
        return Objective.of(self.task.loss, self.statistics, self.earlier.start if self.earlier else None)

    @cached_property
    def numbers(self) -> list[NumberFeature]:
        """The features of ordered columns. They owe nothing to the target, so every fold can use them."""
        cells, schema = self.examples.cells, self.task.schema
        columns = [index for index, column in enumerate(schema.columns) if column.kind != "category"]
        if (share := edges.sample_size(len(schema.columns)) / cells.rows) < 1:
            cells = cells.take(edges.sampled(np.arange(cells.rows), share, self.seed))
        return edges.number_features(cells, columns, self.max_bins, self.crew[2])

    def part(self, examples: Examples) -> Part:
        categories = {index: examples.cells.column(index) for index in self.task.schema.categories}
        return Part(
            examples.target, Binner(self.numbers).codes(examples.cells, self.crew), Cells(len(examples), categories)
        )

    @cached_property
    def everything(self) -> Part:
        return self.part(self.examples)

    def blanks(self) -> NDArray[np.bool_]:
        """Which columns have a blank."""
        blanks, part = np.zeros(len(self.task.schema.columns), bool), self.everything
        blanks[[each.column for each in self.numbers]] = part.number_codes[:, : len(part.target)].min(axis=1) == 0
        for index, cells in part.categories.columns.items():
            blanks[index] = (cells == BLANK).any()
        return blanks

    def held_out_scores(self, run: Run, rounds: int) -> tuple[Examples, NDArray]:
        """The rows that a run on these folds held out, and their scores after `rounds` rounds."""
        folds = cast("Sequence[MemoryFold]", run.folds)
        forests = (Forest.of(booster.rounds[:rounds]) for booster in run.boosters)
        scores = np.hstack([fold.scores_of(forest) for fold, forest in zip(folds, forests, strict=True)])
        if self.validation is not None:
            return self.validation, scores
        rows = np.concatenate([fold.held_out_rows for fold in folds if fold.held_out_rows is not None])
        order = rows.argsort()
        return self.examples.take(rows[order]), scores[:, order]

    def pair(self, columns: tuple[int, int]) -> Pair:
        """Which combinations occur owes nothing to the target, so every fold can use it."""
        return Pair(columns, np.unique(Pair.combine(self.examples.cells, columns)))

    def whole(self, pairs: Sequence[Pair] = ()) -> "MemoryFold":
        """All rows to train on, and the user's validation rows, if any, held out."""
        return MemoryFold(self, None, None, pairs)

    def fold(self, training: NDArray, held_out: NDArray, pairs: Sequence[Pair] = ()) -> "MemoryFold":
        return MemoryFold(self, training, held_out, pairs)


class MemoryFold:
    """Implements `Fold`. Whatever is learnt from the target is learnt from the training rows alone."""

    def __init__(
        self, source: MemoryRows, training_rows: NDArray | None, held_out_rows: NDArray | None, pairs: Sequence[Pair]
    ) -> None:
        self._source, self._training_rows, self.held_out_rows = source, training_rows, held_out_rows
        self.crew, loss, earlier = source.crew, source.task.loss, source.earlier
        self.first_round = len(earlier.forest.rates) if earlier else 0
        if training_rows is None or held_out_rows is None:
            training, held_out = source.everything, source.validation and source.part(source.validation)
            self.objective = source.objective
        else:
            training, held_out = source.everything.take(training_rows), source.everything.take(held_out_rows)
            self.objective = Objective.of(loss, Statistics(training.target.add_up), earlier.start if earlier else None)
        parts = encoding.row_parts(np.arange(len(training.target) if training.categories.columns else 0), source.seed)
        levels = self._level_features(training, parts, pairs)
        self.features: Sequence[Feature] = [*source.numbers, *levels]
        self.layout = Layout.of([feature.bins for feature in self.features])
        self.constraints = feature_constraints(source.constraints, self.features)
        self._binned = BinnedRows.of(training.target, training.codes(levels, self.crew, parts), self.layout, self.crew)
        self._held_out = (held_out.target, held_out.codes(levels, self.crew)) if held_out else None
        self.training_totals = training.totals(loss)
        self.held_out_totals = held_out.totals(loss) if held_out else Totals(1.0, 0.0)

    def _level_features(self, training: Part, parts: NDArray, pairs: Sequence[Pair]) -> list[LevelFeature]:
        if not training.categories.columns:
            return []
        (loss, units), target = (self.objective.loss, self.objective.units), training.target
        _, gradient, curvature = loss.evaluate(target.y, target.scores(self.objective.start))
        terms = np.vstack([curvature.mean(axis=0) * units.curvature, gradient * (units.gradient / loss.outputs)])
        terms = encoding.whole_numbers(target.weighted(terms), len(target))
        columns, features = self._source.task.schema.columns, []
        sources: list[int | Pair] = [*training.categories.columns, *pairs]
        for source in sources:
            if isinstance(source, Pair):
                cells, levels = source.cells(training.categories), len(source.keys)
            else:
                cells, levels = training.categories.column(source), len(columns[source].levels)
            sums = encoding.level_sums(cells, levels, parts, terms)
            features += encoding.level_features(source, sums, self._source.max_bins)
        return features

    def shard(self, trees: int, nodes: int) -> MemoryShard:
        shard = MemoryShard(self._binned, self.objective, trees, nodes, self.crew)
        self._add_earlier_rounds(shard, self._binned.by_feature, self._source.examples, self._training_rows)
        return shard

    def held_out(self, trees: int) -> MemoryScores | None:
        if self._held_out is None:
            return None
        scored = MemoryScores(*self._held_out, self.objective, trees, self.crew)
        examples = self._source.validation if self.held_out_rows is None else self._source.examples
        self._add_earlier_rounds(scored, self._held_out[1], examples, self.held_out_rows)
        return scored

    def scores_of(self, forest: Forest) -> NDArray:
        """The held-out rows' scores under trees that were grown on this fold."""
        scored = self.held_out(1)
        assert scored is not None
        assert self._held_out is not None
        forest.add_to(scored.scores, self._held_out[1], len(self._held_out[0]), self.crew)
        return scored.scores

    def _add_earlier_rounds(
        self, scored: MemoryScores, own_codes: NDArray, examples: Examples | None, rows: NDArray | None
    ) -> None:
        """Where a feature is the same as before, rows keep the codes that they were trained with."""
        if (earlier := self._source.earlier) is None or examples is None:
            return
        cells = examples.cells if rows is None else examples.cells.take(rows)
        codes, own = earlier.binner.codes(cells, self.crew), {each.identity: i for i, each in enumerate(self.features)}
        for line, feature in zip(codes, earlier.features, strict=True):
            if feature.identity in own:
                line[:] = own_codes[own[feature.identity]]
        earlier.forest.add_to(scored.scores, codes, cells.rows, self.crew)
