import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from shrinkboost import BoostClassifier, BoostRegressor, DataError, SettingError

PLAIN = {"learning_rate": 0.3, "n_estimators": 8, "max_depth": 3}
random = np.random.default_rng(0)
X = pd.DataFrame({"age": random.normal(40, 9, 600), "zone": random.choice(["10", "9", "x"], 600), "idle": 1.0})
X["years"], X["tariff"] = random.uniform(0.1, 2, 600), random.normal(0, 0.2, 600)
Y = random.poisson(X.years * np.exp(X.tariff + (X.age < 35) + 0.4 * (X.zone == "9")))
X.loc[::9, "age"] = np.nan


@pytest.fixture(scope="module")
def model():
    return BoostRegressor(**PLAIN, loss="poisson", exposure="years", offset="tariff").fit(X, Y)


def test_dependence_is_the_total_over_the_exposure(model):
    weight = np.arange(len(X)) % 4
    found = model.partial_dependence(X, ["age", "zone"], weight, points=5)
    ages, zones = found.grids
    assert (zones.labels, ages.labels[-1]) == (("9", "10", "x"), "(blank)")
    totals = [[weight @ model.predict(X.assign(age=age, zone=zone)) for zone in zones.labels] for age in ages.values]
    np.testing.assert_allclose(found.values, np.divide(totals, weight @ X.years))
    assert zones.shares[0] == pytest.approx(np.average(X.zone == "9", weights=weight * X.years))
    assert found.table()[1] == {"age": ages.labels[0], "zone": "10", "prediction": found.values[0, 1]}


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
def test_dependence_of_a_matrix_leaves_it_unchanged(form):
    dense = np.random.default_rng(0).integers(0, 4, (300, 3)).astype(float)
    model = BoostClassifier(**PLAIN, categorical_features=[2]).fit(dense, dense.sum(axis=1) // 4)
    for column in (0, 2):
        matrix = form(dense.copy())
        means = [model.predict_proba(np.where(np.arange(3) == column, v, dense)).mean(axis=0) for v in range(4)]
        np.testing.assert_allclose(model.partial_dependence(matrix, column).values, means)
        assert abs(matrix - dense).sum() == 0


def test_importance_by_contribution_and_by_gain(model):
    sizes = np.average(np.abs(model.shap_values(X)), axis=0, weights=X.years)
    assert model.importance(X) == pytest.approx({"age": sizes[0], "zone": sizes[1], "idle": 0})
    assert list(model.importance().values()) == pytest.approx(model.feature_importances_[:3])


def test_a_breakdowns_factors_multiply_to_the_prediction(model):
    found = model.explain(X, 4)
    product = np.exp([found.base, *(step.contribution for step in found.steps)]).prod() * found.exposure
    assert [product, found.prediction] == pytest.approx([model.predict(X)[4]] * 2)
    assert [step.name for step in found.steps] == ["(offset) tariff", "age", "zone", "idle"]
    assert f"x {np.exp(X.tariff[4]):.4f}" in repr(found)


def test_a_breakdown_is_of_the_likeliest_class_unless_told():
    labels = np.array(["few", "some", "many"])[Y.clip(max=2)]
    model = BoostClassifier(**PLAIN).fit(X, labels)
    assert model.explain(X, 1).subject == f"Probability of {model.predict(X)[1]}"
    assert model.explain(X, 1, "some").prediction == pytest.approx(model.predict_proba(X)[1, 2])


def test_the_shap_package_draws_the_values(model):
    import matplotlib.pyplot as plt
    import shap

    plt.switch_backend("agg")
    explanation = model.shap_explanation(X)
    np.testing.assert_array_equal(np.c_[explanation.values, explanation.base_values], model.shap_values(X))
    shap.plots.beeswarm(explanation, show=False)
    plt.figure()
    ax = shap.plots.waterfall(explanation[1], show=False)
    assert f"{X.zone[1]} = zone" in [label.get_text() for label in ax.figure.axes[0].get_yticklabels()]
    plt.close("all")


def test_mistakes_are_named(model):
    with pytest.raises(SettingError, match="Did you mean 'age'"):
        model.partial_dependence(X, "agee")
    with pytest.raises(SettingError, match="distinct"):
        model.partial_dependence(X, ["age", "age"])
    with pytest.raises(DataError, match="no row 600"):
        model.explain(X, 600)
    with pytest.raises(DataError, match="no row of positive weight"):
        model.importance(X.assign(years=0.0))
