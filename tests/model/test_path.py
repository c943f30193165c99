"""The limit behind the verdict."""

import pytest
from scipy.special import stdtrit

from shrinkboost.model.path import student_limit


@pytest.mark.parametrize("freedom", [1, 2, 4, 31, 200])
@pytest.mark.parametrize("tail", [0.0125, 1e-3, 2e-5])
def test_the_limit_is_students(freedom, tail):
    assert student_limit(freedom, tail) == pytest.approx(stdtrit(freedom, 1 - tail), rel=1e-3)
