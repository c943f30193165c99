import numpy as np
import pytest
from samples import EVERY_LOSS, classifier, mixed, outputs, problem, regressor, reloaded

from shrinkboost import DataError, SettingError

FRAME, Y = mixed()


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_two_halves_make_the_whole_also_through_a_file(loss, tmp_path):
    whole, y = problem(loss, Y, subsample=0.7, max_features=0.7)
    half = problem(loss, Y, subsample=0.7, max_features=0.7, n_estimators=10, warm_start=True)[0].fit(FRAME, y)
    resumed = reloaded(half, tmp_path).set_params(n_estimators=20).fit(FRAME, y)
    np.testing.assert_allclose(outputs(resumed, FRAME), outputs(whole.fit(FRAME, y), FRAME), rtol=1e-9)
    np.testing.assert_allclose(resumed.training_loss_, whole.training_loss_)


def test_a_rate_function_goes_on_counting():
    model = regressor(learning_rate=lambda number: 1 / (number + 1), n_estimators=0, warm_start=True)
    for rounds in (0, 2, 2, 4):
        assert model.set_params(n_estimators=rounds).fit(FRAME, Y).n_estimators_ == rounds
    assert model.model_.forest.rates.tolist() == [1, 1 / 2, 1 / 3, 1 / 4]


def test_new_rows_keep_the_old_rounds_and_get_their_own_balance():
    model = regressor(loss="gamma", warm_start=True, n_estimators=10).fit(FRAME, Y)
    before = model.predict(FRAME) / np.exp(model.model_.balance)
    later, y = FRAME[::2].assign(age=FRAME["age"] + 0.01)[list(FRAME)[::-1]], 3 * Y[::2]
    model.set_params(n_estimators=25).fit(later, y)
    np.testing.assert_allclose(list(model.staged_predict(FRAME))[9], before)
    assert model.predict(later).sum() == pytest.approx(y.sum())
    assert model.score(later, y) > 0.8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_estimators": 5}, "below the 20 rounds"),
        ({"loss": "poisson"}, "warm_start=False"),
        ({"offset": "age"}, "warm_start=False"),
        ({"exposure": "absent"}, "warm_start=False"),
        ({"exposure": 99}, "warm_start=False"),
    ],
)
def test_what_a_warm_start_cannot_change(change, message):
    with pytest.raises(SettingError, match=message):
        regressor(warm_start=True).fit(FRAME, Y).set_params(**change).fit(FRAME, Y)


def test_a_new_class_is_refused():
    with pytest.raises(DataError, match="not a class of the fit"):
        classifier(warm_start=True).fit(FRAME, Y > 1).fit(FRAME, np.arange(600) % 3)
