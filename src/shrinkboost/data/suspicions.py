"""Warnings about rows that can be learnt from, but that look like a mistake."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.order import in_another_order
from shrinkboost.data.schema import Roles, Schema
from shrinkboost.data.table import Table
from shrinkboost.data.values import as_numbers
from shrinkboost.errors import warn

FEW_ROWS = 50  # among fewer, one may well outweigh the rest
# As in IDpol, policyId and policy_id.
_ID = re.compile(r"(?<![A-Z])ID(?![A-Z])|(?<=[a-z])Id(?![a-z])|(?<![A-Za-z])[Ii]d(?![a-z])")
_ID_ROWS = 100_000  # enough to tell that no value repeats
_ID_REPEATS = 200  # that chance would give among measurements; an id has none


def warn_of_order(X: Any, y: Any, sample_weight: Any = None) -> None:
    for purpose, values in (("y", y), ("sample_weight", sample_weight)):
        if in_another_order(X, values):
            warn(
                f"X and {purpose} have the same index in different orders, and rows are matched by position. "
                f"To match them by index, pass {purpose}.loc[X.index]."
            )


def warn_of_extreme_weight(weight: NDArray, first_row: int) -> None:
    """Sizes of leaves are reckoned in rows of average weight, so beside such a row the rest count as very few."""
    heaviest = int(weight.argmax())
    if 0.9 * weight.sum() < weight[heaviest] < np.inf and weight.min() >= 0:
        warn(
            f"Row {first_row + heaviest} holds {weight[heaviest] / weight.sum():.0%} of all the weight or exposure, "
            "so little will be learnt from the others. If it is a mistake, correct it. If not, cap the weights."
        )


def _is_id(name: str, values: NDArray) -> bool:
    """Distinct whole numbers that are named like an id, or that lie too close together for none to repeat by chance."""
    for some in (values[:8], values[:500], values):  # most columns fail on a few rows
        if (some != np.round(some)).any() or len(np.unique(some)) < len(some):
            return False
    span = float(values.max()) - float(values.min()) + 1
    return bool(_ID.search(name)) or len(values) ** 2 / 2 > _ID_REPEATS * span


def warn_of_ids(table: Table, schema: Schema, roles: Roles) -> None:
    """An id often follows the order of a sorted file, and then flatters every held-out score too."""
    time = None if roles.time is None else schema.name_of(roles.time)
    numbers = {column.name for column in schema.columns if column.kind == "number"} - {time}
    first = np.zeros(len(table.names)) if table.matrix is None else table.matrix[0]
    for position in np.flatnonzero(first == first.round()).tolist():
        if (name := table.names[position]) not in numbers:
            continue
        if _is_id(name, as_numbers(table.column(position).take(slice(_ID_ROWS)), "number", name)):
            warn(
                f"Column {name!r} looks like an id, and is used as a feature. Whatever the rows were sorted by leaks "
                "through it. Unless it is a true measure, drop it (--drop on the command line), or name it as the time."
            )
