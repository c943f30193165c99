"""Values from a pandas, Polars or Arrow column."""

from typing import Any

import narwhals as nw
import numpy as np

from shrinkboost.data.values import Labels, Numbers, Values, from_array, from_objects
from shrinkboost.errors import CellTypeError


def _labels(series: nw.Series) -> Labels:
    """narwhals has no way to number a column's values, so each library's own is used."""
    native = series.to_native()
    if series.implementation.is_pandas_like():
        codes, levels = native.array.factorize()
        return Labels(codes, levels.tolist())
    if series.implementation.is_polars():
        text = series.cast(nw.String)
        levels = text.drop_nulls().unique().to_list()
        places = text.cast(nw.Enum(levels)).to_native().to_physical()
        return Labels(places.cast(int).fill_null(-1).to_numpy(), levels)
    if series.dtype == nw.Categorical:
        native = native.cast(native.type.value_type)
    coded = native.dictionary_encode().combine_chunks()
    return Labels(coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())


def from_series(series: nw.Series, name: str) -> Values:
    dtype = series.dtype
    if dtype.is_nested():
        raise CellTypeError(f"Column {name!r} holds {dtype} values. Flatten or drop it.")
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        try:
            labels = _labels(series)
        except TypeError:  # pandas calls a column of objects text after a look at its first rows
            return from_array(series.to_numpy(), name)
        return from_objects(labels, name) if dtype == nw.String else labels
    if dtype.is_numeric() or dtype.is_boolean():
        plain = not (dtype.is_decimal() or dtype.is_float() or series.null_count()) or dtype == nw.Float32
        values = (series if plain else series.cast(nw.Float64)).to_numpy()
        return Numbers(values, "boolean" if dtype.is_boolean() else "number")
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return from_array(np.asarray(series.to_numpy()), name)


def from_column(column: Any, name: str) -> Values:
    """The values of a series, an array or a list."""
    if isinstance(column, nw.Series):
        return from_series(column, name)
    if nw.dependencies.is_pandas_series(column):  # narwhals would cost more than the rest of a small prediction
        if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
            return from_array(column.to_numpy(), name)
        if column.dtype.name == "category":
            return Labels(column.array.codes, column.array.categories.tolist())
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return from_series(series, name)
    return from_array(as_array(column), name)


def as_array(data: Any) -> np.ndarray:
    """An array in which masked cells are blank, and in which a list's numbers do not turn into text."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64 if data.dtype.kind in "fiub" else object), np.nan)
    array = np.asarray(data)
    return np.array(data, object) if array.dtype.kind in "US" and isinstance(data, list | tuple) else array
