"""Dividing a fit's rows into folds: by stratum, by group, by time, or as the user's splitter says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.examples import Examples
from shrinkboost.errors import DataError, SettingError
from shrinkboost.losses.target import Statistics
from shrinkboost.selection import folds
from shrinkboost.selection.folds import ListedSplit, Split
from shrinkboost.shards.pool import Pool
from shrinkboost.training.page import Page

_NO_FOLD = 1 << 14  # of a row that is neither trained on nor held out


@dataclass(frozen=True)
class Division:
    """`partitions` says that each row is held out once, by a fold that trains on all the others."""

    pages: Pool[Page]
    splits: Sequence[Split | ListedSplit]
    words: str
    partitions: bool = True


def _divided(pages: Pool[Page], assign: Callable[[Page], NDArray]) -> Pool[Page]:
    return pages.derive(Page.with_folds, lambda page: assign(page).astype(np.int16))


def by_stratum(pages: Pool[Page], edges: NDArray, count: int, seed: int) -> Division:
    sizes = np.array(
        pages.gather(lambda page: np.bincount(edges.searchsorted(page.target.y), minlength=len(edges) + 1))
    )
    in_line = sizes.T.ravel()
    before, count = (in_line.cumsum() - in_line).reshape(-1, len(sizes)).T, min(count, int(sizes.sum()))
    divided = _divided(
        pages, lambda page: folds.stratified(edges.searchsorted(page.target.y), before[page.number], count, seed)
    )
    return Division(divided, [Split(fold) for fold in range(count)], f"{count}-fold cross-validation")


def _slots(page: Page) -> NDArray:
    return folds.group_slots(np.asarray(page.groups), page.seed)


def by_group(pages: Pool[Page], count: int) -> Division:
    sizes = pages.total(lambda page: np.bincount(_slots(page), minlength=folds.GROUP_SLOTS))
    if (count := min(count, int(np.count_nonzero(sizes)))) < 2:
        raise DataError("All rows are in one group, so none can be held out. Leave out groups, or pass X_val.")
    dealt = folds.deal_slots(sizes, count)
    divided = _divided(pages, lambda page: dealt[_slots(page)])
    return Division(divided, [Split(fold) for fold in range(count)], f"{count}-fold cross-validation over whole groups")


def by_time(pages: Pool[Page], count: int, grouped: bool) -> Division:
    """The later half of the rows forms `count` blocks, each judged by trees that saw only earlier rows."""
    times = Statistics(partial(pages.total, Page.add_up_times))
    ends = np.unique([times.quantile(lambda part: part.y, 0.5 + 0.5 * fold / count) for fold in range(count)])
    if not times.mean(lambda part: part.y > ends[0]):  # over half of the rows share the last time
        ends = np.nextafter(ends, -np.inf)

    def block(page: Page) -> NDArray:
        return ends.searchsorted(np.asarray(page.time, np.float64))

    assign = _first_block_of_group(pages, block) if grouped else block
    sizes = pages.total(lambda page: np.bincount(assign(page), minlength=_NO_FOLD + 1))[: len(ends) + 1]
    splits = [Split(fold, forward=True) for fold in np.flatnonzero(sizes)[1:].tolist()]
    if not splits:
        cause = "No group first appears in the later half of the time" if grouped else "All rows have the same time"
        raise DataError(f"{cause}, so none can be held out. Leave out {'groups or ' * grouped}time, or pass X_val.")
    return Division(_divided(pages, assign), splits, f"{len(splits)} folds, each later than its training rows", False)


def _first_block_of_group(pages: Pool[Page], block: Callable[[Page], NDArray]) -> Callable[[Page], NDArray]:
    """Only a group's rows in the block where it first appears take part, so no group is on both sides of a split."""

    def firsts(groups: NDArray, blocks: NDArray) -> NDArray:
        order = np.lexsort((blocks, groups))
        return np.array([groups, blocks])[:, order[np.unique(groups[order], return_index=True)[1]]]

    groups, first = firsts(*np.hstack(pages.gather(lambda page: firsts(np.asarray(page.groups), block(page)))))
    return lambda page: np.where(first[groups.searchsorted(page.groups)] == block(page), block(page), _NO_FOLD)


def by_splitter(pages: Pool[Page], cv: Any, examples: Examples, given_rows: int) -> Division:
    """A splitter counts the rows as the user gave them, those of no weight included."""
    kept = np.asarray(examples.row_numbers)
    nearest = np.minimum(kept.searchsorted(np.arange(given_rows)), len(kept) - 1)
    splits = []
    try:
        groups = None if examples.groups is None else examples.groups[nearest]
        for sides in (
            cv.split(np.empty((given_rows, 1)), examples.target.y[nearest], groups) if hasattr(cv, "split") else cv
        ):
            marks = np.zeros((2, given_rows), bool)
            marks[0, sides[0]] = marks[1, sides[1]] = True
            splits.append(ListedSplit(*marks[:, kept]))
    except (ValueError, TypeError, IndexError) as error:
        raise SettingError(f"cv could not split the rows: {error}") from error
    if not splits or any((split.in_training & split.in_held_out).any() for split in splits):
        raise SettingError("cv must give at least one split, and no row may be on both sides of one.")
    if groups is not None and any(
        np.isin(groups[kept][s.in_held_out], groups[kept][s.in_training]).any() for s in splits
    ):
        raise SettingError("cv puts a group on both sides of a split. Use a splitter for groups, or a number of folds.")
    once = (np.sum([split.in_held_out for split in splits], axis=0) == 1).all()
    partitions = bool(once) and all((split.in_training | split.in_held_out).all() for split in splits)
    divided = pages.derive(Page.with_folds, lambda page: page.row_numbers)
    return Division(divided, splits, f"the {len(splits)} splits of cv", partitions)
