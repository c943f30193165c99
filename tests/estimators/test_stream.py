"""The estimators as users meet them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks
from streaming import PLAIN, labels, linear_rows, noisy, saved_bytes

from shrinkboost import DataError, SettingError, ShrinkboostWarning, StreamClassifier, StreamRegressor, load

ONE_STEP = "A row of weight 2 is one larger step, and two copies of it are two steps."


@pytest.mark.filterwarnings("ignore::shrinkboost.errors.ShrinkboostWarning")
@parametrize_with_checks(
    [StreamRegressor(), StreamClassifier()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": ONE_STEP for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def policies(rows=8000, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.uniform(18, 80, rows),
            "area": random.choice(["north", "south", "west", None], rows),
            "start": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 1000, rows), "D"),
            "power": np.where(random.random(rows) < 0.2, np.nan, random.normal(100, 20, rows)),
        }
    )
    scores = (50 - frame.age) / 50 + 0.5 * (frame.area == "west") + ((frame.power - 100) / 100).fillna(0.7)
    return frame, scores.to_numpy()


def test_coefficients_are_named_and_in_the_users_units():
    frame, scores = policies()
    model = StreamRegressor().fit(frame, scores)
    named = dict(zip(model.coef_names_, model.coef_, strict=True))
    assert named["age"] == pytest.approx(-0.02, rel=1e-3)
    assert named["area=west"] - named["area=north"] == pytest.approx(0.5, rel=1e-3)
    terms = {"age": frame.age, "start": (frame.start - pd.Timestamp(0)).dt.total_seconds(), "power": frame.power}
    terms |= {f"area={level}": frame.area == level for level in ("north", "south", "west")}
    terms |= {f"{name} is blank": frame[name].isna() for name in ("area", "power")}
    assert list(terms) == list(named)
    by_hand = pd.DataFrame(terms).fillna(0).to_numpy(float) @ model.coef_ + model.intercept_
    np.testing.assert_allclose(model.predict(frame), by_hand, atol=1e-9)
    np.testing.assert_allclose(by_hand, scores, atol=1e-3)


@pytest.mark.parametrize("settings", [{}, PLAIN | {"learning_rate": 1e-21}])
def test_contributions_centre_on_the_training_rows(settings):
    frame, scores = policies(3000)
    model = StreamRegressor(**settings).partial_fit(frame, noisy(scores) + 1)
    values = model.shap_values(frame)
    np.testing.assert_allclose(values.sum(axis=1), model.predict(frame), atol=1e-9)
    np.testing.assert_allclose(values[:, :-1].mean(axis=0), 0, atol=1e-5)


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_log_links_with_exposure_and_offset_reach_the_batch_solution(loss, power):
    X, scores = linear_rows(20_000, 3)
    random = np.random.default_rng(1)
    years, tariff = random.uniform(0.1, 2, len(X)), random.normal(size=len(X)) / 3
    mean = years * np.exp(scores / 2 + tariff)
    y = 5000 * (random.gamma(2, mean / 2) if power == 2 else random.poisson(mean))
    columns = np.c_[X, years, tariff]
    model = StreamRegressor(loss=loss, exposure=3, offset=4).fit(columns, y)
    exact = linear_model.TweedieRegressor(power=power, alpha=0, solver="newton-cholesky")
    exact.fit(X, y / years / np.exp(tariff), years * np.exp(tariff * (2 - power)))
    np.testing.assert_allclose(model.coef_, exact.coef_, atol=0.02)
    assert model.predict(columns).sum() == pytest.approx(y.sum(), rel=0.03)
    np.testing.assert_allclose(model.predict(columns * [1, 1, 1, 2, 1]), 2 * model.predict(columns))


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_quantiles_and_huber_in_any_unit(unit):
    X, scores = linear_rows(20_000)
    y = unit * (scores + np.random.default_rng(1).standard_t(2, len(X)))
    deciles = StreamRegressor(loss="quantile", quantile=[0.1, 0.5, 0.9]).partial_fit(X, y)
    np.testing.assert_allclose((y[:, None] < deciles.predict(X)).mean(axis=0), [0.1, 0.5, 0.9], atol=0.015)
    for model in (deciles, StreamRegressor(loss="huber").partial_fit(X, y)):
        assert np.abs(model.coef_ / unit - np.linspace(1, -1, 5)).max() < 0.1


def test_softmax_reaches_the_batch_solution():
    X = linear_rows(6000, 4)[0]
    y = np.array(list("abcd"))[(X + np.random.default_rng(1).gumbel(size=X.shape)).argmax(axis=1)]
    ours, exact = StreamClassifier().fit(X * 50 + 7, y), linear_model.LogisticRegression().fit(X, y)
    assert np.abs(ours.predict_proba(X * 50 + 7) - exact.predict_proba(X)).mean() < 0.015


def test_class_weights_are_row_weights():
    X, scores = linear_rows(2000)
    y = labels(scores - 2)
    factors = len(y) / 2 / np.bincount(y)
    by_row = StreamClassifier(max_iter=2).fit(X, y, factors[y]).coef_
    np.testing.assert_allclose(StreamClassifier(max_iter=2, class_weight="balanced").fit(X, y).coef_, by_row, rtol=1e-4)
    by_class = StreamClassifier(class_weight=dict(enumerate(factors))).partial_fit(X, y).coef_
    np.testing.assert_array_equal(by_class, StreamClassifier().partial_fit(X, y, sample_weight=factors[y]).coef_)
    with pytest.raises(SettingError, match="needs all rows"):
        StreamClassifier(class_weight="balanced").partial_fit(X, y)


def test_every_source_gives_the_same_model(tmp_path):
    frame, scores = policies(3000)
    frame["y"], frame["w"] = noisy(scores), np.arange(3000) % 3
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    parts = [frame[first : first + 700] for first in range(0, 3000, 700)]
    sources = [
        (tmp_path / "a.csv", "y", "w"),
        (tmp_path / "a.parquet", "y", "w"),
        (pl.from_pandas(frame), "y", "w"),
        (iter(parts), "y", "w"),
        ([(part.drop(columns=["y", "w"]), part.y, part.w) for part in parts],),
        (frame[frame.w > 0], "y", "w"),
    ]
    expected = StreamRegressor(max_iter=3).fit(frame, "y", "w").predict(frame)
    for source in sources:
        np.testing.assert_allclose(StreamRegressor(max_iter=3).fit(*source).predict(frame), expected, atol=1e-6)


@pytest.mark.parametrize("size", [1, 37])
def test_the_cut_into_batches_and_predicting_between_them_change_nothing(size):
    X, scores = linear_rows(900)
    y, model = noisy(scores), StreamRegressor()
    for first in range(0, 900, size):
        model.partial_fit(X[first : first + size], y[first : first + size])
        assert first % 111 or np.isfinite(model.predict(X)).all()
    np.testing.assert_array_equal(model.coef_, StreamRegressor().partial_fit(X, y).coef_)


@pytest.mark.parametrize("settings", [{}, {"batch_size": 3, "alpha": 1e-3}])
def test_a_second_thread_changes_nothing(tmp_path, settings):
    random = np.random.default_rng(0)
    X = sparse.random_array((40_000, 500), density=0.04, format="csr", rng=0, data_sampler=random.standard_normal)
    y = labels(X @ random.normal(size=500))
    one, two = (StreamClassifier(n_jobs=jobs, **settings).partial_fit(X, y) for jobs in (1, 2))
    assert saved_bytes(one, tmp_path) == saved_bytes(two, tmp_path)


def test_classes_that_never_overlap_end_with_bounded_weights():
    X = linear_rows(300)[0]
    model = StreamClassifier().fit(X, X[:, 0] > 0)
    assert 3 < model.coef_[0, 0] < 30


def test_text_and_many_levels_are_hashed(tmp_path):
    random, rows = np.random.default_rng(0), 6000
    words, ids = random.choice([f"w{i}" for i in range(60)], (rows, 6)), random.integers(0, 150, rows)
    frame = pd.DataFrame({"note": [" ".join(line) + "." for line in words], "shop": [f"s{i}" for i in ids]})
    y = 2.0 * (words == "w7").any(axis=1) + ids % 3
    model = StreamRegressor(max_levels=20, hash_size=1 << 16).fit(
        (frame.assign(y=y)[i : i + 15 * 40] for i in range(0, rows, 600)), "y"
    )
    note, shop = model.model_.task.schema.columns
    assert (note.words, shop.words, len(shop.levels), shop.buckets) == (True, False, 20, 1 << 16)
    assert model.score(frame, y) > 0.97
    model.save(tmp_path / "m.sb")
    np.testing.assert_allclose(
        load(tmp_path / "m.sb").predict(frame.assign(note=frame.note.str.upper())), model.predict(frame)
    )
    np.testing.assert_allclose(model.shap_values(frame).sum(axis=1), model.predict(frame), atol=1e-9)


def test_new_levels_are_learnt_and_unseen_ones_are_typical():
    model = StreamRegressor().partial_fit({"k": ["b", "c"] * 500}, [0.0, 2.0] * 500)
    with pytest.warns(ShrinkboostWarning, match="'k' has an unseen level in 1 row"):
        assert model.predict({"k": ["a"]})[0] == pytest.approx(1, abs=0.01)
    model.partial_fit({"k": ["a", "b", "c"] * 2000}, [5.0, 0.0, 2.0] * 2000)
    np.testing.assert_allclose(model.predict({"k": ["a", "b", "c"]}), [5, 0, 2], atol=0.05)


def test_a_very_wide_matrix(tmp_path):
    X = sparse.random_array(
        (4000, 1 << 17), density=2e-4, format="csr", rng=0, data_sampler=np.random.default_rng(0).standard_normal
    )
    y = noisy(np.zeros(4000))
    model = StreamRegressor().partial_fit(X[:3000], y[:3000])
    assert np.abs(model.predict(X[3000:])).max() < 2  # a column's one tiny value has not earned it a huge weight
    model.save(tmp_path / "m.sb")
    np.testing.assert_array_equal(load(tmp_path / "m.sb").predict(X), model.predict(X))


def test_settings_between_batches():
    X, scores = linear_rows(100)
    model = StreamRegressor(**PLAIN).partial_fit(X, scores)
    assert model.set_params(learning_rate=0.001).partial_fit(X, scores).learning_rate_ == 0.001
    with pytest.raises(SettingError, match="scale cannot change"):
        model.set_params(scale=True).partial_fit(X, scores)


def test_a_failed_fit_leaves_the_model_and_a_fit_can_be_carried_on(tmp_path):
    X, scores = linear_rows(1000)
    model = StreamRegressor().fit(X, noisy(scores))
    before = saved_bytes(model, tmp_path)
    with pytest.raises(DataError, match="row 1003"):
        model.fit([(X, scores), (X, np.where(np.arange(1000) == 3, np.nan, scores))])
    assert saved_bytes(model, tmp_path) == before
    for copy in (pickle.loads(pickle.dumps(model)), load(tmp_path / "state.sb")):
        assert copy.partial_fit(X, noisy(scores, 2)).score(X, scores) > 0.99
        assert "before learning" in copy.path_.judged_on


@pytest.mark.parametrize("settings", [{"max_iter": 1, "shuffle": False}, {"max_iter": 3, "alpha": 1e-4, "l1_ratio": 1}])
def test_a_fit_keeps_one_lane_and_goes_on_exactly_after_a_save(settings, tmp_path):
    X = sparse.random_array((3000, 5000), density=0.002, format="csr", rng=0)
    y = noisy(X @ np.random.default_rng(0).normal(size=5000))
    unbroken = StreamRegressor(**settings).fit(X[:2000], y[:2000])
    unbroken.save(tmp_path / "a.sb")
    resumed = load(tmp_path / "a.sb").partial_fit(X[2000:], y[2000:])
    racing = saved_bytes(unbroken.partial_fit(X[2000:], y[2000:]), tmp_path)
    assert saved_bytes(resumed, tmp_path) == racing
    assert len(racing) - (tmp_path / "a.sb").stat().st_size > 40 * 5000
    assert len(resumed.path_.curves) == 8
