"""Columns match by name and levels by value, whatever library holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import classifier, mixed, numbers, regressor, reloaded
from scipy import sparse

from shrinkboost import DataError, SettingError, ShrinkboostWarning
from shrinkboost.data import schema

FRAME, Y = mixed()
FRAME = FRAME.assign(
    start=pd.Timestamp("2020-01-01", tz="Europe/Oslo") + pd.to_timedelta(np.round(Y * 20 % 9), "D"),
    urban=Y > 2,
    doors=pd.Series(np.round(Y), dtype="Int64").mask(FRAME["noise"] > 1),
)
X, _ = numbers()
LEVELS = np.array(["a", "b", "c"]).repeat([300, 200, 100])
EFFECT = np.array([1.0, 5.0, 9.0]).repeat([300, 200, 100])

LIBRARIES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda frame: frame.astype({"region": "category", "shop": "category"}),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).cast({"shop": pl.Categorical}).lazy(),
    "arrow": lambda frame: pa.Table.from_batches(pa.Table.from_pandas(frame, preserve_index=False).to_batches(250)),
    "dictionary": lambda frame: frame.to_dict("list"),
}


@pytest.fixture(scope="module")
def model():
    return regressor().fit(FRAME, Y)


def by_level(levels=LEVELS, **settings):
    return regressor(learning_rate=1.0, **settings).fit({"g": levels}, EFFECT)


@pytest.mark.parametrize("library", LIBRARIES)
def test_any_library_gives_the_same_model(library, model):
    fitted = regressor().fit(LIBRARIES[library](FRAME.assign(y=Y)), "y")
    assert np.array_equal(fitted.predict(FRAME), model.predict(FRAME))
    assert fitted.feature_names_in_.tolist() == list(FRAME)


@pytest.mark.parametrize("rows", [slice(0), slice(1), slice(None, None, -3)], ids=["none", "one", "some"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_any_library_gives_the_same_predictions(library, rows, model):
    if library == "arrow" and rows == slice(0):
        given = LIBRARIES[library](FRAME).slice(0, 0)
    else:
        given = LIBRARIES[library](FRAME[rows])
    assert np.array_equal(model.predict(given), model.predict(FRAME)[rows])


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        np.ma.array,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int8),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: np.lib.stride_tricks.as_strided(X, writeable=False),
        pd.DataFrame,
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.coo_array,
        sparse.dok_array,
    ],
)
def test_any_matrix_gives_the_same_model(convert):
    whole = np.round(2 * X)
    expected = regressor().fit(whole, Y)
    assert np.array_equal(regressor().fit(convert(whole), Y).predict(whole), expected.predict(whole))
    assert np.array_equal(expected.predict(convert(whole)), expected.predict(whole))


def test_sparse_matrices_may_hold_special_columns():
    matrix = np.c_[np.where(X > 0, X, 0), np.arange(600) % 3, 1 + np.arange(600) % 2]
    settings = {"loss": "poisson", "categorical_features": [4], "exposure": 5}
    predicted = [regressor(**settings).fit(each, Y).predict(each) for each in (matrix, sparse.csr_array(matrix))]
    assert np.array_equal(*predicted)


def test_input_is_left_as_it_was():
    frame, y, weight = FRAME.copy(), Y.copy(), Y.copy()
    regressor(loss="gamma", offset="noise").fit(frame, y, weight).predict(frame)
    assert frame.equals(FRAME)
    assert np.array_equal([y, weight], [Y, Y])


def test_zero_rows_give_empty_predictions():
    model = classifier().fit(X, np.arange(600) % 3)
    assert (model.predict(X[:0]).shape, model.predict_proba(sparse.csr_array(X[:0])).shape) == ((0,), (0, 3))


@pytest.mark.parametrize("columns", [list(FRAME), ["age", "power", "noise"]], ids=["mixed", "floats"])
def test_columns_may_be_swapped_or_added_but_not_dropped(columns):
    frame = FRAME[columns]
    model = regressor().fit(frame, Y)
    for changed in (frame[columns[::-1]], frame.assign(extra=1.0), frame.assign(extra=[[1]] * 600)):
        assert np.array_equal(model.predict(changed), model.predict(frame))
    with pytest.raises(DataError, match=r"'power'.* is missing.*Did you mean 'Power'"):
        model.predict(frame.rename(columns={"power": "Power"}))


def test_columns_without_names_go_by_position(model):
    with pytest.warns(ShrinkboostWarning, match="no column names"):
        assert np.array_equal(model.predict(FRAME.to_numpy()), model.predict(FRAME))
    with pytest.raises(DataError, match=r"X has 3 features, but .* 4"):
        regressor().fit(X, Y).predict(X[:, :3])


def test_one_level_alone_gets_its_own_value(tmp_path):
    for model in (by_level(), reloaded(by_level(), tmp_path)):
        assert model.predict(pd.DataFrame({"g": pd.Categorical(["c"])})) == pytest.approx(9)


@pytest.mark.parametrize(
    ("strange", "words"), [("z", "has an unseen level"), (None, "is blank .*"), ("", "is blank .*")]
)
def test_a_strange_level_goes_the_heavier_way_with_one_warning(strange, words):
    model = regressor(n_estimators=1).fit({"g": LEVELS[:500]}, EFFECT[:500])
    with pytest.warns(ShrinkboostWarning, match=f"'g' {words} in 2 rows") as caught:
        predicted = model.predict({"g": [strange, "a", strange]})
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert predicted[0] == predicted[1]


@pytest.mark.parametrize("heavy", [0, 1])
def test_a_new_blank_goes_the_way_of_most_weight(heavy):
    x = np.arange(600.0) % 3 // 2
    model = regressor().fit({"x": x}, x, np.where(x == heavy, 5, 1))
    with pytest.warns(ShrinkboostWarning, match="'x' is blank .* in 1 row"):
        predicted = model.predict({"x": [None, heavy]})
    assert predicted[0] == predicted[1]


@pytest.mark.parametrize(
    "values",
    [
        [20180131, 20180132, 20180133],
        [-np.inf, 0, np.inf],
        [0, np.nan, 1],
        [np.inf, np.nan, -np.inf],
        ["", None, "nan"],
    ],
)
def test_close_or_odd_values_are_told_apart(values):
    model = regressor(learning_rate=1.0).fit({"x": values * 100}, [0, 1, 0] * 100)
    np.testing.assert_allclose(model.predict({"x": values}), [0, 1, 0], atol=1e-3)


@pytest.mark.parametrize(
    ("fitted", "asked"),
    [
        ([7, 8, 9], ["9", "7"]),
        (["7", "8", "9"], [9.0, 7.0]),
        (["007", "008", "009"], [9, 7]),
        ([7, None, 9], ["9.0", "7"]),
    ],
)
def test_a_level_may_be_a_number_in_one_table_and_text_in_the_next(fitted, asked):
    model = by_level(np.array(fitted).repeat([300, 200, 100]), categorical_features=["g"])
    assert model.predict({"g": asked}) == pytest.approx([9, 1])


def test_large_ids_are_levels_of_their_own():
    ids = pd.Series(np.array([2**60, 2**60 + 1, None]).repeat([300, 200, 100]), dtype="Int64")
    assert by_level(ids, categorical_features=["g"]).predict({"g": [2**60 + 1, 2**60]}) == pytest.approx([5, 1])


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(schema, "MAX_LEVELS", 2)
    with pytest.raises(DataError, match="'g' has 3 levels, and the limit is 2"):
        by_level()


def test_later_periods_follow_the_last_one():
    months = pd.Series(pd.period_range("2020-01", periods=4, freq="M"))
    assert by_level(months[:3].repeat([300, 200, 100])).predict({"g": months[3:]}) == pytest.approx(9)


@pytest.mark.parametrize("named", [["b"], [1], [False, True], np.array([False, True])])
def test_categories_are_named_by_name_position_or_mask(named):
    model = regressor(categorical_features=named).fit({"a": X[:, 0], "b": EFFECT}, Y)
    assert [column.kind for column in model.model_.task.schema.columns] == ["number", "category"]


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        ({}, X[:, 0], "Reshape your data"),
        ({}, X[:, :0], "0 feature"),
        ({}, [[1, 2], [3]] * 300, "differ in length"),
        ({}, pd.DataFrame(X, columns=list("abca")), "'a' is a duplicate"),
        ({"categorical_features": ["regoin"]}, FRAME, "Did you mean 'region'"),
        ({"categorical_features": [True, False]}, X, "2 entries for 4 columns"),
        ({"exposure": "years"}, X, "given by position"),
        ({"exposure": "age", "offset": "age"}, FRAME, "cannot serve twice"),
    ],
)
def test_unusable_tables_are_refused(settings, table, message):
    with pytest.raises((DataError, SettingError), match=message):
        regressor(**settings).fit(table, Y)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"age": "old"}, "'age' holds 'old' in row 0"), ({"start": 5}, "'start' holds numbers where dates are expected")],
)
def test_a_column_of_another_kind_is_refused(change, message, model):
    with pytest.raises(DataError, match=message):
        model.predict(FRAME.assign(**change))
