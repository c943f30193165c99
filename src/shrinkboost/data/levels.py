"""Finding a level among those of a fit, though a reader may have given it another type."""

import contextlib
import datetime
import re
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

from shrinkboost.data.values import TRUTHS, level_name, seconds

_WHOLE_AS_FLOAT = re.compile(r"(0|-?[1-9]\d*)\.0")  # how a column of whole numbers with blanks is often written


def _meaning(name: str) -> Hashable:
    """The number or the moment that the text spells, or else None. True is 1."""
    for parse in (int, float, lambda text: ("date", seconds(datetime.datetime.fromisoformat(text)))):
        with contextlib.suppress(ValueError):
            return parse(name)
    return TRUTHS.get(name.lower())


class Levels:
    """Numbered names. A level is found by its name, or failing that by what the name spells.

    So the number 1234 finds "01234", and True finds "True" and "1". The text "1.10" does not find "1.1":
    it has kept its spelling, which may matter.
    """

    def __init__(self, levels: Iterable[Any], first: int = 0) -> None:
        self.by_name = {level_name(level): number for number, level in enumerate(levels, first)}

    @cached_property
    def by_meaning(self) -> dict[Hashable, int | None]:
        """None for a meaning that two names share."""
        numbers: dict[Hashable, int | None] = {}
        for name, number in self.by_name.items():
            meaning = _meaning(name)
            numbers[meaning] = None if meaning in numbers else number
        return numbers

    def _respelt(self, level: Any, unknown: int) -> int:
        name = level_name(level)
        meaning = _meaning(name) if name[:1] in "-0123456789tTfF" else None
        is_spelt_number = isinstance(level, str) and isinstance(meaning, int | float) and name.lower() not in TRUTHS
        if meaning is None or (is_spelt_number and not _WHOLE_AS_FLOAT.fullmatch(name)):
            return unknown
        number = self.by_meaning.get(meaning)
        return unknown if number is None else number

    def find(self, levels: Iterable[Any], unknown: int) -> list[int]:
        known, levels = self.by_name, list(levels)
        found: list[Any] = list(map(known.get, levels))  # text is its own name
        if None in found:
            for place in [place for place, number in enumerate(found) if number is None]:
                name = level_name(level := levels[place])
                found[place] = known[name] if name in known else self._respelt(level, unknown)
        return found
