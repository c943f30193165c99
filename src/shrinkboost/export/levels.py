"""A category's levels as tables that an export can look in."""

import contextlib
import datetime
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shrinkboost.data.cells import BLANK, FIRST_LEVEL, UNSEEN
from shrinkboost.data.levels import Levels
from shrinkboost.data.schema import Column
from shrinkboost.data.values import level_name


def _texts_for(meaning: object) -> Iterator[str]:
    """How Python or a database may print a number, a truth value or a moment."""
    match meaning:
        case int() | float():
            yield f"{level_name(meaning)}.0"
            if meaning in (0, 1):
                yield from (str(bool(meaning)), level_name(bool(meaning)))
        case ("date", float(seconds)):
            with contextlib.suppress(OverflowError):
                moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)
                shortest = f"{moment}".rstrip("0") if moment.microsecond else f"{moment}"
                yield from (f"{moment.date()}", f"{moment}", f"{moment}+00:00", shortest)
                yield from (moment.isoformat(), f"{moment.isoformat()}+00:00")


class Spellings(NamedTuple):
    """The cell of each text and of each number that `predict` would know. Anything else is an unseen level."""

    texts: dict[str, int]
    numbers: dict[float, int]

    @classmethod
    def of(cls, column: Column) -> Spellings:
        levels = Levels(column.levels, FIRST_LEVEL)

        def known(values: list) -> dict:
            return {value: cell for value, cell in zip(values, levels.find(values, UNSEEN), strict=True) if cell}

        meanings = list(levels.by_meaning)
        texts = known([text for meaning in meanings for text in _texts_for(meaning)])
        numbers = known([each for each in meanings if isinstance(each, int | float) and each == each])
        return cls({"": BLANK} | texts | levels.by_name, numbers)

    def with_numbers(self) -> dict[str, int]:
        """The texts, and the numbers as they are printed."""
        printed = {level_name(number): cell for number, cell in self.numbers.items()}
        for number, cell in self.numbers.items():
            if isinstance(number, float):
                printed[np.format_float_positional(number, trim="-").replace("inf", "Infinity")] = cell
        return printed | self.texts
