"""The seam between the boosting loop and the rows.

Every answer is an array of integers, and the answers of two shards add up to that of their rows
together. So the model cannot depend on how the rows are divided among threads, pages or workers.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Statistics, Target
from shrinkboost.model.forest import Forest
from shrinkboost.shards.histograms import NodeRows

FIXED_POINT = np.array([2.0**-8, 2.0**-40])  # what the two integers of a measured sum are worth
LOSS, SLOPE, SIZES = 0, 1, 2  # a measurement's lines; from SIZES on, each output's |gradient| and curvature

# A residual's bin is its sign, its power of two and the next three bits, in units of the mean loss.
RESIDUAL_BITS, RESIDUAL_POWERS = 3, (-28, 12)
RESIDUAL_SIDE = (RESIDUAL_POWERS[1] - RESIDUAL_POWERS[0]) << RESIDUAL_BITS


class Units(NamedTuple):
    """Factors that bring a row's weighted terms to a mean size of 1 at the start, whatever the data's units."""

    loss: float
    gradient: float
    curvature: float
    weight: float


@dataclass(frozen=True)
class Objective:
    """What all shards of one fit agree on."""

    loss: Loss
    start: NDArray
    units: Units
    rows: int

    @classmethod
    def of(cls, loss: Loss, statistics: Statistics, start: NDArray | None = None) -> Objective:
        constant = loss.best_constant(statistics) if start is None else start

        def sizes(part: Target) -> NDArray:
            return np.abs(loss.evaluate(part.y, part.scores(constant))).sum(axis=1) / loss.outputs

        means = np.r_[statistics.means(sizes), 1.0] * statistics.mean_weight
        return cls(loss, constant, Units(*(1 / np.where(means > 1e-300, means, 1.0)).tolist()), statistics.rows)


class Direction(NamedTuple):
    """The gradient that a tree is fitted to, and how it is rounded to integers.

    A row whose scaled terms are both below `faint` is rounded more coarsely still: up to that size or down
    to nothing, at odds that keep sums right on average. Once most rows are well classified, they cost nothing.
    """

    mix: NDArray[np.float32]  # how much of each output's gradient
    gradient_scale: float
    curvature_scale: float
    faint: float
    subsample: float
    seed: int


class Scored(Protocol):
    """Rows with scores. Held-out rows need no more than this."""

    def add(self, forest: Forest) -> None:
        """Add trees that were grown earlier, on the same features, to the scores."""

    def find_leaves(self, place: int, nodes: NDArray, depth: int) -> None:
        """Note each row's leaf in the round's tree number `place`."""

    def measure(self, values: NDArray, step: float, keep: bool) -> NDArray[np.int64]:
        """Sums at score + step * the leaf's value, as (lines, 2) integers. `values` is (outputs, leaves).

        With `keep` those become the scores, and the gradients and their SIZES follow. Without it
        nothing changes, and the SLOPE of the loss along the values is measured.
        """


class Planted(Protocol):
    """Rows in the nodes of a growing tree.

    Nodes' counts of rows may be written as late as the next `histograms`, which spares an exchange with workers.
    Until then they are upper bounds, and that of the sibling with less curvature is the lower.
    """

    @property
    def near(self) -> NodeRows:
        """The rows, if they are all in this process's memory. The search may then build tiles for itself."""

    def split(self, nodes: NDArray, first: int, last: int, depth: int, rows: NDArray[np.int64]) -> None:
        """Send the rows of nodes `first` to `last`, at `depth`, to their children, and write those counts."""

    def histograms(self, jobs: NDArray[np.int64], depth: int, room: NDArray[np.int64], fleeting: int) -> None:
        """For each job, a line that opens with a node and a slot, write the node's histogram to `room[slot]`.

        The dense tiles among the first `fleeting` are left out.
        """


class Shard(Scored, Protocol):
    """Rows that trees are grown on."""

    def plant(self, direction: Direction, rows: NDArray[np.int64]) -> Planted:
        """Put the sampled rows in a new root, and write their count to `rows[0]`."""

    def leaf_sums(self, place: int, first_output: int, outputs: int, leaves: int, scale: float) -> NDArray[np.int64]:
        """By leaf, times `scale`: the weight, then each output's gradient and curvature."""

    def leaf_residuals(self, place: int, output: int, leaves: int, scale: float) -> NDArray[np.int64]:
        """By leaf and residual's bin, from most negative to most positive, the weight times `scale`."""
