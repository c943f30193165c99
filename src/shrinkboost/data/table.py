"""A table: whatever the user passed as X, behind one face."""

import functools
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import narwhals as nw
import numpy as np

from shrinkboost.data.frames import as_array, from_column
from shrinkboost.data.names import Habits, respelt
from shrinkboost.data.stand_ins import WIDE, StandIns
from shrinkboost.data.values import Values, as_floats, from_array
from shrinkboost.errors import DataError, suggestion

if TYPE_CHECKING:
    from shrinkboost.data.schema import Schema

_MATRIX_TYPES = {np.dtype(code) for code in "fdbBhHiIlL"}
_POLARS_NUMBERS = {"Float32", "Float64", "Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16"}
_FEW_CELLS, _VERY_FEW_CELLS = 50_000, 400  # for the second, Python is quicker than waking Polars' threads


@dataclass(frozen=True)
class Table:
    """`column` converts on demand, so columns that no model uses may hold anything."""

    names: tuple[str, ...]
    rows: int
    column: Callable[[int], Values]
    named: bool = True  # False if the names are stand-ins for positions
    matrix: Any = None  # all columns at once, as an array of numbers or a CSR matrix, if they came that way
    first_row: int = 0  # the number that messages give the first row, for a batch of a longer table
    habits: Habits | None = None  # of the file that it came from

    def __post_init__(self) -> None:
        if self.named and len(set(self.names)) < len(self.names):
            repeated = Counter(self.names).most_common(1)[0][0]
            raise DataError(f"Column names must be unique, and {repeated!r} is a duplicate. Rename or drop one.")

    def position(self, key: str | int, purpose: str) -> int:
        """Where a column is, given its name or its position. In a file, case and spaces do not matter."""
        name = str(key) if self.habits is None else respelt([str(key)], self.names)[0]
        if name in self.names:
            return self.names.index(name)
        if isinstance(key, int | np.integer) and 0 <= key < len(self.names):
            return int(key)
        hint = suggestion(key, self.names) if self.named else "An array's columns are given by position."
        raise DataError(f"There is no column {key!r} ({purpose}). {hint}")

    def without(self, position: int) -> Table:
        kept = [i for i in range(len(self.names)) if i != position]
        names = tuple(self.names[i] for i in kept) if self.named else stand_in_names(len(kept))
        matrix = None if self.matrix is None else self.matrix[:, kept]
        return replace(self, names=names, column=lambda i: self.column(kept[i]), matrix=matrix)


@functools.lru_cache(maxsize=8)
def stand_in_names(count: int) -> tuple[str, ...]:
    return cast(Any, StandIns(count)) if count > WIDE else tuple(f"x{i}" for i in range(count))


def _from_columns(names: Sequence[Any], rows: int, column: Callable[[int], Any], matrix: Any = None) -> Table:
    text = tuple(map(str, names))
    return Table(text, rows, functools.cache(lambda i: from_column(column(i), text[i])), matrix=matrix)


def _is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def _from_matrix(X: Any) -> Table:
    sparse = _is_sparse(X)
    try:
        X = X if sparse else as_array(X)
    except ValueError as error:
        raise DataError("The rows of X differ in length. Give each row a value or a blank for every column.") from error
    if X.ndim != 2:
        raise DataError(
            f"X must be a table, of 2 dimensions, but has {X.ndim}. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if X.dtype.kind == "b":
        X = X.astype(np.uint8) if sparse else X.view(np.uint8)
    numeric, exact = X.dtype.kind in "fiu", X  # a float would merge ids past 2^53
    if numeric and (sparse or X.dtype.kind == "f" or not X.dtype.isnative):
        X = as_floats(X)
    X, names = X.tocsr() if sparse else X, stand_in_names(X.shape[1])

    def column(i: int) -> Values:
        return from_array(X[:, [i]].toarray()[:, 0] if sparse else exact[:, i], names[i])

    return Table(names, X.shape[0], column if numeric else functools.cache(column), False, X if numeric else None)


def _from_pandas(X: Any) -> Table:
    """Not through narwhals, which wants names that are text."""
    types = set(X.dtypes.to_numpy())
    alike = len(types) == 1 and types <= _MATRIX_TYPES
    return _from_columns(names := X.columns.tolist(), len(X), lambda i: X[names[i]], X.to_numpy() if alike else None)


def _from_polars(X: Any) -> Table:
    """A few rows of numbers are copied to a matrix sooner than their columns are visited."""
    cells, matrix = X.height * X.width, None
    if 0 < cells <= _FEW_CELLS and {type(each).__name__ for each in X.dtypes} <= _POLARS_NUMBERS:
        matrix = X.to_numpy() if cells > _VERY_FEW_CELLS else np.array(X.rows(), np.float64)
    return _from_columns(X.columns, X.height, X.to_series, matrix)


def as_table(X: Any, schema: Schema | None = None) -> Table:
    """A fitted model's `schema` decides the types of a file's columns."""
    if isinstance(X, np.ndarray):
        return _from_matrix(X) if X.dtype.names is None else as_table({name: X[name] for name in X.dtype.names})
    if isinstance(X, Table):
        return X
    if _is_sparse(X):
        return _from_matrix(X)
    from shrinkboost.data.files.source import as_file  # which itself builds tables

    if file := as_file(X):
        return file.table(schema)
    if isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
        X = {name: [row.get(name) for row in X] for name in dict.fromkeys(name for row in X for name in row)}
    if (arrow := sys.modules.get("pyarrow")) and isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    if isinstance(X, Mapping):
        columns = list(X.values())
        if (
            len(lengths := {len(column) if hasattr(column, "__len__") else -1 for column in columns}) != 1
            or -1 in lengths
        ):
            raise DataError("A dictionary's columns must be lists or arrays of one length.")
        return _from_columns(list(X), lengths.pop(), columns.__getitem__)
    if nw.dependencies.is_pandas_dataframe(X):
        return _from_pandas(X)
    if nw.dependencies.is_polars_dataframe(X):
        return _from_polars(X)
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"Column names must be unique. Rename or drop each duplicate. {error}") from error
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if not isinstance(frame, nw.DataFrame):
        return _from_matrix(X)
    names = frame.columns
    return _from_columns(names, len(frame), lambda i: frame.get_column(names[i]).to_native())
