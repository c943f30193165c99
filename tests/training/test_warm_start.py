import numpy as np
import pandas as pd
import pytest
from samples import EVERY_LOSS, classifier, mixed, outputs, problem, regressor, reloaded

from shrinkboost import BoostRegressor, DataError, SettingError, ShrinkboostWarning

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


def test_new_levels_are_warned_of():
    model = regressor(warm_start=True, n_estimators=2).fit(FRAME, Y)
    later = FRAME.assign(region=["south"] * 7 + FRAME["region"].tolist()[7:])
    with pytest.warns(ShrinkboostWarning, match=r"pooled as one: column 'region' in 7 rows\."):
        model.set_params(n_estimators=4).fit(later, Y)


def test_a_later_file_is_read_as_the_first_was(tmp_path):
    """Only the first shows that the month comes first."""
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", "2024-12-31"), "y": np.arange(366.0)})
    later = frame[frame["day"].dt.day <= 12]
    for name, rows in {"first.csv": frame, "later.csv": later}.items():
        rows.to_csv(tmp_path / name, index=False, date_format="%m/%d/%Y")
    found, expected = (
        regressor(warm_start=True, n_estimators=2).fit(first, "y").set_params(n_estimators=9).fit(second, "y")
        for first, second in ((tmp_path / "first.csv", tmp_path / "later.csv"), (frame, later))
    )
    assert np.array_equal(found.predict(frame), expected.predict(frame))


def test_rows_that_the_earlier_rounds_may_have_seen_give_no_intervals():
    model = BoostRegressor(warm_start=True, max_estimators=2000, n_jobs=1).fit(FRAME, Y).fit(FRAME, Y)
    assert "flatters" in model.reasons_
    with pytest.raises(SettingError, match="X_val"):
        model.predict_interval(FRAME)
    X_val, y_val = mixed(seed=1)
    assert model.fit(FRAME, Y, X_val=X_val, y_val=y_val).checks().judged_on == "the validation rows"
