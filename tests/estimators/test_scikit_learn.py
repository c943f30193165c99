import copy
import pickle

import numpy as np
import pytest
from samples import classifier, mixed, numbers, regressor
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from shrinkboost import BoostClassifier, BoostRegressor

FRAME, Y = mixed()
FRAME = FRAME.drop(columns="shop").assign(years=1 + np.arange(600) % 2)

REPEATS = "Weights have no unit: the smallest leaf and L2 count rows, and a row of weight 2 is still one row."
EXPECTED_FAILURES = {f"check_sample_weight_equivalence_on_{kind}_data": REPEATS for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::shrinkboost.errors.ShrinkboostWarning")
@parametrize_with_checks(
    [
        BoostRegressor(max_estimators=8, n_jobs=1),
        BoostClassifier(max_estimators=8, n_jobs=1),
        regressor(),
        classifier(),
    ],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_conformance(estimator, check):
    check(estimator)


def test_a_pipeline_carries_the_exposure_and_the_weights():
    model = regressor(loss="poisson", exposure="years")
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame.drop(columns="noise")), clone(model))
    pipeline.fit(FRAME, Y, boostregressor__sample_weight=Y)
    assert np.array_equal(pipeline.predict(FRAME), model.fit(FRAME.drop(columns="noise"), Y, Y).predict(FRAME))


def test_a_grid_search_in_two_processes_equals_one_in_one():
    grid = {"max_depth": [1, 3], "learning_rate": [0.01, 0.3]}
    searches = [GridSearchCV(regressor(n_jobs=2), grid, cv=3, n_jobs=jobs).fit(FRAME, Y) for jobs in (1, 2)]
    assert np.array_equal(*(search.cv_results_["mean_test_score"] for search in searches))
    assert searches[1].best_params_ == {"max_depth": 3, "learning_rate": 0.3}


def test_scorers_and_wrappers_take_a_classifier_of_text_labels():
    y, folds = np.where(Y > 1.5, "high", "low"), KFold(2)
    low = cross_val_predict(classifier(), FRAME, y, cv=folds, method="predict_proba")[:, 1]
    areas = cross_val_score(classifier(), FRAME, y, cv=folds, scoring="roc_auc")
    assert areas[0] == pytest.approx(roc_auc_score(y[:300], low[:300]))
    assert CalibratedClassifierCV(classifier(), cv=2).fit(FRAME, y).score(FRAME, y) > 0.8


def test_partial_dependence_shows_the_effect():
    X, _ = numbers()
    found = partial_dependence(regressor().fit(X, X[:, 0]), X, [0], grid_resolution=5)
    np.testing.assert_allclose(found["average"][0], found["grid_values"][0], atol=0.15)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_predicts_and_trains_on_like_the_original(duplicate):
    model = regressor(warm_start=True).fit(FRAME, Y)
    expected, twin = model.predict(FRAME), duplicate(model)
    assert np.array_equal(twin.predict(FRAME), expected)
    assert np.array_equal(*(each.set_params(n_estimators=25).fit(FRAME, Y).predict(FRAME) for each in (model, twin)))


def test_a_clone_has_the_settings_and_no_model():
    model = regressor(monotone_constraints={"age": 1}, loss="quantile", quantile=[0.1, 0.9]).fit(FRAME, Y)
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "n_estimators_")
