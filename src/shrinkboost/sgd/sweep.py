"""The SGD loop: score a row in every lane, then step each lane at its own rate.

A weight's average is `weight - lag / mass`, where each change to the weight adds `mass * change` to its lag. So the
average costs no pass over the weights that a row does not touch, and one vector operation serves both.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.losses.formulas import evaluate_block
from shrinkboost.machine.functions import exp, log
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.lane_math import fused, joined, magnitude
from shrinkboost.machine.lanes import Lanes, convert, load, splat, store, where
from shrinkboost.machine.pointers import Pointer, at, scratch
from shrinkboost.sgd.scaling import LANES, LINE, Entries, Scales, fetch_ahead, gather, keep_moments

BUCKETS = 32  # rows take turns among them, for the errors of paired differences
_MASS_UNIT = 1e-6  # keeps lags within float32 from the first row to the trillionth


class Rule(NamedTuple):
    """How steps are taken. With `bend` and `caution` both 0, a step is just -rate * gain * gradient."""

    formula: int
    batch_size: int
    power: float  # rates fall as this power of the count of updates
    averaged: bool
    bend: float  # 1 if the curvature is to stop a step at the row's own minimum
    caution: float  # 1 over the most that a row may move its own score
    l1: float
    l2: float


class Weights(NamedTuple):
    lines: NDArray[np.float32]  # (slots, outputs, LINE)
    credits: NDArray[np.float32]  # the same, or empty: L1 penalty not yet spent on a positive weight, then a negative
    start: NDArray[np.float64]  # (outputs,), added to every score
    rates: NDArray[np.float64]  # (LANES,)
    gains: NDArray[np.float64]  # (outputs,), which free the rates of the units of the loss and the row weights
    parameters: NDArray[np.float64]  # the loss's


class Tally(NamedTuple):
    """Weighted sums over the rows, each scored before it was learnt from."""

    losses: NDArray[np.float64]  # (BUCKETS, LANES), of the averaged weights
    weights: NDArray[np.float64]  # (BUCKETS,)
    moving: NDArray[np.float64]  # (outputs, 2, LANES): the loss and the squared gradient, of the moving weights


@inlined
def mass(updates: int) -> float:
    """The summed weight of the iterates so far. Each counts as its number squared, so early ones fade."""
    scaled = updates * _MASS_UNIT
    return scaled * scaled * scaled


@inlined
def _dot(lines: Pointer, width: int, entries: Entries, first: int, end: int) -> Lanes:
    slot, value = entries.slot, entries.value
    a = b = c = d = splat(np.float32(0), LINE)
    while first + 4 <= end:
        a = fused(value[first], load(lines, slot[first] * width, LINE), a)
        b = fused(value[first + 1], load(lines, slot[first + 1] * width, LINE), b)
        c = fused(value[first + 2], load(lines, slot[first + 2] * width, LINE), c)
        d = fused(value[first + 3], load(lines, slot[first + 3] * width, LINE), d)
        first += 4
    for i in range(first, end):
        a = fused(value[i], load(lines, slot[i] * width, LINE), a)
    return (a + b) + (c + d)


@inlined
def _step(lines: Pointer, width: int, entries: Entries, first: int, end: int, step: Lanes) -> None:
    for i in range(first, end):
        line = at(lines, entries.slot[i] * width)
        store(line, 0, fused(entries.direction[i], step, load(line, 0, LINE)))


@inlined
def _penalise(
    weights: Weights, rule: Rule, entries: Entries, first: int, end: int, pace: float, rows: float, lagging: float
) -> None:
    """A slot that has a value once in m rows takes m rows' penalty each time, so the others need no visit.

    L1 that a weight at 0 could not take is kept as credit, which holds it at exactly 0 through the noise of later rows.
    """
    outputs, rates = len(weights.start), convert(load(weights.rates, 0, LANES), np.float32)
    for i in range(first, end):
        value = entries.value[i]
        if value == 0:
            continue
        size = entries.squares[i] / entries.count_[i]
        share = pace * entries.direction[i] / value * max(1.0, rows / entries.count_[i])
        for k in range(outputs):
            place, step = (entries.slot[i] * outputs + k) * LINE, rates * (share * weights.gains[k])
            old = load(weights.lines, place, LANES)
            new = old / (step * (rule.l2 * size) + 1)
            if rule.l1:
                due = step * (rule.l1 * np.sqrt(size))
                down, up = load(weights.credits, place, LANES) + due, load(weights.credits, place + LANES, LANES) + due
                spent = where(new > down, down, where(new + up < 0, 0 - up, new))
                store(weights.credits, place, joined(down - spent, up + spent))
                new -= spent
            store(weights.lines, place, joined(new, load(weights.lines, place + LANES, LANES) + (new - old) * lagging))


@kernel
def sweep(
    rows: tuple, scales: Scales, weights: Weights, rule: Rule, tally: Tally, clock: tuple, room: tuple, out: NDArray
) -> int:
    """Learn from the rows; or, if `out` has room, only put their scores there, (rows, outputs, LANES).

    `clock` has the updates so far, the rows that the moments count, and the mean row weight. Returns how many rows
    were passed over for a wild value.
    """
    dense, y, row_weights, offsets = rows[0], at(rows[4], 0), rows[5], rows[6]
    updates, counted_rows, mean_weight = clock
    slots, floats, doubles, steps, ends = room
    size, learning, outputs, block = floats.shape[1], len(out) == 0, len(weights.start), len(scales.block_slots)
    entries = Entries(at(slots, 0), at(floats, 0), at(floats, size), at(floats, 2 * size), at(floats, 3 * size))
    scores, terms, raw = at(doubles, 0), at(doubles, outputs * LINE), at(doubles, 4 * outputs * LINE)
    labels, halves = scratch(LINE, np.float64), scratch(LINE, np.float32)
    width, rates, passed_over = outputs * LINE, load(weights.rates, 0, LANES), 0
    raw[block - 1], count = 1.0, weights.lines.shape[2]  # LLVM would unroll a constant count, and not vectorise it
    for lead in range(0, len(dense), rule.batch_size):
        members, end, kept = min(rule.batch_size, len(dense) - lead), 0, 0
        lagging = mass(updates) if rule.averaged else 0.0
        unlag = 1 / lagging if lagging else 0.0
        updates += learning
        pace = (exp(-rule.power * log(max(updates, 1.0))) if rule.power else 1.0) / members
        for row in range(lead, lead + members):
            first = end
            middle, after = first + block, first + len(scales.centres)
            end, reach, wild = gather(rows, row, scales, weights.lines, raw, entries, first, learning)
            if wild and learning:
                keep_moments(scales, entries, first, end)
                passed_over, end = passed_over + 1, first
                continue
            for k in range(outputs):
                lines = at(weights.lines, k * LINE)
                store(halves, 0, _dot(lines, width, entries, first, middle) + _dot(lines, width, entries, after, end))
                moving = convert(load(halves, 0, LANES), np.float64)
                moving += weights.start[k] + (offsets[row] if len(offsets) else 0.0)
                store(
                    scores, k * LINE, joined(moving, moving - convert(load(halves, LANES, LANES), np.float64) * unlag)
                )
            if not learning:
                for k in range(outputs):
                    store(out, (row * outputs + k) * LANES, load(scores, k * LINE + LANES, LANES))
                continue
            fetch_ahead(rows, row, scales.moments, weights.lines)
            store(labels, 0, splat(y[row], LINE))
            evaluate_block(rule.formula, weights.parameters, labels, scores, terms, count, LINE)
            weight, bucket = row_weights[row] if len(row_weights) else 1.0, (counted_rows + row) % BUCKETS
            losses = load(tally.losses, bucket * LANES, LANES)
            for k in range(outputs):
                gradient = load(terms, (outputs + k) * LINE, LANES)
                resistance = (
                    load(terms, (2 * outputs + k) * LINE, LANES) * rule.bend + magnitude(gradient) * rule.caution
                )
                rate = rates * (weights.gains[k] * weight * pace)
                step = (0 - rate) * gradient / (rate * (reach * members) * resistance + 1)
                store(steps, (kept * outputs + k) * LINE, convert(joined(step, step * lagging), np.float32))
                own = joined(load(terms, k * LINE, LANES), gradient * gradient * weight)
                store(tally.moving, k * LINE, fused(weight, own, load(tally.moving, k * LINE, LINE)))
                losses = fused(weight, load(terms, k * LINE + LANES, LANES), losses)
            store(tally.losses, bucket * LANES, losses)
            tally.weights[bucket] += weight
            keep_moments(scales, entries, first, end)
            kept += 1
            ends[kept] = end
        for member in range(kept):
            first, end = ends[member], ends[member + 1]
            middle, after = first + block, first + len(scales.centres)
            for k in range(outputs):
                lines, step32 = at(weights.lines, k * LINE), load(steps, (member * outputs + k) * LINE, LINE)
                _step(lines, width, entries, first, middle, step32)
                _step(lines, width, entries, after, end, step32)
            if rule.l1 or rule.l2:
                for i in range(first, end):
                    least = entries.count_[i] * scales.floor
                    entries.squares[i] = max(entries.squares[i], least) if scales.scaled else entries.count_[i]
                entries.value[middle - 1] = 0  # the intercept goes free
                _penalise(
                    weights, rule, entries, first, end, pace * mean_weight, counted_rows + lead + members, lagging
                )
    return passed_over
