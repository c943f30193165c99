"""All that the lanes keep for each slot: weights, moments, and the dense block's centres."""

import math

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import DataError
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.lanes import count_true, load, store, where
from shrinkboost.machine.pointers import aligned
from shrinkboost.model.container import Contents, require
from shrinkboost.sgd import warmup
from shrinkboost.sgd.batch import Batch
from shrinkboost.sgd.learner import restore_like
from shrinkboost.sgd.scaling import COUNT, LANES, LINE, MOMENTS, SETTLED, SQUARES, SUM, Scales

_MARGIN = 128  # bytes: processors fetch cache lines in pairs
_IN_CACHE = 2048  # slots
_REMEMBERED = 1 << 23  # rows; float32 cannot count far past this


def _aligned(*shape: int, dtype: type = np.float32) -> NDArray:
    """Zeros on cache lines of their own, so that writes beside them do not slow a thread that uses them."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return aligned(1, size, np.zeros(size + 4 * _MARGIN, np.uint8)[_MARGIN:]).view(dtype).reshape(shape)


@kernel
def _copy_lane(halves: NDArray, source: int, chosen: NDArray) -> None:
    mask = load(chosen, 0, LANES) > 0
    for i in range(0, len(halves), LANES):
        store(halves, i, where(mask, halves[i + source], load(halves, i, LANES)))


@kernel
def _lanes_agree(bits: NDArray) -> bool:
    for i in range(0, len(bits), LANES):  # noqa: SIM110
        if count_true(load(bits, i, LANES) == bits[i]) < LANES:
            return False
    return True


@inlined
def _average(lines: NDArray, slot: int, output: int, lane: int, unlag: float, credited: bool) -> float:
    moving = np.float64(lines[slot, output, lane])
    return 0.0 if credited and moving == 0 else moving - lines[slot, output, LANES + lane] * unlag


@kernel
def _read_weights(
    lines: NDArray, moments: NDArray, block_slots: NDArray, centres: NDArray, units: NDArray, slots: NDArray,
    lane: int, unlag: float, credited: bool, found: NDArray,
) -> bool:  # fmt: skip
    """A line for each of `slots`, and then the intercept's. Returns whether all are finite."""
    finite = True
    for k in range(found.shape[1]):
        intercept = 0.0
        for place in range(len(block_slots)):
            if centres[place] == centres[place]:
                weight = _average(lines, block_slots[place], k, lane, unlag, credited) * units[place]
                intercept -= centres[place] * weight
        found[len(slots), k], finite = intercept, finite & (abs(intercept) < np.inf)
    for i in range(len(slots)):
        mark = moments[slots[i], SQUARES]
        unit = units[np.int64(-1 - mark)] if mark < 0 else 1.0
        for k in range(found.shape[1]):
            found[i, k] = weight = _average(lines, slots[i], k, lane, unlag, credited) * unit
            finite &= abs(weight) < np.inf
    return finite


def _packed(lines: NDArray) -> NDArray:
    """One lane stands for all if they agree, as they do after a fit or under a given rate."""
    return lines[..., ::LANES] if _lanes_agree(lines.reshape(-1).view(np.int32)) else lines


def _unpacked(lines: NDArray) -> NDArray:
    return lines if lines.shape[-1] == LINE else lines.repeat(LANES, axis=-1)


