"""What shrinkboost raises and warns of. Each message names the cause and the remedy."""

import contextlib
import difflib
import os
import sys
import warnings
from collections.abc import Iterable
from types import FrameType

import numpy as np
from numpy.typing import NDArray


class ShrinkboostError(ValueError):
    """The base of every error that a user can put right."""


class DataError(ShrinkboostError):
    """The rows or columns cannot be used as they are."""


class CellTypeError(DataError, TypeError):
    """A cell holds something that is neither a number, a date nor text."""


class SettingError(ShrinkboostError):
    """A parameter is out of range or contradicts another."""


class ModelFileError(ShrinkboostError):
    """A model file is damaged, foreign or too new."""


class ShrinkboostWarning(UserWarning):
    """The call went through, but its result deserves a second look."""


def warn(message: str) -> None:
    """Warn, pointing at the caller's line outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith((os.path.dirname(__file__), contextlib.__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ShrinkboostWarning, stacklevel=level)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def refuse_rows(bad: NDArray[np.bool_], values: NDArray, problem: str, remedy: str, first_row: int = 0) -> None:
    """Raise if any row is bad, with their count and the first of them. Rows count from 0."""
    if bad.any():
        first = int(bad.argmax())
        raise DataError(
            f"{problem} in {counted(int(bad.sum()), 'row')}; "
            f"the first is row {first_row + first} ({values[first]}). {remedy}"
        )


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists a few."""
    names = list(known)
    by_case = {known_name.casefold(): known_name for known_name in names}
    if near := difflib.get_close_matches(str(name).casefold(), by_case, n=1):
        return f"Did you mean {by_case[near[0]]!r}?"
    return f"The choices are {', '.join(map(repr, names[:12]))}{', ...' * (len(names) > 12)}."
