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
from shrinkboost.machine.pointers import Pointer, at, prefetch, scratch
from shrinkboost.machine.team import Crew, is_whole, share_out, this_call
from shrinkboost.sgd.scaling import LANES, LINE, Entries, Scales, entries_in, prepare

BUCKETS = 32  # rows take turns among them, for the errors of paired differences
AHEAD = 96  # entries between a prefetch and its use
_FAR = 256  # the same for what another core has written
_FEW_OUTPUTS = 32  # with more, a slot's lines are taken together, in the order in which they lie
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
    passed_over: NDArray[np.int64]  # (1,): rows with a wild value, which are in no sum


class Job(NamedTuple):
    """Rows to learn from; or, if `out` has room, (rows, outputs, LANES), only to score. The rest is working room."""

    rows: tuple
    out: NDArray[np.float64]
    chunk: int  # rows prepared at a time: a multiple of the batch size
    updates: int  # so far
    counted: int  # the rows so far that the moments count
    mean_weight: float
    whole: NDArray[np.int32]
    real: NDArray[np.float32]
    raw: NDArray[np.float64]  # (padded block,)
    scores: NDArray[np.float64]  # (4, outputs, LINE): moving then averaged scores, and the loss's three terms at them
    steps: NDArray[np.float32]  # (batch size, outputs, LINE)
    turn: NDArray[np.int64]  # (1,)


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
def _add_lines(target: Pointer, factor: float, source: Pointer, width: int) -> None:
    for k in range(0, width, LINE):
        store(target, k, fused(factor, load(source, k, LINE), load(target, k, LINE)))


@inlined
def _dots(lines: Pointer, width: int, entries: Entries, first: int, end: int, sums: Pointer) -> None:
    many = width > _FEW_OUTPUTS * LINE
    for k in range(0, width, LINE):
        store(sums, k, _dot(at(lines, k), width, entries, first, first if many else end))
    for i in range(first, end if many else first):
        _add_lines(sums, entries.value[i], at(lines, entries.slot[i] * width), width)


@inlined
def _step(lines: Pointer, width: int, entries: Entries, first: int, end: int, steps: Pointer) -> None:
    if width > _FEW_OUTPUTS * LINE:
        for i in range(first, end):
            prefetch(lines, entries.slot[i + AHEAD] * width)
            _add_lines(at(lines, entries.slot[i] * width), entries.direction[i], steps, width)
        return
    for k in range(0, width, LINE):
        step, own = load(steps, k, LINE), at(lines, k)
        for i in range(first, end):
            prefetch(own, entries.slot[i + AHEAD] * width)
            line = at(own, entries.slot[i] * width)
            store(line, 0, fused(entries.direction[i], step, load(line, 0, LINE)))


@inlined
def _penalise(
    weights: Weights,
    rule: Rule,
    scales: Scales,
    entries: Entries,
    member: int,
    pace: float,
    rows: float,
    lagging: float,
) -> None:
    """A slot that has a value once in m rows takes m rows' penalty each time, so the others need no visit.

    L1 that a weight at 0 could not take is kept as credit, which holds it at exactly 0 through the noise of later rows.
    """
    outputs, rates = len(weights.start), convert(load(weights.rates, 0, LANES), np.float32)
    for i in range(entries.ends[member], entries.ends[member + 1] - 1):  # the intercept goes free
        value = entries.value[i]
        if value == 0:
            continue
        size = max(entries.squares[i] / entries.count_[i], scales.floor) if scales.scaled else 1.0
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


@inlined
def _shrink(lines: NDArray, entries: Entries, done: int, end: int) -> int:
    """Carry out the shrinking that entries before `end` ask for. `done` counts the requests that are behind."""
    while done < entries.shrunk[0] and entries.shrunk[done + 1] < end:
        done += 1
        line = at(lines, entries.slot[entries.shrunk[done]] * lines.shape[1] * LINE)
        for k in range(lines.shape[1]):
            store(line, k * LINE, load(line, k * LINE, LINE) * entries.keep[done])
    return done


@inlined
def _score(job: Job, row: int, weights: Weights, entries: Entries, member: int, unlag: float, sums: Pointer) -> None:
    offsets, outputs = job.rows[6], len(weights.start)
    _dots(at(weights.lines, 0), outputs * LINE, entries, entries.ends[member], entries.ends[member + 1], sums)
    for k in range(outputs):
        halves = at(sums, k * LINE)
        moving = convert(load(halves, 0, LANES), np.float64)
        moving += weights.start[k] + (offsets[row] if len(offsets) else 0.0)
        averaged = moving - convert(load(halves, LANES, LANES), np.float64) * unlag
        store(job.scores, k * LINE, joined(moving, averaged))
        if len(job.out):
            store(job.out, (row * outputs + k) * LANES, averaged)


