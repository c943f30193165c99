"""Kernels that pass over rows in order: their leaves, their loss and their sums by leaf."""

import numpy as np
from numpy.typing import NDArray

from shrinkboost.losses.formulas import NO_FORMULA, SOFTMAX, evaluate_block
from shrinkboost.machine.functions import ROUNDER, nearest_integer
from shrinkboost.machine.jit import inlined, kernel
from shrinkboost.machine.pointers import Pointer, at, prefetch, same_bits, scratch
from shrinkboost.machine.team import Crew, is_whole, own_range, share_out, this_call
from shrinkboost.model.tree import BLOCK, find_leaves
from shrinkboost.shards.protocol import FIXED_POINT, LOSS, RESIDUAL_BITS, RESIDUAL_POWERS, RESIDUAL_SIDE, SIZES, SLOPE

WORK_LINES = 4  # for each output: trial scores, then the formula's three terms
_COARSE, _FINE = 1 / FIXED_POINT[0], FIXED_POINT[0] / FIXED_POINT[1]
_CEILING = 2.0**44  # of one row's coarse part; only a step that is about to be refused comes near it
_CACHED_CODES = 1 << 21  # past this many, the next block's are fetched ahead
_LOWEST_RESIDUAL = (1023 + RESIDUAL_POWERS[0]) << RESIDUAL_BITS


