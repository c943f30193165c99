import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shrinkboost.losses.target import Statistics, Target

VALUES = st.one_of(st.floats(-1e9, 1e9), st.sampled_from([-0.0, 0.0, 1.0, -1.0]))


def y(part):
    return part.y


@given(st.lists(st.tuples(VALUES, st.integers(1, 9)), min_size=1, max_size=30), st.floats(0.01, 0.99))
def test_quantile_has_the_least_pinball_loss(rows, share):
    values, weight = np.array(rows, float).T

    def loss(constant):
        return weight @ np.maximum(share * (values - constant), (share - 1) * (values - constant))

    found = Statistics(Target(values, weight).add_up).quantile(y, share)
    assert values.min() <= found <= values.max()
    assert loss(found) <= min(map(loss, values)) * (1 + 1e-9) + 1e-300


@pytest.mark.parametrize("rows", [1, 2, 5, 6, 1000, 70_000])
def test_median_is_numpys(rng, rows):
    values = rng.normal(size=rows)
    assert Statistics(Target(values).add_up).quantile(y, 0.5) == pytest.approx(np.median(values), rel=1e-15)


def test_statistics_do_not_depend_on_how_rows_are_divided(rng):
    whole = Target(rng.standard_cauchy(1000), rng.exponential(size=1000))
    parts = [whole.take(rows) for rows in np.split(rng.permutation(1000), [1, 300])]
    joined = Statistics(whole.add_up)
    divided = Statistics(lambda function: sum(part.add_up(function) for part in parts))
    assert divided.mean(y) == joined.mean(y) == pytest.approx(np.average(whole.y, weights=whole.weight))
    expected = np.quantile(whole.y, 0.3, weights=whole.weight, method="inverted_cdf")
    assert divided.quantile(y, 0.3) == joined.quantile(y, 0.3) == expected
