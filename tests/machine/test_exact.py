from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shrinkboost import DataError
from shrinkboost.machine.exact import derive_seed, draws, exact_sum


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_sum_equals_that_of_fractions(values):
    assert exact_sum(np.array(values)) == sum(map(Fraction, values))


def test_sum_of_a_strided_read_only_array(rng):
    values = rng.normal(size=3000).astype(np.float32)[::-3]
    values.flags.writeable = False
    assert exact_sum(values) == sum(map(Fraction, values.tolist()))


@pytest.mark.parametrize("values", [[np.nan], [np.inf], [np.inf, -np.inf], [np.nan, -np.nan]])
def test_sum_refuses_what_is_not_finite(values):
    with pytest.raises(DataError, match="not finite"):
        exact_sum(np.array([1.0, *values]))


def test_draws_depend_on_the_key_and_the_seed_alone():
    keys = np.arange(50_000)
    first, second = draws(keys, derive_seed(0, "a")), draws(keys, derive_seed(0, "b"))
    assert np.array_equal(draws(keys[::-7], derive_seed(0, "a")), first[::-7])
    assert len(np.unique(first)) == len(keys)
    assert np.allclose(np.bincount(first >> 29) / len(keys), 1 / 8, atol=0.006)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.02