@kernel
def note_leaves(crew: Crew, nodes: NDArray, depth: int, codes: NDArray, leaves: NDArray, place: int) -> None:
    if is_whole(crew):
        return share_out(crew, this_call())
    found = scratch(BLOCK, np.uint16)
    start, stop = own_range(crew, leaves.shape[1])
    while start < stop:
        count, out = min(BLOCK, stop - start), at(leaves, place * leaves.shape[1] + start)
        for node in nodes[: min(len(nodes) // 2, 64) if codes.size > _CACHED_CODES else 0]:
            for line in range(BLOCK // 64):
                prefetch(codes, node.feature * codes.shape[1] + start + BLOCK + 64 * line)
        find_leaves(nodes, np.int64(0), depth, at(codes, start), codes.shape[1], count, found)
        for i in range(count):
            out[i] = found[i]
        start += count
    return None


@inlined
def _weights(weight: NDArray, start: int, ones: Pointer) -> Pointer:
    return at(weight, start) if len(weight) else ones


@inlined
def _add_fixed(terms: Pointer, weights: Pointer, unit: float, count: int, total: Pointer) -> None:
    """Each term is rounded by itself, so the order of the rows cannot matter."""
    coarse, fine = 0, 0
    for i in range(count):
        term = terms[i] * weights[i] * (unit * _COARSE)
        term = -_CEILING if term < -_CEILING else term if term < _CEILING else _CEILING
        coarse += nearest_integer(term)
        fine += nearest_integer((term - ((term + ROUNDER) - ROUNDER)) * _FINE)
    total[0] += coarse
    total[1] += fine


@inlined
def _keep_term(terms: Pointer, weights: Pointer, unit: float, count: int, kept: Pointer, total: Pointer) -> None:
    """Store a derivative, and add up an upper bound on its size."""
    size = 0
    for i in range(count):
        term = terms[i] * weights[i] * unit
        kept[i] = term
        size += nearest_integer(abs(term) * 2.0**20) + 1
    total[0] += size >> 12
    total[1] += (size & 4095) << 20


@kernel
def measure(
    crew: Crew, formula: int, parameters: NDArray, y: NDArray, weight: NDArray, given: NDArray, scores: NDArray,
    leaves: NDArray, values: NDArray, step: float, keep: bool, units: NDArray, derivatives: NDArray, work: NDArray,
    sums: NDArray,
) -> None:  # fmt: skip
    """See `Scored.measure`. `given` holds the terms of a loss that has no formula."""
    if is_whole(crew):
        return share_out(crew, this_call())
    rows, outputs, block = len(y), len(parameters), work.shape[2]
    trial, total = at(work, crew[1] * work.shape[1] * block), at(sums, crew[1] * sums.shape[1])
    terms, ones, moves = at(trial, outputs * block), scratch(BLOCK, np.float64), scratch(BLOCK, np.float64)
    for i in range(BLOCK):
        ones[i] = 1.0
    for i in range(sums.shape[1]):
        total[i] = 0
    start, stop = own_range(crew, rows)
    while start < stop:
        count, weights = min(block, stop - start), _weights(weight, start, ones)
        for i in range(0, count, 8):
            prefetch(y, start + block + i)
            prefetch(scores, start + block + i)
        for k in range(outputs):
            leaf, value = at(leaves, k % len(leaves) * rows + start), at(values, k * values.shape[1])
            score, moved = at(scores, k * rows + start), at(trial, k * block)
            for i in range(count):
                moved[i] = score[i] + step * value[leaf[i]]
        if formula == NO_FORMULA:
            for line in range(3):
                for i in range(count):
                    terms[line * block + i] = at(given, line * rows + start)[i]
        else:
            evaluate_block(formula, parameters, at(y, start), trial, terms, count, block)
        for i in range(count):
            moves[i] = 0.0
        for k in range(outputs):
            score, moved, value = at(scores, k * rows + start), at(trial, k * block), at(terms, k * block)
            gradient = at(value, outputs * block)
            if k and formula != SOFTMAX:
                for i in range(count):
                    terms[i] += value[i]
            if not keep:
                for i in range(count):
                    moves[i] += gradient[i] * (moved[i] - score[i])
                continue
            for i in range(count):
                score[i] = moved[i]
            for order in range(len(derivatives)):
                kept, size = (
                    at(derivatives, (order * outputs + k) * rows + start),
                    at(total, 2 * (SIZES + 2 * k + order)),
                )
                _keep_term(at(gradient, order * outputs * block), weights, units[1 + order], count, kept, size)
        _add_fixed(terms, weights, units[0], count, at(total, 2 * LOSS))
        if not keep:
            _add_fixed(moves, weights, units[0] / step, count, at(total, 2 * SLOPE))
        start += count
    return None


@kernel
def sum_leaves(
    crew: Crew, leaves: NDArray, weight: NDArray, weight_unit: float, derivatives: NDArray, first_output: int,
    scale: float, sums: NDArray,
) -> None:  # fmt: skip
    """`sums` is (shares, lines, leaves), and zero."""
    if is_whole(crew):
        return share_out(crew, this_call())
    rows, lines, width = len(leaves), sums.shape[1], sums.shape[2]
    own = at(sums, crew[1] * lines * width)
    weights, gradients, curvatures = scratch(BLOCK, np.int64), scratch(BLOCK, np.int64), scratch(BLOCK, np.int64)
    for i in range(BLOCK):
        weights[i] = nearest_integer(weight_unit)
    start, stop = own_range(crew, rows)
    while start < stop:
        count, leaf = min(BLOCK, stop - start), at(leaves, start)
        if len(weight):
            for i in range(count):
                weights[i] = nearest_integer(at(weight, start)[i] * weight_unit)
        for k in range(lines // 2):
            gradient = at(derivatives, (first_output + k) * rows + start)
            curvature = at(gradient, derivatives.shape[1] * rows)
            for i in range(count):
                gradients[i], curvatures[i] = (
                    nearest_integer(gradient[i] * scale),
                    nearest_integer(curvature[i] * scale),
                )
            by_gradient, by_curvature = at(own, (1 + 2 * k) * width), at(own, (2 + 2 * k) * width)
            for i in range(count):
                place = leaf[i]
                by_gradient[place] += gradients[i]
                by_curvature[place] += curvatures[i]
                if k == 0:
                    own[place] += weights[i]
        start += count
    return None


@kernel
def bin_residuals(
    crew: Crew, leaves: NDArray, y: NDArray, scores: NDArray, unit: float, weight: NDArray, scale: float, sums: NDArray
) -> None:
    """`sums` is (shares, leaves, bins), and zero."""
    if is_whole(crew):
        return share_out(crew, this_call())
    own, places = at(sums, crew[1] * sums.shape[1] * sums.shape[2]), scratch(BLOCK, np.int64)
    start, stop = own_range(crew, len(y))
    while start < stop:
        count, target, score, leaf = min(BLOCK, stop - start), at(y, start), at(scores, start), at(leaves, start)
        for i in range(count):
            residual = (target[i] - score[i]) * unit
            size = (same_bits(abs(residual), np.int64) >> (52 - RESIDUAL_BITS)) - _LOWEST_RESIDUAL + 1
            size = min(max(size, 0), RESIDUAL_SIDE)
            places[i] = leaf[i] * sums.shape[2] + RESIDUAL_SIDE + (size if residual > 0 else -size)
        for i in range(count):
            own[places[i]] += nearest_integer(at(weight, start)[i] * scale if len(weight) else scale)
        start += count
    return None
