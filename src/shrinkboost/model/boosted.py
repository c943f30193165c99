"""A boosted model: start + the sum of its trees + balance."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.binning import Binner, empty_codes
from shrinkboost.data.cells import BLANK, UNSEEN, Cells
from shrinkboost.data.examples import Task
from shrinkboost.data.features import Feature, NumberFeature
from shrinkboost.data.unfamiliar import warn_unfamiliar
from shrinkboost.machine.team import ALONE, Crew, Team, thread_count
from shrinkboost.model import forest_format
from shrinkboost.model.base import Model
from shrinkboost.model.container import Contents, require
from shrinkboost.model.forest import Forest
from shrinkboost.model.history import History

_CHUNK_CODES = 1 << 20  # binned at a time, so that they are still in cache for the trees
_WORK_TO_SHARE = 500_000  # rows times trees and features; for less, starting a thread costs more than it saves


def merged_features(lists: Sequence[Sequence[Feature]]) -> tuple[tuple[Feature, ...], list[NDArray]]:
    """The distinct features, and for each list the places of its features among them."""
    distinct = {feature.identity: feature for features in lists for feature in features}
    places = {identity: place for place, identity in enumerate(distinct)}
    return tuple(distinct.values()), [np.array([places[each.identity] for each in features], int) for features in lists]


@dataclass(frozen=True, eq=False)
class BoostedModel(Model):
    """`balance` makes a log-link model predict its training total. `blanks` marks the columns that had any."""

    features: tuple[Feature, ...]
    forest: Forest
    start: NDArray[np.float64]
    balance: float
    blanks: NDArray[np.bool_]
    history: History

    kind = "boosted"

    @cached_property
    def binner(self) -> Binner:
        return Binner(self.features)

    def starting_scores(self, rows: int) -> NDArray:
        return self.start.repeat(rows).reshape(len(self.start), rows)

    def cell_scores(self, cells: Cells, n_jobs: int | None = None, quiet: bool = False) -> NDArray:
        if cells.rows * (len(self.forest.trees) + len(self.features)) < _WORK_TO_SHARE:
            scores, strange = self._sum(cells, ALONE)
        else:
            with Team(thread_count(n_jobs)) as team:
                scores, strange = self._sum(cells, team.crew)
        if not quiet:
            self._warn(cells, strange)
        return scores + self.balance if self.balance else scores

    def _sum(self, cells: Cells, crew: Crew) -> tuple[NDArray, Counter[int]]:
        scores = self.starting_scores(cells.rows)
        strange: Counter[int] = Counter()
        step = max(_CHUNK_CODES // (len(self.features) + 1) >> 9, 2) * crew[2] << 8
        codes = empty_codes(len(self.features), min(step, cells.rows))
        for first in range(0, cells.rows if self.features else 0, step):
            chunk = cells if cells.rows <= step else cells.take(slice(first, first + step))
            self.binner.fill(codes, chunk, crew)
            self.forest.add_to(scores, codes, chunk.rows, crew, first)
            self._count_new_blanks(codes[:, : chunk.rows], strange)
        return scores, strange

    def codes(self, cells: Cells, crew: Crew = ALONE) -> NDArray[np.uint8]:
        """All rows' codes at once, with the warning that a prediction would give."""
        codes = self.binner.codes(cells, crew)
        strange: Counter[int] = Counter()
        self._count_new_blanks(codes[:, : cells.rows], strange)
        self._warn(cells, strange)
        return codes

    def staged_scores(self, cells: Cells, offset: NDArray | None) -> Iterator[NDArray]:
        """The scores after each round. The last takes the balance, and so equals `scores`."""
        scores = self.starting_scores(cells.rows)
        for done in self.forest.add_by_round(scores, self.codes(cells), cells.rows):
            yield scores + self.balance * (done == len(self.forest.rates)) + (0.0 if offset is None else offset)

    @cached_property
    def _never_blank(self) -> NDArray[np.bool_]:
        return np.array(
            [isinstance(each, NumberFeature) and not self.blanks[each.column] for each in self.features], bool
        )

    def _count_new_blanks(self, codes: NDArray, strange: Counter[int]) -> None:
        if codes.size and not np.minimum.reduce(codes, None):
            for line in np.flatnonzero((codes.min(axis=1) == 0) & self._never_blank).tolist():
                strange[line] += int((codes[line] == 0).sum())

    def _warn(self, cells: Cells, blanks_by_feature: Counter[int]) -> None:
        if not (blanks_by_feature or self.task.schema.categories):
            return
        unseen = {}
        blanks = {self.features[line].columns[0]: count for line, count in blanks_by_feature.items()}
        for index in self.task.schema.categories:
            unseen[index] = np.count_nonzero(cells.column(index) == UNSEEN)
            blanks[index] = 0 if self.blanks[index] else int(np.count_nonzero(cells.column(index) == BLANK))
        warn_unfamiliar(self.task.schema.columns, unseen, blanks)

    @cached_property
    def gains(self) -> NDArray:
        """Each column's share of the fall in loss that the splits promised."""
        forest, gains = self.forest, np.zeros(len(self.task.schema.columns))
        weights = forest.places["factor"].repeat(2 * forest.trees["leaves"] - 1) * forest.nodes["gain"]
        for feature, gain in zip(
            self.features, np.bincount(forest.nodes["feature"], weights, len(self.features)), strict=False
        ):
            gains[list(feature.columns)] += gain / len(feature.columns)
        return gains / (gains.sum() or 1.0)

    def contents(self) -> Contents:
        features, history = forest_format.feature_contents(self.features), self.history.contents()
        arrays = {"start": self.start, "balance": np.array([self.balance]), "blanks": self.blanks}
        arrays |= features.arrays | forest_format.forest_arrays(self.forest) | history.arrays
        return Contents(features.header | history.header, arrays)

    @classmethod
    def from_contents(cls, task: Task, settings: dict[str, Any], contents: Contents) -> Self:
        features = forest_format.read_features(contents, task.schema)
        forest = forest_format.read_forest(contents, len(features), task.loss.outputs)
        start, balance = (
            contents.array("start", np.float64, task.loss.outputs),
            contents.array("balance", np.float64, 1),
        )
        blanks = contents.array("blanks", np.bool_, len(task.schema.columns))
        require(not any(task.schema.columns[i].buckets for i in task.schema.categories), "its trees read hashed text")
        require(features or not len(forest.trees), "it has trees but no features")
        return cls(task, settings, features, forest, start, float(balance[0]), blanks, History.from_contents(contents))
