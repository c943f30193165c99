"""Targets and weights, as they come."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import classifier, numbers, regressor, reloaded, weights
from sklearn.exceptions import DataConversionWarning

from shrinkboost import DataError, ShrinkboostWarning

X, Y = numbers()
HIGH = (Y > 1).astype(int)
CONTAINERS = [
    list,
    tuple,
    pd.Series,
    pd.Index,
    pd.Categorical,
    lambda values: pd.Series(values, dtype=object),
    lambda values: pd.Series(values, index=range(len(values), 0, -1)).convert_dtypes(),
    lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
    pl.Series,
    pa.array,
    lambda values: pa.chunked_array([values[:9], values[9:]]),
]


def with_rows(values, bad):
    changed = np.array(values, object if bad is None else float)
    changed[[7, 300]] = bad
    return changed


@pytest.mark.parametrize("container", CONTAINERS)
def test_targets_and_weights_from_any_library(container):
    fitted = regressor().fit(X, container(Y.tolist()), container(weights().tolist()))
    assert np.array_equal(fitted.predict(X), regressor().fit(X, Y, weights()).predict(X))


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 2**60 + 1], [0.5, 1.5]], ids=str)
def test_labels_come_back_as_given(labels, tmp_path):
    expected = [labels[place] for place in classifier().fit(X, HIGH).predict(X)]
    for container in CONTAINERS:
        model = reloaded(classifier().fit(X, container([labels[place] for place in HIGH])), tmp_path)
        assert model.predict(X).tolist() == expected
        assert repr(model.classes_.tolist()) == repr(labels)


def test_labels_of_other_types_become_text(tmp_path):
    bands = pd.cut(pd.Series(Y), [0, 1, 99])
    model = reloaded(classifier().fit(X, bands), tmp_path)
    assert model.classes_.tolist() == ["(0, 1]", "(1, 99]"]
    assert model.score(X, bands) == classifier().fit(X, HIGH).score(X, HIGH)


def test_named_targets_and_weights_are_not_features():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(w=weights(), y=Y)
    model = regressor().fit(frame, "y", "w")
    assert model.feature_names_in_.tolist() == list("abcd")
    assert model.score(frame, "y", "w") == regressor().fit(X, Y, weights()).score(X, Y, weights())


@pytest.mark.parametrize("table", [np.array, pd.DataFrame, pl.DataFrame])
def test_a_table_of_one_column_serves_as_the_target(table):
    with pytest.warns(DataConversionWarning):
        assert np.array_equal(regressor().fit(X, table(Y[:, None])).predict(X), regressor().fit(X, Y).predict(X))


@pytest.mark.parametrize(("settings", "weight"), [({}, "w"), ({"exposure": "w"}, None)])
def test_a_row_that_outweighs_all_others_is_named(settings, weight):
    with pytest.warns(ShrinkboostWarning, match="Row 7 holds 100% of all the weight") as caught:
        regressor(loss="huber", **settings).fit({"x": X[:, 0], "w": np.where(np.arange(600) == 7, 1e6, 1)}, Y, weight)
    assert caught[0].filename == __file__


def test_one_class_is_always_predicted():
    model = classifier().fit(X, ["only"] * 600)
    assert (model.predict(X[:1]).tolist(), model.predict_proba(X[:1]).tolist()) == (["only"], [[1]])


@pytest.mark.parametrize(
    ("model", "y", "weight", "problem"),
    [
        (regressor(), with_rows(Y, np.nan), None, "missing"),
        (regressor(), with_rows(Y, np.inf), None, "infinite"),
        (classifier(), with_rows(HIGH, np.inf), None, "infinite"),
        (classifier(), with_rows(HIGH.astype(str), None), None, "missing"),
        (regressor(loss="gamma"), with_rows(Y, 0), None, "zero or negative"),
        (regressor(loss="poisson"), with_rows(Y, -1), None, "negative"),
        (regressor(loss="tweedie"), with_rows(Y, -1), None, "negative"),
        (regressor(), Y, with_rows(Y, -1), "sample_weight is negative"),
        (regressor(), Y, with_rows(Y, None), "sample_weight is negative, blank"),
    ],
)
def test_bad_rows_are_counted_and_the_first_is_named(model, y, weight, problem):
    with pytest.raises(DataError, match=f"{problem}.* in 2 rows; the first is row 7 "):
        model.fit(X, y, weight)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (regressor(), (X, Y[1:]), "600 rows but y has 599"),
        (regressor(), (X, Y, Y[1:]), "600 rows but sample_weight has 599"),
        (regressor(), (X, None), "y is None"),
        (regressor(), (X, np.c_[Y, Y]), "1d array"),
        (regressor(), (X, set(Y)), "1d array"),
        (regressor(), (X, iter(Y)), "1d array"),
        (regressor(), (X, ["high"] * 600), "'high' in row 0, where a number"),
        (regressor(), ({"x": Y, "price": Y}, "Price"), "Did you mean 'price'"),
        (regressor(), (X[:0], Y[:0]), "0 rows"),
        (regressor(), (X, Y, 0), "Every sample_weight is zero"),
        (regressor(), (X, Y * 1e200), "Rescale the target"),
        (regressor(loss="poisson"), (X, 0 * Y), "0 in every row"),
        (classifier(), (X, Y), "use a regressor"),
        (classifier(), (np.zeros((1001, 1)), range(1001)), "1,001 classes"),
    ],
)
def test_unusable_targets_are_refused(model, arguments, message):
    with pytest.raises(DataError, match=message):
        model.fit(*arguments)


@pytest.mark.parametrize("name", ["id", "Id", "IDpol", "PolicyID", "policyId", "policy_id", "POLICY ID"])
def test_a_numeric_id_among_the_features_is_warned_of(name):
    def features(ids, **roles):
        model = regressor(n_estimators=0, **roles).fit({name: ids, "age": X[:, 0]}, Y)
        return len(model.model_.task.schema.columns)

    ids = np.arange(len(Y))
    with pytest.warns(ShrinkboostWarning, match=f"Column '{name}' looks like an id"):
        assert features(ids * 7) == 2
    assert [features(ids // 2), features(ids / 2), features(ids, time=name), features(ids, groups=name)] == [2, 2, 2, 1]


@pytest.mark.parametrize("name", ["paid", "AMOUNT_PAID", "idle", "width", "Identity"])
def test_other_words_are_not_taken_for_ids(name):
    assert regressor(n_estimators=0).fit({name: np.arange(len(Y)) ** 2}, Y).feature_names_in_ == [name]


@pytest.mark.parametrize("dtype", [int, float])
def test_a_run_of_numbers_is_an_id_under_any_name(dtype):
    ids = np.random.default_rng(0).permutation(len(Y) + 100)[: len(Y)] + 100_000
    with pytest.warns(ShrinkboostWarning, match="Column 'contract' looks like an id"):
        regressor(n_estimators=0).fit(pd.DataFrame({"contract": ids.astype(dtype), "age": X[:, 0]}), Y)
