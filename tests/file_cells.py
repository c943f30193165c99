"""Small files for the tests of reading, and their cells as plain lists."""

import numpy as np

from shrinkboost.data.values import Labels


def cells(values):
    """A column as a list, with None for a blank."""
    if isinstance(values, Labels):
        return values.spread(values.levels, None, object).tolist()
    return [None if np.isnan(value) else value for value in values.values.tolist()]


def contents(table):
    return {name: cells(table.column(i)) for i, name in enumerate(table.names)}


def kinds(table):
    return {name: table.column(i).kind for i, name in enumerate(table.names)}


def lines(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)