@inlined
def _plan_step(
    job: Job,
    row: int,
    weights: Weights,
    rule: Rule,
    tally: Tally,
    pace: float,
    reach: float,
    lagging: float,
    steps: Pointer,
) -> None:
    """From the row's scores: tally its loss, and put each output's step in `steps`."""
    labels, row_weights, outputs = scratch(LINE, np.float64), job.rows[5], len(weights.start)
    weight, bucket = row_weights[row] if len(row_weights) else 1.0, (job.counted + row) % BUCKETS
    terms, losses = at(job.scores, outputs * LINE), load(tally.losses, bucket * LANES, LANES)
    store(labels, 0, splat(job.rows[4][row], LINE))
    count = job.scores.shape[2]  # LLVM would unroll a constant count, and not vectorise it
    evaluate_block(rule.formula, weights.parameters, labels, at(job.scores, 0), terms, count, LINE)
    for k in range(outputs):
        gradient = load(terms, (outputs + k) * LINE, LANES)
        resistance = load(terms, (2 * outputs + k) * LINE, LANES) * rule.bend + magnitude(gradient) * rule.caution
        rate = load(weights.rates, 0, LANES) * (weights.gains[k] * weight * pace)
        step = (0 - rate) * gradient / (rate * reach * resistance + 1)
        store(steps, k * LINE, convert(joined(step, step * lagging), np.float32))
        own = joined(load(terms, k * LINE, LANES), gradient * gradient * weight)
        store(tally.moving, k * LINE, fused(weight, own, load(tally.moving, k * LINE, LINE)))
        losses = fused(weight, load(terms, k * LINE + LANES, LANES), losses)
    store(tally.losses, bucket * LANES, losses)
    tally.weights[bucket] += weight


@inlined
def _learn(
    job: Job, lead: int, count: int, entries: Entries, scales: Scales, weights: Weights, rule: Rule, tally: Tally
) -> None:
    learning, width, shrunk = len(job.out) == 0, len(weights.start) * LINE, 0
    updates = job.updates + lead // rule.batch_size * learning
    for first in range(0, count, rule.batch_size):
        last = min(first + rule.batch_size, count)
        lagging = mass(updates) if rule.averaged else 0.0
        updates += learning
        pace = (exp(-rule.power * log(max(updates, 1.0))) if rule.power else 1.0) / (last - first)
        for i in range(entries.ends[first] + _FAR, entries.ends[last] + _FAR, LINE):
            prefetch(entries.slot, i + AHEAD)
            prefetch(entries.value, i)
            prefetch(entries.direction, i)
        for member in range(first, last):
            shrunk = _shrink(weights.lines, entries, shrunk, entries.ends[member + 1])
            steps = at(job.steps, (member - first) * width)  # which first holds the sums
            _score(job, lead + member, weights, entries, member, 1 / lagging if lagging else 0.0, steps)
            if learning and entries.reach[member] >= 0:
                reach = entries.reach[member] * np.float64(last - first)
                _plan_step(job, lead + member, weights, rule, tally, pace, reach, lagging, steps)
        for member in range(first, last if learning else first):
            if not entries.reach[member] >= 0:
                tally.passed_over[0] += 1
                continue
            steps = at(job.steps, (member - first) * width)
            _step(at(weights.lines, 0), width, entries, entries.ends[member], entries.ends[member + 1], steps)
            if rule.l1 or rule.l2:
                _penalise(
                    weights, rule, scales, entries, member, pace * job.mean_weight, job.counted + lead + last, lagging
                )


@kernel
def sweep(crew: Crew, job: Job, scales: Scales, weights: Weights, rule: Rule, tally: Tally) -> None:
    """Each turn learns from one chunk and prepares the next. The two share nothing, so a second thread can do one."""
    rows = len(job.rows[0])
    if is_whole(crew):
        for turn in range(-(-rows // job.chunk) + 1):
            job.turn[0] = turn
            share_out(crew, this_call())
        return
    turn, lead = job.turn[0], job.turn[0] * job.chunk
    if crew[1] == 0 and turn:
        entries = entries_in(job.whole, job.real, turn - 1)
        _learn(job, lead - job.chunk, min(job.chunk, rows - lead + job.chunk), entries, scales, weights, rule, tally)
    if crew[1] == crew[2] - 1:
        entries = entries_in(job.whole, job.real, turn)
        for i in range(0, job.whole.shape[2] * crew[1], LINE):  # take the lines back from the other core, many at once
            entries.slot[i], entries.value[i], entries.direction[i] = 0, 0, 0
        prepare(job.rows, lead, min(job.chunk, rows - lead), scales, at(job.raw, 0), entries, len(job.out) == 0)
