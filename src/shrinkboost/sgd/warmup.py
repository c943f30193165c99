"""First guesses of centres and scales, from the opening rows. No one row can spoil them."""

import numpy as np
from numpy.typing import NDArray

from shrinkboost.losses import links
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Statistics, Target
from shrinkboost.sgd.batch import Batch

ROWS = 512
_MANY_COLUMNS = 1000  # among so many, most have too few values to show their own scale


def tempered(values: NDArray) -> NDArray:
    """The values, with the outer hundredth at each end, and at least one, drawn in."""
    if len(values) < 10:
        return values
    ordered, outer = np.sort(values), max(len(values) // 100, 1)
    return values.clip(ordered[outer], ordered[-1 - outer])


def filled_columns(batch: Batch, numbers: int) -> dict[int, NDArray]:
    """The finite values of each number column in which fewer than half of them are 0."""
    if batch.dense.shape[1]:
        columns = dict(enumerate(batch.dense.T))
    else:
        slots, values = batch.slots[batch.entries], batch.values[batch.entries]
        rows = np.repeat(np.arange(len(batch)), np.diff(batch.starts))
        found, counts = np.unique(slots, return_counts=True)
        common = found[(2 * counts > len(batch)) & (found < numbers)].tolist()
        columns = {slot: np.bincount(rows[slots == slot], values[slots == slot], len(batch)) for slot in common}
    finite = {slot: column[np.isfinite(column)].astype(np.float64) for slot, column in columns.items()}
    return {slot: column for slot, column in finite.items() if 2 * np.count_nonzero(column) > len(column)}


def least_mean_square(batch: Batch, numbers: int) -> float:
    """A floor under the columns' scales, where there are very many: one tiny value would else get a huge weight."""
    if numbers < _MANY_COLUMNS:
        return 0.0
    own = batch.entries
    sizes = np.abs(np.concatenate([batch.dense.ravel(), batch.values[own][batch.slots[own] < numbers]]))
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    return min(float(np.median(sizes)), 1.0) ** 2 if len(sizes) else 0.0


def target_guard(target: Target, loss: Loss) -> NDArray:
    """The state that `guard.clipped_y` starts from."""
    centre = 0.0 if loss.link == links.LOG else float(np.median(target.y))
    gaps = target.weighted(target.y - centre)
    gaps = tempered(gaps[gaps != 0])
    return np.array([centre, len(gaps), gaps @ gaps])


def starting_scores(target: Target, loss: Loss) -> NDArray:
    if loss.link == links.LOG and not target.y.any():
        return np.zeros(1)
    return np.array(loss.best_constant(Statistics(target.add_up)), np.float64)
