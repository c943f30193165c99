"""First guesses of centres and scales, from the opening rows. No one row can spoil them."""

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import DataError
from shrinkboost.losses import formulas, links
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


def checked_guard(target: Target, loss: Loss) -> NDArray:
    """Under the identity link the weights are in the target's unit, which float32 must be able to hold."""
    gaps = np.abs(target.y - np.median(target.y))
    spread = np.median(gaps[gaps > 0]) if np.count_nonzero(gaps) > 2 else 1.0
    if loss.link == links.IDENTITY and not 1e-20 < spread < 1e20:
        raise DataError(
            f"The target varies by about {spread:.1g}. Change its unit, to bring that within 1e-20 to 1e20."
        )
    return target_guard(target, loss)


def settled(target: Target, loss: Loss) -> Loss:
    """Only Huber's delta comes from the opening rows. Other losses must not judge the whole target by them."""
    return loss.settled(Statistics(target.add_up)) if loss.formula == formulas.HUBER else loss


def starting_scores(target: Target, loss: Loss) -> NDArray:
    if loss.link == links.LOG and not target.y.any():
        return np.zeros(1)
    return np.array(loss.best_constant(Statistics(target.add_up)), np.float64)
