"""Exports read a table's own columns, whatever their names and types."""

import datetime
import decimal
import sqlite3

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from duckdb import connect

from shrinkboost import BoostClassifier, BoostRegressor
from shrinkboost.errors import ShrinkboostWarning
from shrinkboost.export import ExportError

PLAIN = {"learning_rate": 0.5, "n_estimators": 12}
DAY = datetime.datetime(2020, 2, 29)
MOMENTS = [DAY, DAY + datetime.timedelta(hours=10), DAY + datetime.timedelta(seconds=90), datetime.datetime(1950, 1, 1)]
HOSTILE = [
    "it's",
    '"; DROP TABLE data; --',
    "a\\'b",
    "/* %s ?",
    "$1 :x",
    "line\nbreak",
    "Žluť 日本 🙂",
    " a",
    "a ",
    "A",
]


def told_apart(values, **settings):
    """A model that predicts another number for each of these values."""
    rows = np.arange(len(values)).repeat(60)
    estimator = BoostRegressor(**PLAIN, **settings).fit(pa.table({"c": values}).take(rows), rows + 10.0)
    assert len(set(estimator.predict(pa.table({"c": values})))) == len(values)
    return estimator


@pytest.mark.parametrize(
    "values",
    [
        pa.array([True, False, None]),
        pa.array([-5, 20180131, 20180132, 2**53, None]),
        pa.array([0.1, 0.2, 16777216, None], pa.float32()),
        pa.array([decimal.Decimal("0.10"), decimal.Decimal("7.25"), None]),
        pa.array([DAY.date(), datetime.date(2020, 3, 1), datetime.date(1950, 1, 1), None]),
        pa.array([*MOMENTS, None]),
        pa.array([*MOMENTS, None], pa.timestamp("us", "America/New_York")),
        pa.array([datetime.timedelta(days=400), datetime.timedelta(seconds=1.5), None]),
    ],
    ids=lambda values: str(values.type),
)
def test_ordered_columns_of_each_type(runtime, agrees, values):
    agrees(runtime, told_apart(values), pa.table({"c": values}))


def test_a_moment_on_a_threshold_and_beside_it(runtime, agrees):
    estimator, second = told_apart(pa.array([DAY, DAY + datetime.timedelta(seconds=2)])), datetime.timedelta(seconds=1)
    agrees(runtime, estimator, pa.table({"c": [DAY + second * share for share in (0.999, 1, 1.001)]}))


@pytest.mark.parametrize(
    "values",
    [
        pa.array([*HOSTILE, "a", "007", "7", "7.0", "NaN", "NULL", None]),
        pa.array([True, False, None]),
        pa.array([-5, 0, 7, 10**15, None]),
        pa.array([-5.0, 0.1 + 0.2, 0.3, 7.0, 1e15, np.inf, np.nan]),
        pa.array([0.1, 7.0, np.nan], pa.float32()),
        pa.array([decimal.Decimal("0.10"), decimal.Decimal("70.00"), None]),
        pa.array([DAY.date(), datetime.date(1950, 1, 1), None]),
        pa.array([*MOMENTS, DAY + datetime.timedelta(seconds=0.25), None]),
        pa.array([*MOMENTS, None], pa.timestamp("us", "UTC")),
    ],
    ids=lambda values: str(values.type),
)
def test_categories_of_each_type(runtime, agrees, values):
    agrees(runtime, told_apart(values, categorical_features=["c"]), pa.table({"c": values}))


@pytest.mark.parametrize("values", [[7, 8, 9], [7.0, 8.5, 9.0], ["7", "8.5", "08"]])
def test_a_level_may_arrive_as_a_number_or_as_text(runtime, agrees, values):
    agrees(runtime, told_apart(pa.array(["7", "8", "8.5", "x"])), pa.table({"c": values}))


@pytest.mark.parametrize(
    ("levels", "values"),
    [
        (["01234", "1.10", "1e-5", "x"], [1234.0, 1.1, 0.00001]),
        (["01234", "007", "07"], [1234, 7]),
        (["True", "False"], [True, False]),
        (["0", "1", "2"], [True, False]),
        (["2020-02-29 10:00", "20200229T000130"], MOMENTS),
        (["a", "b", None], ["", None]),
    ],
    ids=str,
)
def test_a_level_is_found_by_what_it_spells(runtime, agrees, levels, values):
    agrees(runtime, told_apart(pa.array(levels)), pa.table({"c": values}))


def test_text_keeps_its_spelling_in_a_database(database, agrees):
    agrees(database, told_apart(pa.array(["01234", "1.10", "x"])), pa.table({"c": ["1234", "1.1", "1.10"]}))


def test_onnx_takes_the_blanks_of_a_frame_as_they_come(onnx):
    estimator = told_apart(pa.array(["a", "b", None]))
    (found,) = onnx.open(onnx.export(estimator)).run(None, {"c": np.array([None, np.nan, pd.NA], object)})
    assert found == pytest.approx(estimator.predict({"c": [None] * 3}))


def test_onnx_warns_of_a_level_that_reads_like_a_blank(onnx, agrees):
    table = pa.table({"c": ["None", "Stone", None]})
    with pytest.warns(ShrinkboostWarning, match="'c' has the level 'None'"):
        agrees(onnx, told_apart(table["c"]), table)


