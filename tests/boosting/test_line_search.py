import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from shrinkboost import DataError, SettingError, line_search


def test_step_is_counted_once_and_then_shrunk():
    found = line_search([3, 1, -1], [2, 1, -1])
    assert found.step == pytest.approx(4 / 3)
    assert [found.loss(0), found.loss(), found.loss(learning_rate=0.25)] == pytest.approx([11, 1 / 3, 19 / 3])
    found = line_search([2, -1], [1, 1])
    assert (found.step, found.loss(), found.loss(learning_rate=0.5)) == (0.5, 4.5, 4.625)


@pytest.mark.parametrize(("closed", "step"), [("both", 1), ("right", 1), ("left", None), ("neither", None)])
def test_free_minimum_past_the_upper_bound(closed, step):
    found = line_search([1.4], [1], bounds=(0, 1), closed=closed)
    assert (found.step, found.infimum_at) == (step, 1)
    assert found.infimum == pytest.approx(0.16)
    if step is None:
        assert "infimum lies at the excluded upper end" in found.reason
        with pytest.raises(DataError, match="no step"):
            found.loss(0.5)


def test_free_minimum_on_or_below_the_lower_bound():
    assert line_search([-1], [1], bounds=(0, None)).step == 0
    assert "excluded lower end" in line_search([-1], [1], bounds=(0, None), closed="right").reason
    assert line_search([0], [1], bounds=(0, 1), closed="neither").step is None
    assert line_search([0.5], [1], bounds=(0, 1), closed="neither").step == 0.5


def test_zero_direction_has_no_unique_step():
    found = line_search([3, 4], [0, 0])
    assert (found.step, found.loss(0.5)) == (None, 25)
    assert line_search([3, 4], [1, 1], weights=[0, 0]).step is None
    assert line_search([3, 4], [0, 0], bounds=(1, 1)).step == 1


@pytest.mark.parametrize("seed", range(20))
def test_against_a_numerical_minimum(seed):
    rng = np.random.default_rng(seed)
    (r, h), w, bounds = rng.normal(size=(2, 9)), rng.random(9), sorted(rng.normal(size=2))
    best = minimize_scalar(lambda s: w @ (r - s * h) ** 2, bounds=bounds, options={"xatol": 1e-10})
    found = line_search(r, h, w, bounds=bounds)
    assert (found.step, found.loss()) == pytest.approx((best.x, best.fun), abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "options", "error"),
    [
        (([1, 2], [1]), {}, DataError),
        (([1, np.nan], [1, 1]), {}, DataError),
        (([1], [1], [-1]), {}, DataError),
        (([1], [1]), {"bounds": (1, 0)}, SettingError),
        (([1], [1]), {"bounds": (1, 1), "closed": "left"}, SettingError),
        (([1], [1]), {"closed": "open"}, SettingError),
    ],
)
def test_bad_input(arguments, options, error):
    with pytest.raises(error):
        line_search(*arguments, **options)
