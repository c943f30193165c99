import numpy as np
import pandas as pd
import pytest
from samples import numbers, regressor
from scipy.sparse import csr_array
from sklearn import metrics

from shrinkboost import BoostClassifier, BoostRegressor, DataError, SettingError, load

PLAIN = {"learning_rate": 0.2, "n_estimators": 15, "max_depth": 2}
COUNTS = {"loss": "poisson", "exposure": "years"}


def portfolio(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.integers(18, 90, rows), "zone": random.choice(list("abc"), rows)})
    X["doors"], X["years"] = random.choice([3, 5, np.nan], rows), random.uniform(0.1, 1, rows)
    X["truth"] = -1 + (X.age < 30) + 0.5 * (X.zone == "b")
    X["claims"] = random.poisson(X.years * np.exp(X.truth))
    return X


TRAINING, TEST = (portfolio(4000, seed).drop(columns="truth") for seed in (0, 1))


def test_pricing_checks_equal_plain_sums_of_the_predictions():
    model = BoostRegressor(**PLAIN, **COUNTS).fit(TRAINING, "claims")
    checks, rows = model.checks(TEST, "claims"), TEST.assign(expected=model.predict(TEST))
    rate = rows.expected / rows.years
    assert checks.explained == pytest.approx(
        metrics.d2_tweedie_score(rows.claims / rows.years, rate, sample_weight=rows.years, power=1)
    )
    assert checks.total.table()[0]["ratio"] == pytest.approx(rows.claims.sum() / rows.expected.sum())
    for name, labels in {"zone": ("a", "b", "c"), "doors": ("3", "5", "(blank)")}.items():
        groups, sums = checks.by_level(name), rows.groupby(name, dropna=False)[["years", "claims", "expected"]].sum()
        assert groups.labels == labels
        np.testing.assert_allclose(np.c_[groups.weight, groups.actual, groups.expected], sums)
    ends = [int(label.split()[1]) for label in checks.by_level("age").labels[:-1]]
    np.testing.assert_allclose(
        checks.by_level("age").actual, rows.claims.groupby(np.searchsorted(ends, rows.age)).sum()
    )
    ordered = rows.groupby(rate.round(12))[["years", "claims"]].sum().cumsum() / [rows.years.sum(), rows.claims.sum()]
    assert checks.gini == pytest.approx(1 - 2 * metrics.auc(np.r_[0, ordered.years], np.r_[0, ordered.claims]))
    assert (np.diff(checks.by_decile.expected / checks.by_decile.weight) > 0).all()
    assert checks.blanks == {"doors": rows.doors.isna().sum()}
    assert checks.headline == "Yes, the model beats a constant."


def test_deciles_hold_equal_exposure_and_their_intervals_hold_the_truth():
    model, misses = BoostRegressor(learning_rate=1, n_estimators=0, offset="truth", **COUNTS), []
    model.fit(portfolio(200_000, 0), "claims")
    for seed in range(1, 41):
        rows = portfolio(2000, seed)
        deciles = model.checks(rows.assign(truth=rows.truth + np.linspace(0, 1e-6, len(rows))), "claims").by_decile
        np.testing.assert_allclose(deciles.weight, rows.years.sum() / 10, atol=1)
        misses += [not each["low"] <= 1 <= each["high"] for each in deciles.table()]
    assert 0.015 < np.mean(misses) < 0.08


@pytest.mark.parametrize(
    ("share_known", "rounds", "headline"),
    [
        (0.3, 15, "Yes, the model beats the tariff."),
        (1.0, 1, "No, the model does not beat the tariff: the gap is within noise."),
        (1.0, 200, "No, the model does not beat the tariff: it does worse."),
    ],
)
def test_the_verdict_on_a_tariff_gives_no_credit_for_its_level(share_known, rounds, headline):
    training, test = (portfolio(4000, seed).eval(f"truth = {share_known} * truth + 1") for seed in (0, 1))
    settings = PLAIN | {"n_estimators": rounds, "max_depth": 6 if rounds > 100 else 2}
    checks = BoostRegressor(**settings, **COUNTS, offset="truth").fit(training, "claims").checks(test, "claims")
    assert checks.headline == headline
    assert checks.double_lift.tariff.sum() == pytest.approx(test.claims.sum())
    assert (np.diff(checks.double_lift.expected / checks.double_lift.tariff) > 0).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_classifier_checks_equal_scikit_learns(classes):
    X, new = (rows.drop(columns=["claims", "years"]) for rows in (TRAINING, TEST))
    y, weight = TEST.claims.clip(upper=classes - 1), TEST.years
    model = BoostClassifier(**PLAIN, threshold=0.333).fit(X, TRAINING.claims.clip(upper=classes - 1))
    checks, chances = model.checks(new, y, weight), model.predict_proba(new)
    auc = metrics.roc_auc_score(y, chances[:, 1] if classes == 2 else chances, sample_weight=weight, multi_class="ovr")
    assert checks.auc == pytest.approx(auc)
    assert checks.losses.model == pytest.approx(metrics.log_loss(y, chances, sample_weight=weight))
    assert checks.accuracy == pytest.approx(model.score(new, y, weight))
    confusion = metrics.confusion_matrix(y, model.predict(new), sample_weight=weight)
    np.testing.assert_allclose(checks.classes.confusion(), confusion, atol=1e-9)
    np.testing.assert_allclose(checks.classes.totals.expected, weight @ chances)


