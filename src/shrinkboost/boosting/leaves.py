"""The values of a grown tree's leaves."""

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.jit import kernel
from shrinkboost.model.tree import NO_CUT
from shrinkboost.shards.protocol import RESIDUAL_BITS, RESIDUAL_POWERS, RESIDUAL_SIDE

_SIZES = np.arange(RESIDUAL_SIDE)
_INNER_EDGES = (1 + _SIZES % 2**RESIDUAL_BITS / 2**RESIDUAL_BITS) * 2.0 ** (
    RESIDUAL_POWERS[0] + (_SIZES >> RESIDUAL_BITS)
)
_RESIDUALS = np.r_[-_INNER_EDGES[::-1], 0.0, _INNER_EDGES]


@kernel
def newton_values(
    sums: NDArray, gradient_unit: float, curvature_unit: float, l2: float, largest: float, terms: NDArray
) -> None:
    """From `Shard.leaf_sums`, fill in the gradient, the curvature and the value: (3, outputs, leaves)."""
    for output in range(terms.shape[1]):
        for leaf in range(terms.shape[2]):
            terms[0, output, leaf] = gradient = sums[1 + 2 * output, leaf] / gradient_unit
            terms[1, output, leaf] = curvature = (sums[2 + 2 * output, leaf] + 1) / curvature_unit
            terms[2, output, leaf] = min(max(-gradient / (curvature + l2), -largest), largest)


@kernel
def along(terms: NDArray) -> tuple[float, float]:
    """The loss's slope and curvature along the leaves' values, from terms as `newton_values` gives them."""
    slope = curvature = 0.0
    for output in range(terms.shape[1]):
        for leaf in range(terms.shape[2]):
            slope += terms[0, output, leaf] * terms[2, output, leaf]
            curvature += terms[1, output, leaf] * terms[2, output, leaf] ** 2
    return slope, curvature


def quantile_values(residuals: NDArray, share: float) -> NDArray:
    """Each leaf's quantile of its binned residuals. Rounded toward 0, it never passes the true one."""
    reached = residuals.cumsum(axis=1)
    wanted = reached[:, -1:] * share
    lowest, highest = _RESIDUALS[(reached >= wanted).argmax(axis=1)], _RESIDUALS[(reached > wanted).argmax(axis=1)]
    return np.clip(0.0, lowest, highest) * (reached[:, -1] > 0)


@kernel
def _clamp(nodes: NDArray, signs: NDArray, weights: NDArray, values: NDArray, work: NDArray) -> None:
    mean, weight, low, high = 0, 1, 2, 3
    for number in range(len(nodes) - 1, -1, -1):
        node = nodes[number]
        if node.cut == NO_CUT:
            work[number, mean], work[number, weight] = values[node.leaf], weights[node.leaf]
        else:
            left, right = node.left, node.left + 1
            work[number, weight] = work[left, weight] + work[right, weight]
            total = work[left, mean] * work[left, weight] + work[right, mean] * work[right, weight]
            work[number, mean] = total / work[number, weight]
    work[0, low], work[0, high] = -np.inf, np.inf
    for number in range(len(nodes)):
        node, floor, ceiling = nodes[number], work[number, low], work[number, high]
        if node.cut == NO_CUT:
            values[node.leaf] = min(max(work[number, mean], floor), ceiling)
            continue
        middle = 0.0
        for side in range(2):
            middle += min(max(work[node.left + side, mean], floor), ceiling) / 2
        for side in range(2):
            rises = signs[node.feature] if side else -signs[node.feature]
            work[node.left + side, low] = middle if rises > 0 else floor
            work[node.left + side, high] = middle if rises < 0 else ceiling


def make_monotone(nodes: NDArray, signs: NDArray, weights: NDArray, values: NDArray) -> None:
    """Clamp the final values, (outputs, leaves), so that each constrained split has one side wholly above the other."""
    for line, line_weights in zip(values, weights, strict=True):
        _clamp(nodes, signs, np.ascontiguousarray(line_weights), line, np.empty((len(nodes), 4)))
