"""Learners that part from one state, learn from rows of their own, and are then averaged into one."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.sgd import warmup
from shrinkboost.sgd.batch import Batch
from shrinkboost.sgd.lanes import LaneLearner
from shrinkboost.sgd.learner import Learner
from shrinkboost.sgd.scaling import LANES
from shrinkboost.sgd.sweep import mass

_NEVER = 1 << 60


def first_values(batch: Batch) -> NDArray:
    """For each dense column, its first value that is not blank, if it has one."""
    if not len(batch):
        return np.full(batch.dense.shape[1], np.nan)
    return batch.dense[np.isfinite(batch.dense).argmax(axis=0), np.arange(batch.dense.shape[1])]


def agree(learner: Learner, opening: Batch, firsts: NDArray, slots: int) -> None:
    """Settle the centres, scales and loss that all copies must share. `firsts` has lines of `first_values`."""
    learner.racing = False
    if isinstance(learner, LaneLearner):
        learner.slots.reserve(slots)
        learner.begin(opening)
        if firsts.shape[1]:
            learner.slots.centre_latecomers(firsts)
    else:
        learner.loss = warmup.settled(opening.target, learner.loss)


def learn_apart(learner: Learner, batches: Iterable[Batch], slots: int) -> Learner:
    """With no review, which would move this copy's centres away from the others'."""
    if isinstance(learner, LaneLearner):
        learner.next_review = _NEVER
    for batch in filter(len, batches):
        learner = learner.learn(batch, slots, learner.loss)
        if isinstance(learner, LaneLearner):
            learner.slots.forget()
    return learner


def _blend(owners: Sequence[Any], names: Sequence[str], shares: NDArray) -> None:
    """Into the first owner's arrays."""
    for name in names:
        arrays = [getattr(owner, name) for owner in owners]
        arrays[0][...] = sum(share * array for share, array in zip(shares.tolist(), arrays, strict=True))


def averaged(before: Learner, copies: Sequence[Any]) -> Learner:
    """Each copy counts by the rows that it has learnt from since `before`."""
    if not (copies := [each for each in copies if each.rows > before.rows]):
        return before
    rows, merged = np.array([each.rows - before.rows for each in copies]), copies[0]
    shares = rows / rows.sum()
    updates = round(shares @ [each.updates for each in copies])
    if isinstance(before, LaneLearner):
        _average_lanes(before, copies, shares, updates)
    else:
        for each in copies:
            each.lines[:-1] *= each.running[0]
            each.running[0] = 1
        _blend(copies, ("lines", "running"), shares)
    merged.rows, merged.updates = before.rows + int(rows.sum()), updates
    if isinstance(merged, LaneLearner):
        merged.review()
    return merged


def _average_lanes(before: LaneLearner, copies: Sequence[LaneLearner], shares: NDArray, updates: int) -> None:
    merged, slots = copies[0], [each.slots for each in copies]
    for each in copies:  # a lag is in units of its own learner's mass
        each.slots.lines[..., LANES:] *= mass.py_func(updates / each.updates) / mass.py_func(1)  # type: ignore[attr-defined]
    _blend(copies, ("guard", "losses", "weights", "moving", "tallied"), shares)
    _blend(slots, ("lines", "credits", "moments", "block"), shares)
    merged.slots.mark_block()
    merged.slots.rows = round(shares @ [each.rows for each in slots])
    merged.largest_y = max(each.largest_y for each in copies)
    for name in ("passed_over", "clipped"):
        earlier = getattr(before, name)
        setattr(merged, name, earlier + sum(getattr(each, name) - earlier for each in copies))
