"""Columns, as frames and files give them, into the rows that SGD takes one at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.jit import kernel
from shrinkboost.machine.pointers import at, at_address

_TILE = 64  # rows, which stay in the first-level cache while every column is copied into them


@kernel
def _interleave(addresses: NDArray, rows: NDArray) -> None:
    width = len(addresses)
    for first in range(0, len(rows), _TILE):
        for place in range(width):
            source, target = at(at_address(addresses[place], rows.dtype), first), at(rows, first * width + place)
            for i in range(min(_TILE, len(rows) - first)):
                target[i * width] = source[i]


def by_rows(columns: Sequence[NDArray] | NDArray) -> NDArray:
    """A C-ordered matrix of one or more columns of equal length."""
    dtype = np.result_type(*{column.dtype for column in columns})
    columns = [np.ascontiguousarray(column, dtype) for column in columns]
    rows = np.empty((len(columns[0]), len(columns)), dtype)
    _interleave(np.array([column.ctypes.data for column in columns], np.intp), rows)
    return rows
