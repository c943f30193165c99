"""Two watches on the target: for a value that would outweigh all the others, and for rows that came sorted."""

import numpy as np
from numpy.typing import NDArray

from shrinkboost.losses.target import Target
from shrinkboost.machine.jit import kernel
from shrinkboost.sgd.batch import frozen

_ORDINARY = 100.0  # a square counts for at most this many mean squares, and is never clipped below it
_SORTED_BELOW = 0.1  # neighbours' mean squared gap over that of random pairs; shuffled rows give 1
_ROWS_TO_TELL = 100


@kernel
def _clip(y: NDArray, weights: NDArray, state: NDArray, clipped: NDArray) -> None:
    centre, count, squares = state[0], state[1], state[2]
    for i in range(len(y)):
        weight = weights[i] if len(weights) else 1.0
        gap, clipped[i] = (y[i] - centre) * weight, y[i]
        square = gap * gap
        if square * count > _ORDINARY * squares > 0:
            ordinary = _ORDINARY * squares / count
            if square > squares:
                clipped[i] = centre + np.copysign(np.sqrt(max(squares, ordinary)), gap) / weight
            square = ordinary
        count, squares = count + (gap != 0), squares + square
    state[1], state[2] = count, squares


def clipped_y(target: Target, state: NDArray) -> NDArray:
    """The target, with no row's weighted square above that of all earlier rows together.

    A row can then move the mean by one standard error at most, a limit that honest rows soon stop meeting.
    `state` has a centre, and the count and summed squares of the gaps from it, and is brought up to date.
    """
    clipped = np.empty(len(target))
    _clip(frozen(target.y), frozen(clipped[:0] if target.weight is None else target.weight), state, clipped)
    return clipped


@kernel
def _note_order(y: NDArray, state: NDArray) -> None:
    rows, last, jumps, sums, squares = state[0], state[2], state[3], state[4], state[5]
    first = state[1] = state[1] if rows else y[0]
    for i in range(len(y)):
        gap = y[i] - first
        jumps, sums, squares, last = jumps + (gap - last) ** 2, sums + gap, squares + gap * gap, gap
    state[0], state[2], state[3], state[4], state[5] = rows + len(y), last, jumps, sums, squares


def looks_sorted(y: NDArray, state: NDArray) -> bool:
    """Whether, with these rows, neighbours are far more alike than chance allows. `state` starts as six zeros."""
    _note_order(frozen(y), state)
    rows, _, _, jumps, sums, squares = state.tolist()
    return bool(rows >= _ROWS_TO_TELL and 0 < jumps < _SORTED_BELOW * 2 * (squares - sums * sums / rows))
