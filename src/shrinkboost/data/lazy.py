"""Predictions for a Dask collection, as another that is computed where its partitions are."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def _frame(part: Any, function: Callable[[Any], NDArray], columns: Sequence[Any]) -> Any:
    import pandas as pd

    values = function(part)
    if values.ndim == 1:
        return pd.Series(values, part.index, values.dtype, "prediction")
    return pd.DataFrame(values, part.index, list(columns))


def _block(block: Any, function: Callable[[Any], NDArray]) -> NDArray:
    return function(block)


def lazily(function: Callable[[Any], NDArray], X: Any, columns: Sequence[Any]) -> Any:
    """`function` of each partition. A frame keeps its index, and `columns` names a result that has several.

    It is called at once on no rows, so a missing column is refused now.
    """
    import dask

    shared = dask.delayed(function, traverse=False)  # so that the model is sent to each worker once
    if not hasattr(X, "chunks"):
        from dask.dataframe.utils import make_meta

        return X.map_partitions(_frame, shared, columns, meta=_frame(make_meta(X), function, columns))
    empty = function(np.empty((0, *X.shape[1:]), X.dtype))
    shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
    return X.rechunk({1: -1}).map_blocks(_block, shared, dtype=empty.dtype, meta=empty, **shape)
