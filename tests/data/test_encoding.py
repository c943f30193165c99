import numpy as np
import pytest
from samples import classifier, regressor

from shrinkboost.data.cells import FIRST_LEVEL
from shrinkboost.data.encoding import PARTS, level_sums, row_parts


def test_level_sums(rng):
    cells, parts = rng.integers(7 + FIRST_LEVEL, size=500, dtype=np.int32), row_parts(np.arange(500), 0)
    terms = rng.integers(-(2**40), 2**40, (2, 500))
    expected = np.zeros((3, PARTS, 7 + FIRST_LEVEL), np.int64)
    for line, values in zip(expected, [1, *terms], strict=True):
        np.add.at(line, (parts, cells), values)
    assert np.array_equal(level_sums(cells, 7, parts, terms), expected)


@pytest.mark.parametrize("levels", [5, 200, 1500])
def test_the_effect_of_each_level_is_learnt(levels, rng):
    effect, shop = rng.normal(size=levels), rng.permutation(15_000) % levels
    X = {"shop": [f"s{number}" for number in shop]}
    predicted = regressor().fit(X, effect[shop] + 0.5 * rng.normal(size=len(shop))).predict(X)
    assert np.mean((predicted - effect[shop]) ** 2) < 0.01 + 0.5 * levels / len(shop)


@pytest.mark.parametrize("rows_a_level", [1, 2, 5])
def test_an_id_does_not_leak_the_target(rows_a_level, rng):
    X = {"id": [f"c{row // rows_a_level}" for row in range(3000)], "x": rng.normal(size=3000)}
    model = regressor(max_depth=3).fit(X, X["x"] + rng.normal(size=3000))
    assert model.training_loss_[-1] > 0.85
    assert np.mean((model.predict(X) - X["x"]) ** 2) < 0.12


def test_levels_tell_several_classes_apart(rng):
    level = rng.integers(24, size=3000)
    X = {"level": level.astype(str)}
    assert classifier().fit(X, level % 6).score(X, level % 6) == 1
