"""A fit's rows as the search sees them: binned once, and offered in folds."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data import edges
from shrinkboost.data.binning import Binner
from shrinkboost.data.examples import Examples
from shrinkboost.data.features import NumberFeature, Pair
from shrinkboost.errors import SettingError
from shrinkboost.machine.exact import exact_sum
from shrinkboost.machine.team import Crew
from shrinkboost.model.boosted import BoostedModel
from shrinkboost.selection.folds import strata_edges
from shrinkboost.selection.trial import Folds, Trial
from shrinkboost.settings.boost import BoostSettings
from shrinkboost.training import division
from shrinkboost.training.constraints import column_constraints
from shrinkboost.training.fold import Common, PagedFold, statistics_of
from shrinkboost.training.page import Page
from shrinkboost.training.prepare import in_units_of
from shrinkboost.training.source import Source

_PAIRED_COLUMNS, _MANY_LEVELS = 9, 50  # pairs are tried among this many columns at most, of at least so many levels


class PagedRows:
    """Implements `Rows`. `earlier` is the model that a warm start goes on from."""

    def __init__(
        self, settings: BoostSettings, source: Source, validation: Source | None, earlier: BoostedModel | None,
        crew: Crew, seed: int,
    ) -> None:  # fmt: skip
        self.task, self.count, self.seed, self.has_validation = source.task, source.count, seed, validation is not None
        self._settings, self._source, self._validation = settings, source, validation
        schema, constraints = self.task.schema, column_constraints(settings, self.task)
        ordered = [index for index, column in enumerate(schema.columns) if column.kind != "category"]
        numbers = edges.number_features(source.at_hand.cells, source.sample, ordered, settings.max_bins, crew[2])
        self._common = Common(self.task, numbers, constraints, settings.max_bins, crew, earlier)
        inherited = [each for each in (earlier.features if earlier else ()) if isinstance(each, NumberFeature)]
        binned = list({each.identity: each for each in (*numbers, *inherited)}.values())
        self._pages = source.pages(binned, crew)
        self.objective, self._validation_pages = self._common.objective(statistics_of(self._pages)), None
        if validation is not None:
            scaled = in_units_of(validation, 1 / self.objective.units.weight)
            self._validation_pages = scaled.pages(binned, crew).derive(Page.with_buckets)

    def blanks(self) -> NDArray[np.bool_]:
        """Which columns have a blank."""
        return np.asarray(self._pages.total(Page.blanks, len(self.task.schema.columns)) > 0)

    @cached_property
    def pairs(self) -> Sequence[Pair]:
        """Which combinations occur owes nothing to the target, so every fold can use them."""
        columns, groups = self.task.schema.columns, self._common.constraints.groups
        many = [index for index in self.task.schema.categories if len(columns[index].levels) >= _MANY_LEVELS]
        chosen = sorted(sorted(many, key=lambda index: -len(columns[index].levels))[:_PAIRED_COLUMNS])
        allowed = [pair for pair in combinations(chosen, 2) if not len(groups) or groups[:, pair].all(axis=1).any()]
        return [Pair(pair, np.unique(np.concatenate(self._pages.gather(Page.pair_keys, pair)))) for pair in allowed]

    def whole(self, paired: bool = False) -> Folds:
        fold = PagedFold(
            self._common, self._pages, self._validation_pages, self.pairs if paired else (), self.objective
        )
        return Folds([fold], "the validation rows" if self.has_validation else "", complete=True)

    def folds(self, count: int, used: int | None = None, share: float = 1.0, paired: bool = False) -> Folds:
        pairs = self.pairs if paired else ()
        if self.has_validation:
            if share >= 1:
                return self.whole(paired)
            pages = self._pages.derive(Page.with_folds, lambda page: np.ones(len(page), bool))
            fold = PagedFold(self._common, pages.derive(Page.select, np.asarray, share), self._validation_pages, pairs)
            return Folds([fold], "the validation rows", complete=False)
        divided = self._divide(count)
        splits = divided.splits[-used:] if used else divided.splits
        select = partial(divided.pages.derive(Page.with_pairs, pairs).derive, Page.select)
        folds = [PagedFold(self._common, select(s.training, share), select(s.held_out, share), pairs) for s in splits]
        every = len(splits) == len(divided.splits)
        words = divided.words if every else f"{len(splits)} of the folds of {divided.words}"
        return Folds(folds, words, every and share >= 1 and divided.partitions, (divided, splits))

    def _divide(self, count: int) -> division.Division:
        source, cv = self._source, self._settings.cv
        if not isinstance(cv, str | int | np.integer):
            self.require_in_memory("A splitter as cv", "a number of folds")
            return division.by_splitter(self._pages, cv, source.at_hand, source.given_rows)
        count = count if isinstance(cv, str) else int(cv)
        if self._settings.time is not None:
            return division.by_time(self._pages, count, self._settings.groups is not None)
        if self._settings.groups is not None:
            return division.by_group(self._pages, count)
        classes = 0 if self.task.classes is None else len(self.task.classes)
        strata = strata_edges(source.at_hand.target.y[source.sample], classes)
        return division.by_stratum(self._pages, strata, count, self.seed)

    def require_in_memory(self, what: str, instead: str) -> None:
        if not all(each.in_memory for each in (self._source, self._validation) if each):
            raise SettingError(f"{what} needs all rows in memory. Use {instead}.")

    def balance(self, model: BoostedModel) -> float:
        """The constant that makes a log-link model's total over these rows the observed one."""

        def totals(page: Page, *parts: Any) -> NDArray:
            predicted = np.exp(page.scores(*parts)[0])
            return np.array([exact_sum(page.target.weighted(line)) for line in (page.target.y, predicted)])

        observed, predicted = self._pages.total(totals, model.start, model.features, model.forest)
        return float(np.log(float(observed / predicted))) if observed > 0 else 0.0

    def held_out_scores(self, trial: Trial) -> tuple[Examples, NDArray]:
        """The rows at hand that a trial held out, and their scores at its best round."""
        examples = (self._validation or self._source).at_hand
        earlier, crew = self._common.earlier, self._common.crew
        scores, marked = np.empty((self.task.loss.outputs, len(examples))), np.zeros(len(examples), bool)
        for fold, forest, rows in zip(
            trial.folds.each, trial.forests, self._held_out_at_hand(trial.folds), strict=True
        ):
            part = examples if len(rows) == len(examples) else examples.take(rows)
            own = part.target.scores(fold.objective.start)
            for features, trees in [
                *([(earlier.features, earlier.forest)] if earlier else []),
                (fold.features, forest),
            ]:
                trees.add_to(own, Binner(features).codes(part.cells, crew), len(part), crew)
            scores[:, rows], marked[rows] = own, True
        return (examples, scores) if marked.all() else (examples.take(np.flatnonzero(marked)), scores[:, marked])

    def _held_out_at_hand(self, folds: Folds) -> list[NDArray]:
        if self._validation is not None:
            return [np.arange(len(self._validation.at_hand))]
        divided, splits = folds.origin
        numbers = self._source.of_rows_at_hand(divided.pages, "folds")
        return [np.flatnonzero(split.held_out(numbers)) for split in splits]
