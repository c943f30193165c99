from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from streaming import in_batches, labels, linear_rows, noisy, saved_bytes

from shrinkboost import DataError, StreamClassifier, StreamRegressor

X, SCORES = linear_rows(1500)


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (StreamRegressor, noisy(SCORES)),
        (StreamClassifier, np.where(np.arange(1500) == 1200, "late", np.array(["no", "yes"])[labels(SCORES)])),
    ],
)
def test_rows_that_wait_give_the_same_state_as_rows_that_do_not(tmp_path, kind, y):
    rows, row, waiting, direct = X.copy(), np.empty((1, 5)), kind(), kind()
    rows[900, 2] = np.nan
    for i in range(len(y)):
        row[:] = rows[i]  # a buffer that the caller reuses
        waiting.partial_fit(row, y[i : i + 1])
        direct.partial_fit(row, tuple(y[i : i + 1]))
    assert waiting._learnt.backlog.labels
    assert not direct._learnt.backlog.labels
    assert waiting.rows_seen_ == 1500
    np.testing.assert_array_equal(waiting.predict(X), direct.predict(X))
    np.testing.assert_array_equal(waiting.coef_, direct.coef_)


@pytest.mark.parametrize("y", [[np.nan], [np.inf], [-1], [None], ["a"], [1, 2], [[1, 2]]])
def test_a_bad_small_batch_is_refused_by_its_own_call(tmp_path, y):
    counts = np.random.default_rng(0).poisson(2, 700)
    model, twin = (in_batches(StreamRegressor(loss="poisson"), X[:700], counts, 10) for _ in range(2))
    with pytest.raises(DataError):
        model.partial_fit(X[:1], y)
    assert saved_bytes(model, tmp_path) == saved_bytes(twin, tmp_path)


def test_a_new_rate_applies_only_to_later_rows():
    y, models = noisy(SCORES), []
    for size in (10, 1000):
        model = in_batches(StreamRegressor(learning_rate=1), X[:1000], y[:1000], size)
        models.append(model.set_params(learning_rate=0.001).partial_fit(X[1000:], y[1000:]))
    np.testing.assert_array_equal(models[0].coef_, models[1].coef_)


def test_threads_that_predict_at_once_learn_the_waiting_rows_once():
    model, expected = (in_batches(StreamRegressor(), X, noisy(SCORES), size) for size in (10, 1500))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.predict, [X] * 8))
    np.testing.assert_array_equal(found, [expected.predict(X)] * 8)
