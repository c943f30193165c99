import numpy as np
import pytest
from sklearn.base import clone

from shrinkboost import BoostClassifier, BoostRegressor, ShrinkboostWarning, load
from shrinkboost.data.examples import Given
from shrinkboost.training.boost import fit_boosted
from shrinkboost.watch import Watch


def draw(seed, rows=1500, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + noise * rng.normal(size=rows)


@pytest.fixture(scope="module")
def automatic():
    return BoostRegressor().fit(*draw(0))


def test_defaults_beat_a_plain_fit_and_show_why(automatic):
    plain, fresh = BoostRegressor(learning_rate=0.1, n_estimators=100).fit(*draw(0)), draw(1, 20_000)
    assert automatic.score(*fresh) > plain.score(*fresh) + 0.01
    assert len(automatic.path_.curves) >= 2
    assert automatic.learning_rate_ in automatic.path_.rates
    assert automatic.n_estimators_ == automatic.held_out_loss_.argmin()
    assert f"The rate is {automatic.learning_rate_:g}, since" in automatic.reasons_
    assert (plain.path_, plain.reasons_, len(plain.held_out_loss_)) == (None, "", 0)


def test_the_result_repeats_on_any_threads_and_through_a_file(automatic, tmp_path):
    clone(automatic).set_params(n_jobs=3).fit(*draw(0)).save(tmp_path / "again.sb")
    automatic.save(tmp_path / "first.sb")
    assert (tmp_path / "first.sb").read_bytes() == (tmp_path / "again.sb").read_bytes()
    loaded = load(tmp_path / "first.sb")
    assert (repr(loaded.path_), loaded.reasons_) == (repr(automatic.path_), automatic.reasons_)


def test_depth_follows_the_data():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(3000, 6))
    parity = BoostRegressor().fit(X, rng.normal(size=64)[X @ 2 ** np.arange(6)] + rng.normal(size=3000))
    X = rng.normal(size=(3000, 6))
    additive = BoostRegressor().fit(X, (X > 0).sum(axis=1) + rng.normal(size=3000))
    assert additive.shape_["max_depth"] <= 2 < 4 <= parity.shape_["max_depth"]


def test_pairs_of_categories_are_found_only_where_they_pay():
    rng = np.random.default_rng(0)
    a, b = rng.integers(60, size=(2, 20_000))
    X, noise = {"a": a.astype(str), "b": b.astype(str)}, rng.normal(size=20_000)
    crossed = BoostRegressor(learning_rate=0.3).fit(X, rng.normal(size=(60, 60))[a, b] + noise)
    assert "Pairs" in crossed.reasons_
    assert crossed.held_out_loss_.min() < 1.4
    assert "Pairs" not in BoostRegressor(learning_rate=0.3).fit(X, rng.normal(size=60)[a] + noise).reasons_


def test_noise_gets_almost_no_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    assert BoostClassifier().fit(X, rng.integers(2, size=2000)).predict_proba(X)[:, 1].std() < 0.03


@pytest.mark.parametrize(("count", "noise", "first"), [(100, 0.1, {0.02, 0.045, 0.1}), (40, 30.0, {0.05, 0.11, 0.25})])
def test_a_given_count_is_kept_and_its_bracket_widens_past_an_edge(count, noise, first):
    model = BoostRegressor(n_estimators=count, max_depth=3).fit(*draw(0, noise=noise))
    curves = model.path_.curves
    assert (model.n_estimators_, model.shape_["max_depth"]) == (count, 3)
    assert first < set(model.path_.rates)
    assert model.learning_rate_ == min(curves, key=lambda curve: curve.losses[count]).rate
    assert (model.learning_rate_ > 0.1) if noise < 1 else (model.learning_rate_ < 0.05)


@pytest.mark.parametrize("count", ["auto", 50])
def test_five_rows_get_their_mean(count):
    X, y = draw(0, 5, noise=0.0)
    assert BoostRegressor(n_estimators=count).fit(X, y).predict(X) == pytest.approx([y.mean()] * 5)


def test_a_given_rate_and_shape_are_kept():
    given = {"max_depth": 3, "min_samples_leaf": 33, "subsample": 0.8, "splitter": "best", "l2_regularization": 0.0}
    model = BoostRegressor(learning_rate=0.37, **given).fit(*draw(0))
    assert set(model.model_.forest.rates) == {0.37}
    assert model.shape_.items() >= given.items()
    assert model.model_.forest.trees["depth"].max() == 3


def test_validation_rows_judge_in_place_of_folds():
    X_val, y_val = draw(1)
    model = BoostRegressor().fit(*draw(0), X_val=X_val, y_val=y_val)
    assert len(model.model_.forest.trees) == model.n_estimators_
    assert np.mean((model.predict(X_val) - y_val) ** 2) == pytest.approx(model.held_out_loss_.min())


def test_a_cap_that_ends_a_falling_curve_is_told_of():
    with pytest.warns(
        ShrinkboostWarning, match="still improving at max_estimators=30.*Raise max_estimators or learning_rate"
    ):
        BoostRegressor(learning_rate=1e-4, max_estimators=30).fit(*draw(0))


class Ticking(Watch):
    """A clock that counts looks at the progress, so that no test depends on the machine's speed."""

    def __init__(self, interrupt_at=None):
        self.ticks, self.interrupt_at = 0, interrupt_at
        super().__init__()

    def _now(self):
        return self.ticks / 100

    def progress(self, stage, done, total):
        self.ticks += 1
        self.interrupted = self.ticks == self.interrupt_at or self.interrupted


def test_a_longer_time_limit_is_kept_and_buys_more():
    found = []
    for limit in (1.5, 6.0):
        watch = Ticking()
        model = fit_boosted(BoostRegressor(time_limit=limit), Given.gather(*draw(0, 600)), watch=watch)
        assert watch.elapsed <= limit
        found.append((model.history.learning_rate, int(model.history.reasons[0].split()[1])))
    (short_rate, short_shapes), (long_rate, long_shapes) = found
    assert long_rate < short_rate
    assert long_shapes > short_shapes


@pytest.mark.parametrize("tick", [3, 25, 70])
def test_an_interrupted_fit_gives_the_best_model_so_far(tick):
    watch, (X, y) = Ticking(tick), draw(1)
    model = fit_boosted(BoostRegressor(), Given.gather(*draw(0)), watch=watch)
    assert watch.ticks == tick
    assert np.mean((model.predict(X) - y) ** 2) < 0.85 * y.var()


def test_keeping_a_rate_that_is_not_the_paths_best_is_explained():
    models = [BoostRegressor(max_depth=1, splitter="best").fit(*draw(seed, 200, 2.0)) for seed in range(8)]
    passed_over = [model.n_estimators_ > 0 and model.path_.best_rate != model.learning_rate_ for model in models]
    assert any(passed_over)
    assert ["the lower is kept" in model.reasons_ for model in models] == passed_over
