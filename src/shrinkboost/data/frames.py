"""Values from a pandas, Polars or Arrow column."""

from typing import Any

import narwhals as nw
import numpy as np

from shrinkboost.data.values import (
    EXACT_INTEGERS,
    Labels,
    Numbers,
    Values,
    from_array,
    from_objects,
    number_objects,
    without_blank_levels,
)
from shrinkboost.errors import CellTypeError, DataError

_FEW_ROWS = 1000  # Python numbers this many values sooner than Polars plans a query


def _labels(series: nw.Series) -> Labels:
    """narwhals has no way to number a column's values, so each library's own is used."""
    native = series.to_native()
    if series.implementation.is_pandas_like():
        codes, levels = native.array.factorize()
        return Labels(codes, levels.tolist())
    if series.implementation.is_polars():
        polars = nw.get_native_namespace(series)
        levels = (text := native.cast(polars.String)).drop_nulls().unique()
        return Labels(text.cast(polars.Enum(levels)).to_physical().cast(int).fill_null(-1).to_numpy(), levels.to_list())
    if series.dtype == nw.Categorical:  # Arrow cannot join dictionaries that hold a null, so they are undone
        arrow, plain = nw.get_native_namespace(series), native.type.value_type
        plain = arrow.large_string() if arrow.types.is_string_view(plain) else plain
        native = native.cast(arrow.dictionary(native.type.index_type, plain)).cast(plain)
    coded = native.dictionary_encode().combine_chunks()
    return Labels(coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())


def _integers(series: nw.Series) -> Values:
    """With blanks, or of 128 bits, they have no array of their own."""
    ends = series.min(), series.max()
    if any(isinstance(end, int | np.integer) and abs(int(end)) > EXACT_INTEGERS for end in ends):
        return from_objects(number_objects(series.to_list()))
    return Numbers(series.cast(nw.Float64).to_numpy())


def from_series(series: nw.Series, name: str) -> Values:
    dtype = series.dtype
    if isinstance(dtype, nw.Float64 | nw.Float32):
        return Numbers(series.to_numpy())
    if isinstance(dtype, nw.String | nw.Categorical | nw.Enum):
        return without_blank_levels(_labels(series))
    if dtype.is_nested():
        raise CellTypeError(f"Column {name!r} holds {dtype} values. Flatten or drop it.")
    if dtype.is_integer():
        plain = not (series.null_count() or isinstance(dtype, nw.Int128 | nw.UInt128))
        return Numbers(series.to_numpy()) if plain else _integers(series)
    if dtype.is_boolean():
        return Numbers((series.cast(nw.Float64) if series.null_count() else series).to_numpy(), "boolean")
    if dtype.is_numeric():
        return Numbers(series.cast(nw.Float64).to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return from_array(np.asarray(series.to_numpy()), name)


def _from_pandas(column: Any, name: str) -> Values:
    """The commonest types go round narwhals, which would cost more than the rest of a small prediction."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind != "O" or len(column) <= _FEW_ROWS:
            return from_array(column.to_numpy(), name)
        try:
            codes, levels = column.factorize()
        except TypeError:  # for the message that names the row
            return from_array(column.to_numpy(), name)
        return from_objects(Labels(codes, levels.tolist()))
    if dtype.name == "category":
        return Labels(column.array.codes, dtype.categories.tolist())
    if dtype.name in ("str", "string") and len(column) <= _FEW_ROWS:
        return without_blank_levels(number_objects(column.tolist()))
    if dtype.name.startswith("period"):
        return from_array(column.dt.to_timestamp().to_numpy(), name)
    return from_series(nw.from_native(column, series_only=True), name)


def _plain_polars(column: Any) -> Values | None:
    """As for pandas, the commonest types go round narwhals."""
    dtype = column.dtype
    if dtype.is_float() or (type(dtype).__name__ in ("Int64", "Int32") and not column.null_count()):
        return Numbers(column.to_numpy())
    if type(dtype).__name__ in ("String", "Categorical", "Enum") and len(column) <= _FEW_ROWS:
        return without_blank_levels(number_objects(column.to_list()))
    return None


def from_column(column: Any, name: str) -> Values:
    """The values of a series, an array or a list."""
    if type(column) is np.ndarray and column.ndim == 1:
        return from_array(column, name)
    if nw.dependencies.is_pandas_series(column):
        return _from_pandas(column, name)
    if nw.dependencies.is_polars_series(column) and (values := _plain_polars(column)):
        return values
    if isinstance(series := nw.from_native(column, series_only=True, pass_through=True), nw.Series):
        return from_series(series, name)
    return from_array(as_vector(column, name), name)


def as_vector(data: Any, name: str) -> np.ndarray:
    """A one-dimensional array, also from a table of one column."""
    try:
        array = as_array(data)
    except ValueError:  # lists of unequal length
        array = np.empty(())
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        raise DataError(f"{name} should be a 1d array with a value for each row.")
    return array.reshape(-1)


def as_array(data: Any) -> np.ndarray:
    """An array in which masked cells are blank, and in which a list's numbers do not turn into text."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64 if data.dtype.kind in "fiub" else object), np.nan)
    array = np.asarray(data)
    return np.array(data, object) if array.dtype.kind in "US" and isinstance(data, list | tuple) else array
