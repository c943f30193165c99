"""Noticing that pandas rows and their targets no longer line up, as after sorting one of them."""

from typing import Any

from narwhals.dependencies import is_pandas_dataframe, is_pandas_series


def in_another_order(X: Any, values: Any) -> bool:
    """Whether both have the same labels in their index, but not row for row."""
    if not (is_pandas_dataframe(X) and is_pandas_series(values)) or X.index.equals(values.index):
        return False
    return len(X) == len(values) and bool(X.index.isin(values.index).all() and values.index.isin(X.index).all())
