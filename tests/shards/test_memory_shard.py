"""A shard's sums against NumPy's."""

from contextlib import contextmanager

import numpy as np
import pytest
from samples import leaves_of, visits

from shrinkboost.data.binning import empty_codes
from shrinkboost.losses.catalogue import regression_loss
from shrinkboost.losses.target import Statistics, Target
from shrinkboost.machine.team import Team
from shrinkboost.model.tree import NO_CUT, NODE, Tree
from shrinkboost.shards.layout import TILE, Layout
from shrinkboost.shards.memory import BinnedRows, MemoryShard
from shrinkboost.shards.protocol import FIXED_POINT, LOSS, SLOPE, Direction, Objective

ROWS, SCALE = 9001, 2.0**14
STUMP = Tree(np.array([(0, 1, 0, 1, 1, 0), (0, 1, 0, NO_CUT, 0, 0), (0, 2, 1, NO_CUT, 0, 0)], NODE), 1, None, None)


class Sample:
    def __init__(self, features):
        rng = np.random.default_rng(features)
        self.bins = np.r_[4, rng.integers(2, 257, features - 1)]
        self.codes, self.layout = rng.integers(self.bins[:, None], size=(features, ROWS)), Layout.of(self.bins)
        self.target = Target(rng.gamma(2, size=ROWS), rng.uniform(0.1, 2, ROWS), rng.normal(0, 0.3, ROWS))
        self.objective = Objective.of(regression_loss("poisson"), Statistics(self.target.add_up))
        self.units = np.array([[self.objective.units.gradient], [self.objective.units.curvature]])

    def terms(self, moves=0.0):
        """Each row's weighted loss, gradient and curvature."""
        scores = self.objective.start + self.target.offset + moves
        y, mean = self.target.y, np.exp(scores)
        return np.array([mean - y * scores, mean - y, mean]) * self.target.weight

    @contextmanager
    def shard(self, threads):
        codes = empty_codes(len(self.codes), ROWS)
        codes[:, :ROWS] = self.codes
        with Team(threads) as team:
            binned = BinnedRows.of(self.target, codes, self.layout, team.crew)
            shard = MemoryShard(binned, self.objective, 1, 3, team.crew)
            shard.measure(np.zeros((1, 2)), 0.0, True)
            yield shard

    def histograms(self, threads, subsample=1.0, faint=1.0):
        """The row counts of the stump's nodes, and the histograms of its two leaves."""
        rows, room = np.zeros(3, np.int64), self.layout.room(2)
        with self.shard(threads) as shard:
            shard.plant(Direction(np.ones(1, np.float32), SCALE, SCALE, faint, subsample, 5), rows)
            shard.members.split(STUMP.nodes, 0, 1, 0, rows)
            shard.members.histograms(np.array([[1, 0, -1], [2, 1, -1]]), 1, room, 0)
        return rows, room

    def unpacked(self, histogram, feature):
        tile, lane = divmod(self.layout.features.tolist().index(feature), TILE)
        entries = histogram[self.layout.starts[tile] + lane :: TILE][: self.bins[feature]]
        return np.array([entries >> 32, entries & 0xFFFFFFFF]) / SCALE / self.units


@pytest.mark.parametrize("features", [1, 2, 3, 4, 7, 10, 13, 16, 17, 38])
def test_histograms(features):
    sample = Sample(features)
    (rows, room), reached = sample.histograms(1), visits(STUMP, sample.codes)
    assert np.array_equal(rows, reached.sum(axis=1))
    for histogram, own in zip(room, reached[1:], strict=True):
        for feature, line in enumerate(sample.codes):
            expected = [np.bincount(line, term * own, sample.bins[feature]) for term in sample.terms()[1:]]
            np.testing.assert_allclose(sample.unpacked(histogram, feature), expected, atol=0.02)
    assert np.array_equal(sample.histograms(3)[1], room)


@pytest.mark.parametrize(("subsample", "faint", "scale"), [(0.5, 1.0, 0.5), (1.0, 3 * SCALE, 1.0)])
def test_sampled_rows_have_the_right_sums_on_average(subsample, faint, scale):
    sample = Sample(1)
    rows, room = sample.histograms(2, subsample, faint)
    assert 0.3 < rows[0] / ROWS < 0.6
    curvature = sum(sample.unpacked(histogram, 0)[1].sum() for histogram in room)
    assert curvature == pytest.approx(scale * sample.terms()[2].sum(), rel=0.04)


@pytest.mark.parametrize("threads", [1, 3])
def test_sums_by_leaf_and_along_a_step(threads):
    sample, values = Sample(2), np.array([[0.5, -1.0]])
    leaves, units = leaves_of(STUMP, sample.codes), sample.objective.units
    with sample.shard(threads) as shard:
        shard.find_leaves(0, STUMP.nodes, 1)
        measured = shard.measure(values, 0.7, False) @ FIXED_POINT / units.loss
        sums = shard.leaf_sums(0, 0, 1, 2, 2.0**30) / 2.0**30
    value, gradient, _ = sample.terms(0.7 * values[0, leaves])
    np.testing.assert_allclose(measured[[LOSS, SLOPE]], [value.sum(), gradient @ values[0, leaves]], rtol=1e-10)
    by_row = [sample.target.weight * units.weight, *(sample.terms()[1:] * sample.units)]
    np.testing.assert_allclose(sums, [np.bincount(leaves, line) for line in by_row], rtol=1e-6)
