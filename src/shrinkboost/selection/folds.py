"""Which rows are held out when. A row's fold follows from its number and small sums, not from where it is stored."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.exact import derive_seed, draws

BUCKETS = 64  # paired errors come from leaving out each of this many buckets of rows
GROUP_SLOTS = 1 << 14  # groups are hashed into slots, which are then dealt to the folds


def strata_edges(y: NDArray, classes: int) -> NDArray:
    """Each class is a stratum. Numbers are cut at quantiles of a sample, closer in the tail, where losses are large."""
    if classes:
        return np.arange(classes - 1) + 0.5
    return np.unique(np.quantile(y, [0.2, 0.4, 0.6, 0.8, 0.9, 0.97, 0.99, 0.997], method="lower"))


def stratified(strata: NDArray, before: NDArray, count: int, seed: int) -> NDArray:
    """Line all rows up by stratum, and deal each hand of `count` rows to the folds, from a random one on.

    `before` has, for each stratum, how many rows stand in line ahead of the first of these.
    """
    order, sizes = np.argsort(strata.astype(np.int16), kind="stable"), np.bincount(strata, minlength=len(before))
    places = np.empty(len(strata), np.int64)
    places[order] = np.arange(len(strata)) + (before - (sizes.cumsum() - sizes)).repeat(sizes)
    return (places + draws(places // count, derive_seed(seed, "folds"))) % count


def group_slots(groups: NDArray, seed: int) -> NDArray:
    return (draws(groups, derive_seed(seed, "groups")) % GROUP_SLOTS).astype(np.intp)


def deal_slots(sizes: NDArray, count: int) -> NDArray:
    """A fold for each slot, given its count of rows: the largest first, each to the fold that has least so far."""
    folds, filled = np.zeros(len(sizes), np.int64), [0] * count
    for slot in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        folds[slot] = fold = filled.index(min(filled))
        filled[fold] += int(sizes[slot])
    return folds


def buckets(keys: NDArray, seed: int) -> NDArray[np.uint8]:
    """`keys` are the rows' groups, or else their numbers."""
    return (draws(keys, derive_seed(seed, "buckets")) % BUCKETS).astype(np.uint8)


@dataclass(frozen=True)
class Split:
    """Hold out the rows of one fold, and train on the others or, if `forward`, on those of earlier folds."""

    fold: int
    forward: bool = False

    def training(self, folds: NDArray) -> NDArray[np.bool_]:
        return folds < self.fold if self.forward else folds != self.fold

    def held_out(self, folds: NDArray) -> NDArray[np.bool_]:
        return folds == self.fold


@dataclass(frozen=True)
class ListedSplit:
    """A user's own, as a mark for every row. `folds` then holds the rows' numbers."""

    in_training: NDArray[np.bool_]
    in_held_out: NDArray[np.bool_]

    def training(self, folds: NDArray) -> NDArray[np.bool_]:
        return self.in_training[folds]

    def held_out(self, folds: NDArray) -> NDArray[np.bool_]:
        return self.in_held_out[folds]