class Slots:
    """The last slot is the intercept's. `rows` is how many the moments count."""

    _BY_LANE = ("lines", "credits")
    _ARRAYS = (*_BY_LANE, "moments", "block", "block_slots", "centres", "units")
    _NUMBERS = ("rows", "floor")

    def __init__(self, outputs: int, credited: bool) -> None:
        self.rows, self.floor, self._credited = 0, 0.0, credited
        self._allocate(1, outputs)
        self._make_block(np.empty(0, np.int32))

    def _allocate(self, size: int, outputs: int) -> None:
        self.lines, self.credits = _aligned(size, outputs, LINE), _aligned(size * self._credited, outputs, LINE)
        self.moments = _aligned(size, MOMENTS)

    def _make_block(self, slots: NDArray) -> None:
        padded = -(-len(slots) // LINE) * LINE
        self.block_slots, self.block = _aligned(len(slots), dtype=np.int32), _aligned(3, padded)
        self.centres, self.units, self.raw = (_aligned(padded, dtype=np.float64) for _ in range(3))
        self.block_slots[:] = slots

    def mark_block(self) -> None:
        self.moments[self.block_slots, SQUARES] = -1 - np.arange(len(self.block_slots))

    def large(self) -> list[NDArray]:
        return [self.lines, self.credits, self.moments]

    def scales(self, scaled: bool, adaptive: bool) -> Scales:
        return Scales(
            self.moments, self.block, self.block_slots, self.centres, self.units, self.floor, scaled, adaptive
        )

    def reserve(self, slots: int) -> None:
        if slots < (size := len(self.lines)):
            return
        earlier = self.large()
        self._allocate(max(slots + slots // 64 + 1, size * 3 // 2), self.lines.shape[1])
        for old, new in zip(earlier, self.large(), strict=True):
            if len(old):
                new[: size - 1], new[-1] = old[:-1], old[-1]
        self.block_slots[-1:] = len(self.lines) - 1

    def lay_out(self, opening: Batch, numbers: int, scaled: bool, has_intercept: bool) -> None:
        """The block takes the columns that are worth centring, and all of a dense batch's."""
        filled, centres, spreads = warmup.filled_columns(opening, numbers * scaled, has_intercept)
        members = np.arange(opening.dense.shape[1]) if opening.dense.shape[1] else filled
        self._make_block(np.append(members, len(self.lines) - 1))
        self.mark_block()
        self.units[: len(members)], self.units[len(members)], self.centres[len(members)] = 1, has_intercept, -1
        if not scaled:
            return
        if has_intercept:
            self.centres[np.flatnonzero(~np.isfinite(opening.dense).any(axis=0))] = np.nan
        places = members.searchsorted(filled)
        self.centres[places] = centres
        self.units[places] = 1 / np.where(spreads > 0, spreads, np.where(centres != 0, abs(centres), 1))
        self.block[:SUM, places], self.block[:SUM, len(members)] = SETTLED * (spreads > 0), SETTLED
        self.floor = warmup.least_mean_square(opening, numbers)

    def centre_latecomers(self, dense: NDArray) -> None:
        """A column that has been blank so far has NaN for a centre, until its first value takes that place."""
        for place in np.isnan(self.centres).nonzero()[0].tolist():
            if len(values := dense[np.isfinite(dense[:, place]), place]):
                self.centres[place] = values[0]

    def regroup(self, matrix: NDArray) -> None:
        """Carry the weights over to new outputs, by a matrix that is (old, new)."""
        lines, moments = self.lines, self.moments
        self._allocate(len(lines), matrix.shape[1])
        self.moments = moments
        np.matmul(matrix.T.astype(np.float32), lines, out=self.lines)

    def copy_lane(self, source: int, lanes: list[int]) -> None:
        chosen = np.isin(range(LANES), lanes).astype(np.int32)
        for array in (self.lines, self.credits):
            _copy_lane(array.reshape(-1), source, chosen)

    def recentre(self) -> None:
        """Move a centre that the values have drifted from. The intercept makes up for it, so no score changes."""
        counts, squares, sums = self.block[:, : len(self.block_slots) - 1]
        means = sums / max(self.rows, 1)
        for place in np.flatnonzero((4 * means**2 * counts > squares) & (self.centres[: len(means)] != 0)).tolist():
            mean = means[place]
            self.lines[-1] += mean * self.lines[self.block_slots[place]]
            self.centres[place] += mean / self.units[place]
            squares[place], sums[place] = max(squares[place] - mean * sums[place], squares[place] / 100), 0

    def decay(self, steps: NDArray, adaptive: bool, lagging: float) -> None:
        """One step down half the summed squares of the scaled weights. `steps` is (outputs, LANES)."""
        counts = self.moments[:-1, COUNT].copy()
        counts[self.block_slots[:-1]] = self.block[COUNT, : len(self.block_slots) - 1]
        paces = (1 / np.sqrt(np.maximum(counts, 1)) if adaptive else np.ones_like(counts))[:, None, None]
        for first in range(0, len(counts), _IN_CACHE):
            own = paces[first : first + _IN_CACHE] * steps.astype(np.float32)
            lines = self.lines[first : first + len(own)]
            change = lines[..., :LANES] * (own / (1 + own))
            lines[..., :LANES] -= change
            lines[..., LANES:] -= change * lagging

    def forget(self) -> None:
        if self.rows >= _REMEMBERED:
            self.rows //= 2
            self.block /= 2
            self.moments /= 2
            self.mark_block()

    def weights(self, slots: NDArray | slice, lane: int, unlag: float) -> tuple[NDArray, NDArray]:
        """The averaged weights of these slots, and the intercept, in the units of the batches."""
        chosen = np.arange(slots.stop, dtype=np.int32) if isinstance(slots, slice) else np.array(slots, np.int32)
        found = np.empty((len(chosen) + 1, self.lines.shape[1]))
        block = self.block_slots, self.centres, self.units
        if not _read_weights(self.lines, self.moments, *block, chosen, lane, unlag, self._credited, found):
            raise DataError("The weights are not finite. Rescale the target or the columns to below 1e15.")
        return found[:-1], found[-1]

    def fills_and_means(self, slots: int) -> tuple[NDArray, NDArray]:
        members, rows = self.block_slots[:-1], max(self.rows, 1)
        centres, units = np.nan_to_num(self.centres[: len(members)]), self.units[: len(members)]
        fills, means = np.zeros(slots), self.moments[:slots, SUM] / np.float64(rows)
        fills[members], means[members] = centres, centres + self.block[SUM, : len(members)] / units / rows
        return fills, means

    def contents(self) -> Contents:
        numbers = {name: getattr(self, name) for name in self._NUMBERS}
        arrays = {name: getattr(self, name) for name in self._ARRAYS}
        return Contents(numbers, arrays | {name: _packed(arrays[name]) for name in self._BY_LANE})

    def restore(self, contents: Contents, slots: int) -> None:
        size, members = len(contents.arrays["lines"]), contents.array("block_slots", np.int32, None)
        require(size > slots and ((members >= 0) & (members < size)).all(), "a slot lies outside its weights")
        require((members[:-1] < slots).all(), "a slot lies outside its weights")
        self._allocate(size, self.lines.shape[1])
        self._make_block(members)
        arrays = contents.arrays | {name: _unpacked(contents.arrays[name]) for name in self._BY_LANE}
        restore_like(self, Contents(contents.header, arrays), self._ARRAYS, self._NUMBERS)
        np.fmax(self.moments[:, COUNT:SUM], 0, out=self.moments[:, COUNT:SUM])
        self.mark_block()