def test_duckdb_keeps_the_order_of_an_arrow_stream(duckdb):
    estimator = told_apart(pa.array(list("abcd")))
    table = pa.table({"c": np.random.default_rng(0).choice(list("abcd"), 300_000)})
    with connect(config={"threads": 4}) as connection:
        connection.register("data", table.to_reader(10_000))
        found = connection.execute(duckdb.export(estimator).decode()).fetchnumpy()
    np.testing.assert_allclose(found["prediction"], estimator.predict(table))


def test_many_levels(runtime, agrees):
    random = np.random.default_rng(0)
    levels = random.integers(3000, size=9000)
    table = pa.table({"c": [f"level {level}" for level in levels]})
    agrees(runtime, BoostRegressor(**PLAIN).fit(table, 10 + levels % 7 + random.random(9000)), table)


def test_names_that_are_hostile_or_like_the_exports_own(runtime, agrees):
    own = ["prediction", "column0", "column1", "f0", "x", "z", "n", "level", "given", "score0", "v0", "v1", "select"]
    random = np.random.default_rng(0)
    numbers = {name: random.random(300) for name in [*HOSTILE, *own]}
    table = pa.table(numbers | {name: random.choice(["p", "q"], 300) for name in ("cell", "own", "value")})
    y = sum(numbers.values()) + sum(table[name].to_numpy() == "p" for name in ("cell", "own", "value"))
    agrees(runtime, BoostRegressor(**PLAIN, offset="z").fit(table, y), table)


def test_labels_that_are_hostile(runtime, agrees):
    table = pa.table({"x": np.arange(300.0)})
    agrees(runtime, BoostClassifier(**PLAIN).fit(table, np.repeat(HOSTILE, 30)), table)


@pytest.mark.parametrize("name", ["sb_cells_1", "SB_cells_2", "order", 'a "b"; --', "given"])
def test_any_table_name_and_kept_columns(database, name):
    estimator, table = told_apart(pa.array([1.0, 2.0])), pa.table({"row id": ["k", "j"], "c": [2.0, 1.0]})
    database.load(table, name)
    found = database.run(database.export(estimator, table=name, keep=["row id", "c"]))
    assert found == table.to_pydict() | {"prediction": pytest.approx(estimator.predict(table))}


def test_a_table_in_a_schema(database):
    estimator, table = told_apart(pa.array([1.0, 2.0])), pa.table({"c": [2.0, 1.0]})
    schema = "public" if database.dialect == "postgresql" else "main"
    for name, given in (("rows", f"{schema}.rows"), ("a.b", [schema, "a.b"])):
        database.load(table, name)
        assert database.run(database.export(estimator, table=given))["prediction"] == pytest.approx(
            estimator.predict(table)
        )


def test_a_missing_column_is_an_error(database):
    with pytest.raises(Exception, match=r"(?i)column"):
        database.predict(told_apart(pa.array(["a", "b"])), pa.table({"other": ["a"]}))


def test_names_that_the_engine_would_confuse_are_refused(database):
    names = ["x" * 63 + end for end in "ab"] if database.dialect == "postgresql" else ["age", "Age"]
    estimator = BoostRegressor(**PLAIN).fit({name: [1.0, 2.0] for name in names}, [1.0, 2.0])
    with pytest.raises(ExportError, match=f"cannot tell '{names[0]}' from '{names[1]}'"):
        database.export(estimator)


def test_sqlite_reads_numbers_that_an_import_left_as_text(sqlite):
    estimator = told_apart(pa.array([9.0, 10.0, 100.0, None]))
    found = sqlite.predict(estimator, pa.table({"c": ["9", "10.0", " 1e2", ""]}))["prediction"]
    assert found == pytest.approx(estimator.predict({"c": [9, 10, 100, None]}))


@pytest.mark.parametrize(("values", "stray"), [([1.0, 2.0], "12 kg"), (MOMENTS, "29/02/2020"), (MOMENTS, 1582934400)])
def test_sqlite_does_not_take_a_stray_value_for_zero(sqlite, values, stray):
    with pytest.raises(sqlite3.OperationalError, match=f"Column c needs a .*, not {stray}"):
        sqlite.predict(told_apart(pa.array(values)), pa.table({"c": [stray]}))


def test_postgresql_shares_out_the_rows_only_if_a_kept_column_tells_them_apart(postgresql):
    table = pa.table({name: ["a", "b"] * 1000 for name in "cdefghijkl"})
    rows = {name: np.random.default_rng(seed).choice(["a", "b"], 500) for seed, name in enumerate(table.column_names)}
    estimator = BoostRegressor(**PLAIN).fit(rows, sum(column == "a" for column in rows.values()))
    postgresql.load(table)
    with postgresql.connection.transaction(force_rollback=True):
        postgresql.connection.execute("SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 0; ANALYZE data")
        for keep in (None, "c"):
            plan = postgresql.run(b"EXPLAIN " + postgresql.export(estimator, keep=keep))["QUERY PLAN"]
            assert any("Gather" in line for line in plan) == bool(keep)


def test_sqlite_finds_a_level_by_an_index(sqlite):
    table = pa.table({"c": [f"level {number}" for number in range(40_000)]})
    exported = sqlite.export(BoostRegressor(**PLAIN).fit(table, np.arange(40_000) % 5))
    sqlite.load(table)
    assert any("INDEX (level=?)" in line for line in sqlite.run(b"EXPLAIN QUERY PLAN " + exported)["detail"])


def test_a_level_with_a_nul_is_refused(database):
    with pytest.raises(ExportError, match="NUL"):
        database.export(told_apart(pa.array(["a", "a\0b"])))
