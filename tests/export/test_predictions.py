"""From scores to predictions, for both kinds of model: links, exposure, offset, quantiles and classes."""

import numpy as np
import pyarrow as pa
import pytest

from shrinkboost import BoostClassifier, BoostRegressor, StreamClassifier, StreamRegressor
from shrinkboost.data.cells import FIRST_LEVEL
from shrinkboost.model.linear import LinearModel

PLAIN = {"learning_rate": 0.3, "n_estimators": 8}
RANDOM = np.random.default_rng(0)
ROWS = pa.table(
    {
        "age": np.where(RANDOM.random(400) < 0.1, np.nan, RANDOM.uniform(18, 80, 400)),
        "region": RANDOM.choice(["north", "south", "east", None], 400),
        "years": RANDOM.uniform(0.1, 1, 400),
        "tariff": RANDOM.normal(0, 0.3, 400),
    }
)
AMOUNTS = RANDOM.gamma(2, 1 + (ROWS["region"].to_numpy() == "north"), 400) + 1
NEW = pa.concat_tables(
    [ROWS, pa.table({"age": [np.inf, -np.inf], "region": ["west", "east"], "years": [0.0, 2.0], "tariff": [0.0, 1.0]})]
)


def linear(estimator):
    """The estimator, now holding a linear model of its task with random weights."""
    task, random = estimator.model_.task, np.random.default_rng(1)
    columns, outputs = task.schema.columns, task.loss.outputs
    slopes, blank_terms, means = random.normal(0, 0.02, (3, len(columns), outputs))
    tables = {i: random.normal(size=(FIRST_LEVEL + len(columns[i].levels), outputs)) for i in task.schema.categories}
    slopes[list(tables)] = blank_terms[list(tables)] = 0
    intercept, blanks = random.normal(size=outputs), np.ones(len(columns), bool)
    estimator.model_ = LinearModel(task, {}, intercept, slopes, blank_terms, tables, means, blanks, 0.1, 400)
    return estimator


@pytest.fixture(params=["boosted", "linear"])
def kind(request):
    return linear if request.param == "linear" else lambda estimator: estimator


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"n_estimators": 0},
        {"loss": "absolute_error", "offset": "tariff"},
        {"loss": "poisson", "exposure": "years", "offset": "tariff"},
        {"loss": "gamma"},
        {"loss": "quantile", "quantile": [0.45, 0.5, 0.55], "n_estimators": 20},
    ],
    ids=str,
)
def test_regressors(runtime, agrees, kind, settings):
    agrees(runtime, kind(BoostRegressor(**PLAIN | settings).fit(ROWS, AMOUNTS)), NEW)


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [False, True], [-1.0, 2.0], [3, 1, 2], list("abcdef"), ["only"]], ids=str
)
def test_classifiers(runtime, agrees, kind, labels):
    y = np.take(labels, AMOUNTS.argsort().argsort() * len(labels) // 400)
    agrees(runtime, kind(BoostClassifier(**PLAIN).fit(ROWS, y)), NEW)


def test_more_classes_than_a_function_takes_arguments(runtime, agrees):
    agrees(runtime, linear(BoostClassifier(learning_rate=0.1, n_estimators=0).fit(ROWS, np.arange(400) % 130)), NEW[:9])


def test_the_automatic_fit(runtime, agrees, automatic):
    agrees(runtime, automatic, NEW)


@pytest.fixture(scope="module")
def automatic():
    return BoostRegressor(loss="tweedie", exposure="years").fit(ROWS, AMOUNTS)


def test_a_stream_at_any_point(runtime, agrees):
    regressor, classifier = StreamRegressor(loss="gamma", exposure="years", offset="tariff"), StreamClassifier()
    for rows, classes in ((slice(0, 100), 2), (slice(100, 400), 3)):
        agrees(runtime, regressor.partial_fit(ROWS[rows], AMOUNTS[rows]), NEW)
        agrees(runtime, classifier.partial_fit(ROWS[rows], (np.arange(400) % classes)[rows]), NEW)


def test_a_threshold_set_after_the_fit(runtime, agrees):
    estimator = BoostClassifier(**PLAIN).fit(ROWS, AMOUNTS > 3)
    before = estimator.predict(ROWS)
    assert (estimator.set_params(threshold=0.3).predict(ROWS) != before).any()
    agrees(runtime, estimator, NEW)


def test_columns_are_named_as_on_the_command_line(database):
    classifier = BoostClassifier(**PLAIN).fit(ROWS, np.where(AMOUNTS > 3, "high", "low"))
    assert list(database.predict(classifier, ROWS)) == ["prediction", "probability_high", "probability_low"]
    regressor = BoostRegressor(**PLAIN, loss="quantile", quantile=[0.1, 0.9]).fit(ROWS, AMOUNTS)
    assert list(database.predict(regressor, ROWS)) == ["prediction_0.1", "prediction_0.9"]


def test_hinge_loss_gives_a_class_and_no_probabilities(runtime):
    estimator = StreamClassifier(loss="hinge").partial_fit(ROWS, np.arange(400) % 3)
    found = runtime.predict(estimator, ROWS)
    assert list(found) == ["prediction"]
    assert list(found["prediction"]) == estimator.predict(ROWS).tolist()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_scores_past_the_range_of_exp(runtime, agrees, classes):
    estimator = BoostClassifier(**PLAIN) if classes else BoostRegressor(**PLAIN, loss="poisson")
    linear(estimator.fit({"x": np.arange(6.0)}, np.arange(6) % (classes or 6)))
    agrees(runtime, estimator, pa.table({"x": [-1e9, -2e4, 0, 2e4, 1e9]}))


def test_a_row_without_a_sound_exposure_or_offset_has_no_prediction(runtime, kind):
    estimator = kind(BoostRegressor(**PLAIN, loss="poisson", exposure="years", offset="tariff").fit(ROWS, AMOUNTS))
    bad = {"years": [1, None, np.nan, -1, np.inf, 1, 1, 1], "tariff": [0, 0, 0, 0, 0, None, np.nan, -np.inf]}
    found = runtime.predict(estimator, pa.table(ROWS[:8].to_pydict() | bad))["prediction"]
    assert np.isnan(np.array(found, float)).tolist() == [False] + [True] * 7


def test_a_row_without_an_offset_has_no_class(runtime):
    estimator = BoostClassifier(**PLAIN, offset="tariff").fit(ROWS, AMOUNTS > 3)
    table = pa.table(ROWS[:1].to_pydict() | {"tariff": [np.nan]})
    if runtime.dialect:
        assert all(values == [None] for values in runtime.predict(estimator, table).values())
    else:
        with pytest.raises(Exception, match="needs a finite offset in tariff"):
            runtime.predict(estimator, table)
