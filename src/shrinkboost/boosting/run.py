"""A run: one booster for each fold, kept in step, and the rule that stops them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from shrinkboost.boosting.booster import Booster, Ground
from shrinkboost.boosting.shape import Shape
from shrinkboost.data.features import Feature
from shrinkboost.machine.exact import derive_seed
from shrinkboost.model.boosted import merged_features
from shrinkboost.model.forest import Forest, Round, Term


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


class Run:
    def __init__(
        self, folds: Sequence[Fold], shape: Shape, rate: Callable[[int], float], largest_step: float, seed: int
    ) -> None:
        self.folds, self.shape, self.rate = folds, shape, rate
        self.boosters = [
            Booster(fold, shape, largest_step, derive_seed(seed, number), fold.first_round)
            for number, fold in enumerate(folds)
        ]
        self.rounds = 0

    def advance(self, count: int) -> None:
        """Each fold takes its rounds in one go, while its rows are in cache."""
        first = self.folds[0].first_round + self.rounds
        rates = [self.rate(number) for number in range(first, first + count)]
        for booster in self.boosters:
            for rate in rates:
                booster.add_round(rate)
        self.rounds += count

    def _curve(self, sums: list[list[float]], totals: list[Totals]) -> NDArray:
        floor, weight = sum(each.floor for each in totals), sum(each.weight for each in totals)
        return self.folds[0].objective.loss.scale * (np.sum(sums, axis=0) - floor) / weight

    def training_curve(self) -> NDArray:
        return self._curve([each.training_losses for each in self.boosters], [f.training_totals for f in self.folds])

    def held_out_curve(self) -> NDArray:
        """The metric over all held-out rows, before any round and after each; empty if there are none."""
        return self._curve([each.held_out_losses for each in self.boosters], [f.held_out_totals for f in self.folds])

    def average(self, rounds: int) -> tuple[tuple[Feature, ...], Forest]:
        """The first `rounds` rounds of all folds as one forest, in which each round is the mean of the folds'."""
        features, places = merged_features([fold.features for fold in self.folds])
        share = 1 / len(self.folds)
        forests = (
            Forest.of(booster.rounds[:rounds]).renumbered(own)
            for booster, own in zip(self.boosters, places, strict=True)
        )
        if share == 1:
            return features, next(forests)
        merged = [
            Round(same[0].rate, [Term(tree, step, share) for each in same for tree, step, _ in each.terms])
            for same in zip(*(forest.rounds() for forest in forests), strict=True)
        ]
        return features, Forest.of(merged)
