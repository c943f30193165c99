"""Textbook SGD at one rate, in float64. With no lanes to fill, its vectors run along the row."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shrinkboost.losses.formulas import evaluate_block
from shrinkboost.losses.loss import Loss
from shrinkboost.machine.functions import exp, log
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.lane_math import fused, total
from shrinkboost.machine.lanes import Lanes, convert, load, splat, store
from shrinkboost.machine.pointers import Pointer, at, multiply_add, prefetch, scratch
from shrinkboost.model.container import Contents, require
from shrinkboost.sgd import warmup
from shrinkboost.sgd.batch import Batch
from shrinkboost.sgd.learner import RUNAWAY, Diverged, Learner, regrouping, touched

_WIDTH = 8
_FOLD_BELOW = 1e-9  # a factor this small is multiplied into the weights
_ALL_COUNTED, _STRIDE = 4096, 64  # the means take in the first rows, then one row in so many


@inlined
def _wide(values: Pointer, i: int) -> Lanes:
    return convert(load(values, i, _WIDTH), np.float64)


@inlined
def _dot(rows: tuple, row: int, weights: Pointer, last_slot: int) -> float:
    dense, starts, slots, values = at(rows[0], row * rows[0].shape[1]), at(rows[1], 0), at(rows[2], 0), at(rows[3], 0)
    width, a, b, c, d = rows[0].shape[1], 0.0, 0.0, 0.0, 0.0  # four sums, so that each need not wait for the last
    if width:
        sums = splat(0.0, _WIDTH)
        for i in range(0, width - _WIDTH + 1, _WIDTH):
            sums = fused(_wide(dense, i), load(weights, i, _WIDTH), sums)
        for i in range(width & -_WIDTH, width):
            a, b = b, multiply_add(dense[i], weights[i], a)
        c = total(sums)
    entry, end = starts[row], starts[row + 1]
    while entry + 4 <= end:
        a = multiply_add(values[entry], weights[min(np.uint32(slots[entry]), last_slot)], a)
        b = multiply_add(values[entry + 1], weights[min(np.uint32(slots[entry + 1]), last_slot)], b)
        c = multiply_add(values[entry + 2], weights[min(np.uint32(slots[entry + 2]), last_slot)], c)
        d = multiply_add(values[entry + 3], weights[min(np.uint32(slots[entry + 3]), last_slot)], d)
        entry += 4
    for i in range(entry, end):
        a = multiply_add(values[i], weights[min(np.uint32(slots[i]), last_slot)], a)
    return (a + b) + (c + d)


@inlined
def _add(rows: tuple, row: int, weights: Pointer, last_slot: int, step: float) -> None:
    dense, starts, slots, values = at(rows[0], row * rows[0].shape[1]), at(rows[1], 0), at(rows[2], 0), at(rows[3], 0)
    width = rows[0].shape[1]
    for i in range(0, width - _WIDTH + 1, _WIDTH):
        store(weights, i, fused(step, _wide(dense, i), load(weights, i, _WIDTH)))
    for i in range(width & -_WIDTH, width):
        weights[i] = multiply_add(step, dense[i], weights[i])
    for entry in range(starts[row], starts[row + 1]):
        slot = min(np.uint32(slots[entry]), last_slot)
        weights[slot] = multiply_add(step, values[entry], weights[slot])


@inlined
def _fetch_ahead(rows: tuple, row: int, weights: NDArray) -> None:
    """Ask for a later row's weights. Called while this row's loss is being worked out, it takes no time of its own."""
    starts, slots = at(rows[1], min(row + 2, len(rows[0]) - 1)), at(rows[2], 0)
    for entry in range(starts[0], min(starts[1], len(rows[2]) - 7), 8):
        prefetch(rows[3], entry + 256)
        prefetch(slots, entry + 256)
        for i in range(8):
            prefetch(weights, slots[entry + i])
    for i in range(0, rows[0].shape[1], 8):
        prefetch(rows[0], (row + 8) * rows[0].shape[1] + i)


@kernel
def _descend(rows: tuple, lines: NDArray, running: NDArray, rule: tuple, parameters: NDArray, room: NDArray) -> bool:
    """`lines` has the weights of each output, then the summed values; `running` their factor and the largest target.

    L2 shrinks the factor in place of every weight. Returns False at a score that is not sound.
    """
    formula, updates, rate, power, l2, has_intercept, learning = rule
    y, row_weights, offsets, outputs, size = at(rows[4], 0), rows[5], rows[6], len(parameters), lines.shape[1]
    scores, terms, last = at(room, 3 * outputs), at(room, 0), np.uint32(size - 1)
    factor, largest, own_terms = running[0], running[1], scratch(3, np.float64)
    for row in range(len(rows[0])):
        largest = max(largest, abs(y[row]))
        for k in range(outputs):
            weights = at(lines, k * size)
            scores[k] = multiply_add(_dot(rows, row, weights, last), factor, weights[last])
            if not abs(scores[k]) < RUNAWAY * largest:
                return False
            if len(offsets):
                scores[k] += offsets[row]
        if not learning:
            scores = at(scores, outputs)
            continue
        if outputs == 1:  # on the stack, the compiler sees that the loss's value is never read, and spares its log
            evaluate_block(formula, parameters, at(y, row), scores, own_terms, 1, 1)
            terms[1] = own_terms[1]
        else:
            evaluate_block(formula, parameters, at(y, row), scores, terms, 1, 1)
        _fetch_ahead(rows, row, lines)
        updates += 1
        step = rate * exp(-power * log(np.float64(updates))) if power else rate
        factor *= max(1 - step * l2, 0.0)
        if factor < _FOLD_BELOW:
            for k in range(outputs):
                for i in range(size - 1):
                    lines[k, i] *= factor
            factor = 1.0
        step *= -row_weights[row] if len(row_weights) else -1.0
        for k in range(outputs):
            weights = at(lines, k * size)
            _add(rows, row, weights, last, step / factor * terms[outputs + k])
            weights[last] += step * has_intercept * terms[outputs + k]
        if updates <= _ALL_COUNTED or updates % _STRIDE == 0:
            sums, counts_as = at(lines, outputs * size), 1.0 if updates <= _ALL_COUNTED else _STRIDE
            _add(rows, row, sums, last, counts_as)
            sums[last] += counts_as
    running[0], running[1] = factor, largest
    return True


@dataclass(eq=False)
class PlainLearner(Learner):
    """The last slot is the intercept's. It refuses blanks as it does divergence, so they must come filled."""

    ARRAYS = ("lines", "running")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.lines, self.running = np.zeros((self.loss.outputs + 1, 1)), np.ones(2)

    def _reserve(self, slots: int) -> None:
        if slots >= (size := self.lines.shape[1]):
            lines = np.zeros((len(self.lines), max(slots + 1, size * 3 // 2)))
            lines[:, : size - 1], lines[:, -1] = self.lines[:, :-1], self.lines[:, -1]
            self.lines = lines

    def _run(self, batch: Batch, learning: bool) -> NDArray | None:
        settings, loss = self.settings, self.loss
        room = np.empty(loss.outputs * (4 if learning else 4 + len(batch)))
        rule = (
            loss.formula,
            self.updates,
            self.rate,
            settings.decay,
            settings.penalties[1],
            float(settings.fit_intercept),
        )
        sound = _descend(batch.for_kernel(), self.lines, self.running, (*rule, learning), loss.parameter_array, room)
        return room[3 * loss.outputs : -loss.outputs] if sound else None

    def learn(self, batch: Batch, slots: int, loss: Loss) -> Self:
        after = copy.copy(self)
        after.running = self.running.copy()
        after._reserve(slots)
        if not self.rows:
            after.loss = warmup.settled(batch.target, self.loss)
        if self.classes is not None and batch.classes is not None and len(batch.classes) > len(self.classes):
            matrix, shift = regrouping(self.classes, batch.classes, loss)
            after.lines = np.vstack([matrix.T @ after.lines[:-1], after.lines[-1]])
            after.lines[:-1, -1] += shift * self.settings.fit_intercept
            after.classes, after.loss = batch.classes, loss
        least_factor = self.running[0] * max(1 - self.settings.penalties[1] * self.rate, 0) ** len(batch)
        places = touched(batch, slots) if least_factor > 2 * _FOLD_BELOW else slice(None)
        before = after.lines.copy() if isinstance(places, slice) else after.lines.take(places, axis=1)
        if after._run(batch, learning=True) is None:
            after.lines[:, places] = before
            raise Diverged
        after.rows = after.updates = self.rows + len(batch)
        return after

    def scores(self, batch: Batch) -> NDArray:
        after = copy.copy(self)
        after.running = self.running.copy()
        if (scores := after._run(batch, learning=False)) is None:
            raise Diverged
        return scores.reshape(len(batch), -1).T[None]

    def weights_of(self, slots: NDArray | slice) -> tuple[NDArray, NDArray]:
        return self.lines[:-1, slots].T * self.running[0], self.lines[:-1, -1].copy()

    def fills_and_means(self, slots: int) -> tuple[NDArray, NDArray]:
        return np.zeros(slots), self.lines[-1, :slots] / max(self.lines[-1, -1], 1)

    def restore(self, contents: Contents, slots: int) -> None:
        self.lines = np.zeros((len(self.lines), contents.arrays["lines"].shape[1]))
        require(self.lines.shape[1] > slots, "it has too few weights")
        super().restore(contents, slots)
