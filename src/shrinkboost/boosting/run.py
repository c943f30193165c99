"""A run: one booster for each fold, kept in step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, repeat
from typing import Any, Protocol

from numpy.typing import NDArray

from shrinkboost.boosting.booster import Booster, Ground
from shrinkboost.boosting.journal import Record, ResumedBooster
from shrinkboost.boosting.shape import Shape
from shrinkboost.data.features import Feature
from shrinkboost.losses.target import Target
from shrinkboost.machine.exact import derive_seed
from shrinkboost.model.forest import Forest


@dataclass(frozen=True)
class Totals:
    """What turns a sum of the formula over some rows into their mean metric."""

    weight: float
    floor: float


class Fold(Ground, Protocol):
    """Training rows, the features learnt from them, and perhaps rows held out."""

    features: Sequence[Feature]
    training_totals: Totals
    held_out_totals: Totals
    first_round: int  # above 0 under a warm start

    def bucket_sums(self, forest: Forest) -> NDArray:
        """Under trees grown on this fold, the held-out rows' weighted metric, and their weight: (2, buckets)."""

    def held_out_rows(self) -> tuple[Target, NDArray]:
        """The held-out rows' target and buckets. They must be in memory."""


class Run:
    """The folds take the shapes in turn. `records` are those of the same run, if it was begun before."""

    def __init__(
        self,
        folds: Sequence[Fold],
        shapes: Sequence[Shape],
        rate: Callable[[int], float],
        largest_step: float,
        seed: int,
        records: Sequence[Record] = (),
    ) -> None:
        self._folds, self._rate = folds, rate
        kinds: Any = [partial(ResumedBooster, record) for record in records] or repeat(Booster)
        self.boosters: list[Booster] = [
            kind(fold, shape, largest_step, derive_seed(seed, number), fold.first_round)
            for number, (fold, shape, kind) in enumerate(zip(folds, cycle(shapes), kinds, strict=False))
        ]
        self.rounds = 0
        self.training_curve: list[float] = []  # the metric before any round, and then after each
        self.held_out_curve: list[float] = []  # likewise, over all folds' held-out rows; empty if there are none
        self._extend_curves()

    def advance(self, count: int) -> None:
        """Each fold takes its rounds in one go, while its rows are in cache."""
        first = self._folds[0].first_round + self.rounds
        rates = [self._rate(number) for number in range(first, first + count)]
        for booster in self.boosters:
            for rate in rates:
                booster.add_round(rate)
        self.rounds += count
        self._extend_curves()

    def _extend_curves(self) -> None:
        scale, done = self._folds[0].objective.loss.scale, len(self.training_curve)
        for curve, sums, totals in (
            (self.training_curve, [b.training_losses for b in self.boosters], [f.training_totals for f in self._folds]),
            (self.held_out_curve, [b.held_out_losses for b in self.boosters], [f.held_out_totals for f in self._folds]),
        ):
            floor, weight = sum(each.floor for each in totals), sum(each.weight for each in totals)
            curve += [scale * (sum(same) - floor) / weight for same in zip(*(own[done:] for own in sums), strict=True)]
