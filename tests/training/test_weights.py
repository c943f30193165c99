"""Weights, exposure, offset and the balance; and freedom from units."""

import numpy as np
import pandas as pd
import pytest
from samples import (
    EVERY_LOSS,
    LOG_LINK_LOSSES,
    REGRESSION_LOSSES,
    classifier,
    mixed,
    outputs,
    problem,
    regressor,
    weights,
)
from scipy.special import expit

from shrinkboost import BoostRegressor, DataError

FRAME, Y = mixed()
YEARS = weights()
POLICIES, CLAIMS = FRAME.assign(years=YEARS), np.random.default_rng(5).poisson(Y * YEARS)


@pytest.mark.parametrize("loss", EVERY_LOSS)
def test_the_unit_of_the_weights_does_not_matter(loss):
    model, y = problem(loss, Y, subsample=0.8)
    expected = outputs(model.fit(FRAME, y, weights()), FRAME)
    for unit in (1e-30, 1e30):
        np.testing.assert_allclose(outputs(model.fit(FRAME, y, weights() * unit), FRAME), expected, rtol=1e-6)
    np.testing.assert_allclose(outputs(model.fit(FRAME, y, 0.3), FRAME), outputs(model.fit(FRAME, y), FRAME), rtol=1e-6)


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_the_unit_of_the_target_does_not_matter(loss):
    model = regressor(loss=loss, l2_regularization=5)
    expected = model.fit(FRAME, Y).predict(FRAME)
    for unit in (1e-30, 1e30):
        np.testing.assert_allclose(model.fit(FRAME, Y * unit).predict(FRAME) / unit, expected, rtol=1e-6)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_a_target_far_from_zero_keeps_its_detail(loss):
    far, near = (regressor(loss=loss).fit(FRAME, Y + shift).score(FRAME, Y + shift) for shift in (1e9, 0))
    assert far == pytest.approx(near, abs=0.01)


@pytest.mark.parametrize(
    ("loss", "settings"), [*((loss, {"subsample": 0.7}) for loss in EVERY_LOSS), ("gamma", {"n_estimators": "auto"})]
)
def test_wild_rows_of_no_weight_change_nothing(loss, settings, rng):
    model, y = problem(loss, Y, **settings)
    wild = pd.DataFrame({"age": rng.normal(size=90) * 1e9, "region": "moon", "y": [np.nan, -7, 1e30] * 30, "w": 0.0})
    places = np.r_[np.arange(600), rng.uniform(-1, 600, 90)].argsort()
    frame = FRAME.assign(y=y, w=weights())
    expected = outputs(model.fit(frame, "y", "w"), FRAME)
    assert np.array_equal(outputs(model.fit(pd.concat([frame, wild]).iloc[places], "y", "w"), FRAME), expected)


def test_predictions_are_proportional_to_the_exposure():
    model = regressor(loss="poisson", exposure="years").fit(POLICIES, CLAIMS)
    assert np.array_equal(model.predict(POLICIES.assign(years=2 * YEARS)), 2 * model.predict(POLICIES))
    assert not model.predict(POLICIES.assign(years=0)).any()
    with pytest.raises(DataError, match="'years', the exposure at the fit, is missing"):
        model.predict(FRAME)


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "squared_error"])
def test_totals_with_exposure_equal_rates_weighted_by_it(loss):
    totals = regressor(loss=loss, exposure="years").fit(POLICIES, CLAIMS, Y)
    rates = regressor(loss=loss).fit(FRAME, CLAIMS / YEARS, YEARS * Y)
    assert np.array_equal(totals.predict(POLICIES), rates.predict(FRAME) * YEARS)
    assert totals.score(POLICIES, CLAIMS) == rates.score(FRAME, CLAIMS / YEARS, YEARS)


def test_a_poisson_offset_of_log_exposure_equals_the_exposure():
    frame, settings = POLICIES.drop(columns="shop"), {"loss": "poisson", "n_estimators": 5, "max_depth": 3}
    logs = frame.assign(years=np.log(YEARS))
    expected = regressor(exposure="years", **settings).fit(frame, CLAIMS).predict(frame)
    shifted = regressor(offset="years", **settings).fit(logs, CLAIMS)
    np.testing.assert_allclose(shifted.predict(logs), expected, rtol=1e-5)


def test_an_offset_is_added_to_the_score():
    expected = regressor().fit(FRAME, Y - YEARS).predict(FRAME) + YEARS
    np.testing.assert_allclose(regressor(offset="years").fit(POLICIES, Y).predict(POLICIES), expected, rtol=1e-6)
    model = classifier(offset="years", n_estimators=0).fit(POLICIES, Y > 2)
    assert model.predict_proba(POLICIES)[:, 1].sum() == pytest.approx((Y > 2).sum())
    np.testing.assert_allclose(model.predict_proba(POLICIES)[:, 1], expit(model.model_.start + YEARS))


@pytest.mark.parametrize("loss", LOG_LINK_LOSSES)
@pytest.mark.parametrize("offset", [None, "base"])
def test_a_constant_feature_gives_no_trees_and_the_observed_total(loss, offset):
    frame = pd.DataFrame({"constant": np.ones(600)} | ({"base": np.log(YEARS)} if offset else {}))
    model = BoostRegressor(loss=loss, offset=offset, n_jobs=1).fit(frame, 5000 * Y / Y.mean())
    assert model.n_estimators_ == 0
    assert model.predict(frame).mean() == pytest.approx(5000, rel=1e-12)


@pytest.mark.filterwarnings("ignore:The target in row")
@pytest.mark.parametrize("loss", LOG_LINK_LOSSES)
@pytest.mark.parametrize("settings", [{}, {"exposure": "years"}, {"offset": "years"}], ids=str)
def test_the_predicted_total_is_the_observed_one_under_heavy_tails(loss, settings, rng):
    y = Y * np.exp(2 * rng.normal(size=600))
    model = regressor(loss=loss, **settings).fit(POLICIES, y, Y)
    assert model.predict(POLICIES) @ Y == pytest.approx(y @ Y, rel=1e-12)


def test_rows_of_no_exposure_and_no_claim_are_left_out():
    idle = pd.concat([POLICIES[:9].assign(years=0.0, region="moon"), POLICIES])
    model = regressor(loss="poisson", exposure="years")
    expected = model.fit(POLICIES, CLAIMS).predict(POLICIES)
    assert np.array_equal(model.fit(idle, np.r_[np.zeros(9), CLAIMS]).predict(POLICIES), expected)


@pytest.mark.parametrize(
    ("role", "bad", "problem"),
    [
        ("exposure", 0, "is 0"),
        ("exposure", -1, "negative"),
        ("exposure", np.nan, "blank"),
        ("offset", -np.inf, "infinite"),
    ],
)
def test_a_bad_exposure_or_offset_is_counted_and_placed(role, bad, problem):
    frame = POLICIES.assign(years=np.where(np.isin(np.arange(600), [7, 99, 300]), bad, YEARS))
    model = regressor(loss="poisson", **{role: "years"})
    with pytest.raises(DataError, match=f"'years' .*{problem}.* in 3 rows; the first is row 7 "):
        model.fit(frame, CLAIMS + 1)
    if bad != 0:
        with pytest.raises(DataError, match="the first is row 7 "):
            model.fit(POLICIES, CLAIMS).predict(frame)


@pytest.mark.filterwarnings("ignore:The target in row")
def test_a_single_claim_can_be_cross_validated():
    model = BoostRegressor(loss="poisson", n_jobs=1).fit(FRAME, np.arange(600) == 5)
    assert model.predict(FRAME).sum() == pytest.approx(1)
