"""A page: a run of training rows, binned, and everything that is done to them before and after boosting.

Rows in memory are one page. Methods return either a new page, or sums that merge with other pages' by addition.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data import edges, encoding
from shrinkboost.data.binning import Binner, empty_codes
from shrinkboost.data.cells import BLANK, Cells
from shrinkboost.data.examples import Examples
from shrinkboost.data.features import Feature, NumberFeature, Pair
from shrinkboost.losses.target import Target
from shrinkboost.machine.team import Crew
from shrinkboost.model.forest import Forest
from shrinkboost.selection import folds
from shrinkboost.shards.protocol import Objective


@dataclass(frozen=True)
class Page:
    """`number_codes` has a line for each of `numbers`. They owe nothing to the target, so folds share them."""

    number: int
    first_row: int  # among the rows of all pages
    crew: Crew
    seed: int
    target: Target
    numbers: Sequence[NumberFeature]
    number_codes: NDArray[np.uint8]
    categories: Cells
    groups: NDArray | None = None
    time: NDArray | None = None
    folds: NDArray | None = None
    buckets: NDArray | None = None

    @classmethod
    def of(
        cls, examples: Examples, numbers: Sequence[NumberFeature], categories: Sequence[int], crew: Crew, seed: int,
        number: int = 0, first_row: int = 0,
    ) -> Page:  # fmt: skip
        cells = Cells(len(examples), {index: examples.cells.column(index) for index in categories})
        codes = Binner(numbers).codes(examples.cells, crew)
        return cls(
            number, first_row, crew, seed, examples.target, numbers, codes, cells, examples.groups, examples.time
        )

    def __len__(self) -> int:
        return len(self.target)

    @property
    def row_numbers(self) -> NDArray:
        return np.arange(self.first_row, self.first_row + len(self))

    def add_up(self, function: Callable[[Target], Any]) -> Any:
        return self.target.add_up(function)

    def add_up_times(self, function: Callable[[Target], Any]) -> Any:
        return Target(np.asarray(self.time, np.float64)).add_up(function)

    def blanks(self, columns: int) -> NDArray[np.int64]:
        """1 for each column that has a blank."""
        blanks = np.zeros(columns, np.int64)
        blanks[[each.column for each in self.numbers]] = self.number_codes[:, : len(self)].min(axis=1, initial=1) == 0
        for index, cells in self.categories.columns.items():
            blanks[index] = (cells == BLANK).any()
        return blanks

    def pair_keys(self, columns: tuple[int, int]) -> NDArray:
        return np.unique(Pair.combine(self.categories, columns))

    def with_pairs(self, pairs: Sequence[Pair]) -> Page:
        """Looked up once for all folds."""
        cells = {pair: pair.cells(self.categories) for pair in pairs}
        return replace(self, categories=Cells(len(self), self.categories.columns | cells))

    def with_buckets(self) -> Page:
        return replace(self, buckets=folds.buckets(self.row_numbers if self.groups is None else self.groups, self.seed))

    def with_folds(self, assign: Callable[[Page], NDArray]) -> Page:
        return replace(self.with_buckets(), folds=assign(self))

    def select(self, marks: Callable[[NDArray], NDArray], share: float) -> Page:
        """The rows whose fold is marked, or a random share of them. Their numbers are lost; see `renumbered`."""
        assert self.folds is not None
        assert self.buckets is not None
        rows = np.flatnonzero(marks(self.folds))
        rows = rows if share >= 1 else rows[edges.sampled(rows + self.first_row, share, self.seed)]
        codes = empty_codes(len(self.numbers), len(rows))
        for source, line in zip(self.number_codes, codes, strict=True):
            source.take(rows, out=line[: len(rows)], mode="clip")
        parts = self.target.take(rows), self.numbers, codes, self.categories.take(rows)
        return Page(self.number, 0, self.crew, self.seed, *parts, buckets=self.buckets[rows])

    def renumbered(self, first_rows: Sequence[int]) -> Page:
        return replace(self, first_row=first_rows[self.number])

    def level_sums(self, objective: Objective, sources: dict[int | Pair, int]) -> NDArray:
        """An array of arrays: `encoding.level_sums` for each source, given with its count of levels.

        Each has its lines last, as in memory. A pickle may lose any other order, and later sums' rounding follows it.
        """
        loss, units, target = objective.loss, objective.units, self.target
        _, gradient, curvature = loss.evaluate(target.y, target.scores(objective.start))
        terms = np.vstack([curvature.mean(axis=0) * units.curvature, gradient * (units.gradient / loss.outputs)])
        terms = encoding.whole_numbers(target.weighted(terms), objective.rows)
        parts, sums = encoding.row_parts(self.row_numbers, self.seed), np.empty(len(sources), object)
        for place, (source, levels) in enumerate(sources.items()):
            cells = source.cells(self.categories) if isinstance(source, Pair) else self.categories.column(source)
            sums[place] = encoding.level_sums(cells, levels, parts, terms).transpose(1, 2, 0)
        return sums

    def codes(self, features: Sequence[Feature], training: bool = False) -> NDArray[np.uint8]:
        """As a prediction would make them or, for `training`, without each row's own target; see `LevelFeature`."""
        lines = {each.identity: line for line, each in enumerate(self.numbers)}
        found = [lines[each.identity] if isinstance(each, NumberFeature) else None for each in features]
        if found == list(range(len(features))):
            return self.number_codes[: len(features)]
        codes = empty_codes(len(features), len(self))
        for line, source in zip(codes, found, strict=True):
            if source is not None:
                line[:] = self.number_codes[source]
        parts = encoding.row_parts(self.row_numbers, self.seed) if training else None
        Binner(features).fill_levels(codes, self.categories, parts)
        return codes

    def scores(self, start: NDArray, features: Sequence[Feature], forest: Forest, training: bool = False) -> NDArray:
        scores = self.target.scores(start)
        forest.add_to(scores, self.codes(features, training), len(self), self.crew)
        return scores