def test_saved_checks_are_those_of_the_held_out_rows_and_follow_the_threshold():
    X, new = (rows.drop(columns="claims") for rows in (TRAINING, TEST))
    model = BoostClassifier(**PLAIN).fit(X, TRAINING.claims > 0, X_val=new, y_val=TEST.claims > 0)
    confusion = metrics.confusion_matrix(TEST.claims > 0, model.set_params(threshold=0.3).predict(new))
    np.testing.assert_allclose(model.checks().classes.confusion(), confusion)


def test_quantiles_are_judged_by_the_share_below():
    model = BoostRegressor(**PLAIN, loss="quantile", quantile=[0.1, 0.8]).fit(TRAINING, "age")
    checks = model.checks(TEST, "age")
    np.testing.assert_allclose(checks.shares_below[1], (TEST[["age"]].to_numpy() <= model.predict(TEST)).mean(axis=0))
    assert "should be 10.0%, 80.0%" in checks.verdict


def test_training_rows_never_stand_in_for_held_out_ones():
    plain, shuffled = BoostRegressor(**PLAIN, **COUNTS).fit(TRAINING, "claims"), TRAINING.sample(frac=1, random_state=0)
    for rows in ((), (shuffled, "claims")):
        with pytest.raises(SettingError, match="X_val"):
            plain.checks(*rows)
    with pytest.raises(DataError, match="own rows"):
        plain.calibrate(shuffled, "claims")
    automatic = BoostRegressor(**COUNTS, learning_rate=0.3, max_depth=2).fit(TRAINING, "claims")
    assert automatic.checks(shuffled, "claims") is automatic.checks()
    assert automatic.checks().explained < automatic.score(TRAINING, "claims")
    assert automatic.checks(pd.concat([TEST, TRAINING]), "claims") is automatic.checks()
    assert "test set" in automatic.checks(TEST, "claims").source


@pytest.mark.parametrize("levels", [2, 12, 40])
def test_new_rows_that_repeat_old_ones_are_still_test_rows(levels):
    def drawn(seed):
        return np.random.default_rng(seed).integers(levels, size=(1000, 2)), np.arange(1000) % 2

    model = BoostClassifier(learning_rate=0.5, max_depth=1, cv=2).fit(*drawn(0))
    assert "cross-validation" in model.checks(*drawn(0)).source
    assert all("test set" in model.checks(*drawn(seed)).source for seed in range(1, 20))


def test_rows_that_calibrated_a_model_are_test_rows_still(tmp_path):
    model = BoostRegressor(**PLAIN, **COUNTS).fit(TRAINING, "claims").calibrate(TEST, "claims")
    model.calibrate(TEST, "claims").report(tmp_path / "report.html", TEST, "claims")
    assert "s own" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert model.checks(pd.concat([TEST, TRAINING]), "claims") is model.checks()


def test_copies_within_a_group_add_no_certainty():
    training, test = (rows.assign(holder=range(len(rows))) for rows in (TRAINING, TEST))
    model, copied = BoostRegressor(**PLAIN, **COUNTS, groups="holder").fit(training, "claims"), pd.concat([test] * 4)
    margin = model.checks(test, "claims").losses.margin
    assert model.checks(copied, "claims").losses.margin == pytest.approx(margin)
    assert model.checks(copied.drop(columns="holder"), "claims").losses.margin == pytest.approx(margin / 2, rel=1e-3)


@pytest.mark.parametrize("groups", ["policy holder", 0])
def test_groups_count_however_the_fit_named_them(groups, tmp_path):
    for name, rows in {"training": TRAINING, "test": TEST}.items():
        rows = rows.reset_index(drop=True).rename_axis("Policy_Holder")
        pd.concat([rows] * 4).to_csv(tmp_path / name)
    margins = [
        BoostRegressor(**PLAIN, **COUNTS, groups=key)
        .fit(tmp_path / "training", "claims")
        .checks(tmp_path / "test", "claims")
        .losses.margin
        for key in (groups, "Policy_Holder")
    ]
    assert margins[0] == margins[1]


def test_the_evidence_survives_a_file_and_is_the_same_on_any_threads(tmp_path):
    models = [
        BoostRegressor(**COUNTS, learning_rate=0.3, max_depth=2, n_jobs=n).fit(TRAINING, "claims") for n in (1, 3)
    ]
    for number, model in enumerate(models):
        model.set_params(n_jobs=None).save(tmp_path / f"{number}.sb")
    assert (tmp_path / "0.sb").read_bytes() == (tmp_path / "1.sb").read_bytes()
    loaded = load(tmp_path / "0.sb")
    assert repr(loaded.checks()) == repr(models[0].checks())
    assert loaded.checks().by_level("zone").table() == models[0].checks().by_level("zone").table()
    np.testing.assert_array_equal(loaded.predict_interval(TEST), models[0].predict_interval(TEST))


def test_rows_without_a_claim_get_no_verdict():
    checks = BoostRegressor(**PLAIN, **COUNTS).fit(TRAINING, "claims").checks(TEST[TEST.claims == 0], "claims")
    assert (checks.explained, checks.gini, checks.in_balance) == (None, None, False)
    assert "cannot show" in checks.headline


def test_an_unsorted_sparse_matrix_may_be_read_only():
    """As a parallel grid search hands over a text vectoriser's."""
    X, y = numbers()
    matrix = csr_array(np.maximum(X, 0))[:, [3, 1, 2, 0]]
    for part in (matrix.data, matrix.indices, matrix.indptr):
        part.flags.writeable = False
    model = regressor(n_estimators="auto", max_depth=2).fit(matrix, y)
    assert "cross-validation" in model.checks(matrix.sorted_indices(), y).judged_on
