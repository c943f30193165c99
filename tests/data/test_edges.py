import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shrinkboost.data.edges import find_edges

LOWEST = -np.finfo(np.float64).max  # no finite edge could part it from -inf


def bin_counts(values, max_bins):
    return np.bincount(find_edges(values, max_bins).searchsorted(values))


@given(
    st.lists(st.one_of(st.floats().filter(lambda x: x != LOWEST), st.integers(0, 3)), max_size=60), st.integers(2, 20)
)
def test_edges_rise_and_leave_no_bin_empty(values, max_bins):
    values = np.array(values, float)
    edges, present = find_edges(values, max_bins), values[~np.isnan(values)]
    assert np.isfinite(edges).all()
    assert (edges[1:] > edges[:-1]).all()
    assert len(edges) < max_bins
    assert len(np.unique(edges.searchsorted(present))) == len(edges) + bool(len(present))
    if len(np.unique(present)) <= max_bins:
        assert len(edges) == max(len(np.unique(present)) - 1, 0)


def test_edges_lie_halfway():
    assert find_edges(np.array([4.0, 1, 2, np.nan, 1]), 255).tolist() == [1.5, 3]


@pytest.mark.parametrize("value", [0.0, 1.0, -1e300, 20180131.0])
def test_neighbouring_floats_are_parted(value):
    values = np.array([np.nextafter(value, -np.inf), value, np.nextafter(value, np.inf)])
    assert bin_counts(values, 255).tolist() == [1, 1, 1]


def test_bins_are_of_equal_size(rng):
    counts = bin_counts(rng.standard_cauchy(10_000), 255)
    assert len(counts) == 255
    assert counts.max() - counts.min() <= 1


def test_a_common_value_takes_one_bin_and_the_others_share_the_rest(rng):
    counts = np.sort(bin_counts(np.r_[np.zeros(9000), rng.normal(size=1000)], 51))
    assert counts[-1] == 9000
    assert len(counts) == 51
    assert counts[-2] <= 25
