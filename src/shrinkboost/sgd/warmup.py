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


def _tempered(lines: NDArray) -> NDArray:
    """Each line of ten values or more has its outer hundredth at each end, and at least one, drawn in. NaN stays."""
    if lines.shape[1] < 10:
        return lines
    ordered, counts = np.sort(lines), np.count_nonzero(lines == lines, axis=1, keepdims=True)
    outer = np.maximum(counts // 100, counts >= 10)
    return lines.clip(np.take_along_axis(ordered, outer, 1), np.take_along_axis(ordered, counts - 1 - outer, 1))


def _common_columns(batch: Batch, numbers: int) -> tuple[NDArray, NDArray]:
    """The slots of the number columns that most rows hold, and a line of values for each."""
    if batch.dense.shape[1]:
        return np.arange(batch.dense.shape[1]), np.array(batch.dense.T, np.float64, order="C")
    slots, values = batch.slots[batch.entries], batch.values[batch.entries]
    found, counts = np.unique(slots, return_counts=True)
    common = found[(2 * counts > len(batch)) & (found < numbers)]
    rows, own = np.repeat(np.arange(len(batch)), np.diff(batch.starts)), np.isin(slots, common)
    lines = np.zeros((len(common), len(batch)))
    np.add.at(lines, (common.searchsorted(slots[own]), rows[own]), values[own])
    return common, lines


def filled_columns(batch: Batch, numbers: int, centred: bool) -> tuple[NDArray, NDArray, NDArray]:
    """The slots, centres and spreads of the number columns in which fewer than half of the finite values are 0."""
    slots, lines = _common_columns(batch, numbers)
    known = np.isfinite(lines)
    lines[~known] = np.nan
    filled = 2 * np.count_nonzero(lines == 0, axis=1) < np.count_nonzero(known, axis=1)
    lines, known = _tempered(lines[filled]), known[filled]
    least, most = np.fmin.reduce(lines, axis=1), np.fmax.reduce(lines, axis=1)
    centres = np.where(least < most, lines.mean(axis=1, where=known), least) * centred
    sizes = np.maximum(most - centres, centres - least)  # dividing by which, no square overflows
    lines -= centres[:, None]
    lines /= np.where(sizes > 0, sizes, 1)[:, None]
    return slots[filled], centres, sizes * np.sqrt(np.square(lines, out=lines).mean(axis=1, where=known))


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
    gaps = _tempered(gaps[gaps != 0][None])[0]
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
