"""Every type of column that a library offers comes out as the same values."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from shrinkboost import DataError
from shrinkboost.data.frames import from_column
from shrinkboost.data.values import as_numbers

TEXT, WHOLE, REAL, TRUTH = ["b", None, "é"], [1, None, 3], [1.5, None, -2.0], [True, None, False]
IDS, DECIMALS = [2**60 + 1, None, 2**60 + 2], [Decimal("1.5"), None, Decimal("-2")]
DAYS = [dt.date(1970, 1, 2), None, dt.date(1969, 12, 30)]
MOMENTS = [dt.datetime(1970, 1, 2), None, dt.datetime(1969, 12, 30)]
SPANS, TIMES = [dt.timedelta(hours=1), None, dt.timedelta(seconds=2)], [dt.time(1), None, dt.time(0, 0, 2)]
DATE_SECONDS, SPAN_SECONDS = [86400, None, -172800], [3600, None, 2]


def everywhere(values, *arrow_types):
    """As objects, as each library infers them, and in the Arrow types given."""
    arrays = [pa.array(values, kind) for kind in (None, *arrow_types)]
    return [
        values,
        arrays[0],
        pd.Series(values, dtype=object),
        pd.Series(values).convert_dtypes(),
        pl.Series(values),
        *(pa.chunked_array([array[:1], array[1:]]) for array in arrays),
        *(pd.Series(pd.arrays.ArrowExtensionArray(array)) for array in arrays),
    ]


def in_tokyo():
    column = pd.Series(MOMENTS).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    return [column, pd.DatetimeIndex(column), pl.from_pandas(column), pa.chunked_array([pa.array(column)])]


def label(value):
    return f"{type(value).__module__.partition('.')[0]}-{getattr(value, 'dtype', getattr(value, 'type', ''))}"


def cells(values):
    labels = values.as_labels()
    return labels.spread(labels.levels, None, object).tolist()


ORDERED = [
    ("number", WHOLE, [*everywhere(WHOLE, pa.int8(), pa.uint64()), pl.Series(WHOLE, dtype=pl.Int128)]),
    ("number", WHOLE, [np.ma.array([1, 2, 3], mask=[0, 1, 0]), pd.Series([1, np.nan, 3], dtype="Sparse[float]")]),
    ("number", [1, 2, 3], [*everywhere([1, 2, 3], pa.uint8()), range(1, 4), np.array([1, 2, 3], ">i4")]),
    ("number", REAL, [*everywhere(REAL, pa.float32()), pd.Series(REAL, dtype="Float32"), np.array(REAL, "f2")]),
    ("number", REAL, everywhere(DECIMALS, pa.decimal256(50, 2))),
    ("number", [None] * 3, everywhere([None] * 3)),
    ("boolean", [1, None, 0], everywhere(TRUTH)),
    ("boolean", [1, 0], everywhere([True, False])),
    ("date", DATE_SECONDS, [*everywhere(DAYS, pa.date64()), np.array(DAYS, "M8[D]")]),
    ("date", DATE_SECONDS, [*everywhere(MOMENTS, pa.timestamp("s"), pa.timestamp("ns")), *in_tokyo()]),
    ("date", DATE_SECONDS, [pd.Series(MOMENTS).dt.to_period("D")]),
    ("duration", SPAN_SECONDS, [*everywhere(SPANS, pa.duration("s")), *everywhere(TIMES)]),
]


@pytest.mark.parametrize(
    ("kind", "expected", "column"),
    [
        pytest.param(kind, expected, each, id=f"{kind}-{label(each)}")
        for kind, expected, group in ORDERED
        for each in group
    ],
)
def test_ordered_columns(kind, expected, column):
    values = from_column(column, "c")
    assert values.kind == kind
    np.testing.assert_array_equal(as_numbers(values, kind, "c"), np.array(expected, float))


def text_columns(text):
    coded = pa.array(text).dictionary_encode()
    return [
        *everywhere(text, pa.large_string(), pa.string_view(), coded.type),
        *(pd.Series(text, dtype=dtype) for dtype in (None, "string[python]", "string[pyarrow]", "category")),
        pd.Series([np.nan if cell is None else cell for cell in text], dtype=object),
        pd.Categorical(text, ["unused", "é", "b"]),
        pl.Series(text, dtype=pl.Categorical),
        pl.Series(text, dtype=pl.Enum(["unused", "é", "b"])),
        pl.DataFrame({"c": pl.Series(text, dtype=pl.Categorical)}).to_arrow(compat_level=pl.CompatLevel.newest())["c"],
        pa.chunked_array([pa.array(part).dictionary_encode("encode") for part in (text[:2], text[2:])]),
        np.array(text, np.dtypes.StringDType(na_object=None)),
    ]


@pytest.mark.parametrize("text", [TEXT, TEXT * 500], ids=["short", "long"])
def test_text_columns(text):
    for column in text_columns(text):
        values = from_column(column, "c")
        assert (values.kind, cells(values)) == ("category", text), label(column)


@pytest.mark.parametrize(
    "column", everywhere(IDS)[2:3] + everywhere(IDS)[4:] + [pd.Series(IDS, dtype="Int64")], ids=label
)
def test_large_ids_stay_apart_beside_a_blank(column):
    values = from_column(column, "c")
    assert (values.kind, cells(values)) == ("number", IDS)
    np.testing.assert_array_equal(as_numbers(values, "number", "c"), np.array(IDS, float))


@pytest.mark.parametrize(
    "column",
    [pd.Series([None], dtype="string"), pl.Series([None], dtype=pl.String), pa.chunked_array([[None]], pa.string())],
    ids=label,
)
def test_blank_text_is_a_category_and_may_stand_for_any_kind(column):
    values = from_column(column, "c")
    assert (values.kind, cells(values)) == ("category", [None])
    assert np.isnan(as_numbers(values, "date", "c")).all()


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        (["1.5", " -2 ", "inf"], "number", [1.5, -2, np.inf]),
        (["True", "false", "1"], "boolean", [1, 0, 1]),
        (["1970-01-02", "1970-01-01T09:00:01+09:00"], "date", [86400, 1]),
        (["01:00:00"], "duration", [3600]),
    ],
)
def test_text_is_read_as_the_kind_expected(text, kind, expected):
    assert as_numbers(from_column(text, "c"), kind, "c").tolist() == expected


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.Series(["a"] * 2000 + [[1]]), "'c' holds a list in row 2000"),
        (pd.Series(["a", {}]), "'c' holds a dict in row 1"),
        (pl.Series([[1], [2]]), "'c' holds List"),
        (pa.chunked_array([[{"a": 1}]]), "'c' holds Struct"),
        (np.array([1j]), "split column 'c'"),
        (["1", "one"], "holds 'one' in row 1, where a number is expected"),
        ([1, 10**400], "in row 1, where a number is expected"),
        (DAYS, "holds dates where numbers are expected"),
    ],
)
def test_unusable_columns_are_named(column, message):
    with pytest.raises(DataError, match=message):
        as_numbers(from_column(column, "c"), "number", "c")


def test_text_dates_of_another_spelling_are_refused_with_the_remedy():
    with pytest.raises(DataError, match="Convert the column to dates"):
        as_numbers(from_column(["31/01/2024"], "start"), "date", "start")
