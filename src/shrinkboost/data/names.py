"""Columns' names as files spell them, and what a model remembers of the file that it learnt from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any


def folded(name: str) -> str:
    """The same for `Start Date`, `start_date` and `STARTDATE`."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def respelt(names: Sequence[str], known: Iterable[str]) -> tuple[str, ...]:
    """Each name as it is spelt among the known ones, where that leaves no doubt."""
    wanted, present = set(known), set(names)
    missing, spare = wanted - present, present - wanted
    if not (missing and spare):
        return tuple(names)
    claims = Counter(map(folded, missing)), Counter(map(folded, spare))
    spellings = {key: name for name in missing if claims[0][key := folded(name)] == claims[1][key] == 1}
    return tuple(spellings.get(folded(name), name) if name in spare else name for name in names)


@dataclass(frozen=True)
class Habits:
    """How a file was written. These settle what a later file, perhaps of one row, leaves open."""

    names: tuple[str, ...] = ()  # all its columns, with the target and any that were dropped
    text: tuple[str, ...] = ()  # those read as text
    percent: tuple[str, ...] = ()  # those written as 12%
    empty: tuple[str, ...] = ()  # those with no value at all
    blanks: tuple[str, ...] = ()
    separator: str = ""
    decimal: str = ""
    date_order: str = ""
    skip_blank_targets: bool = False  # asked of this file alone, and so not saved

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "skip_blank_targets"}

    @classmethod
    def restore(cls, described: dict[str, Any] | None) -> Habits | None:
        if described is None:
            return None
        own = {name: type(default)(described[name]) for name, default in cls().describe().items()}
        if not all(isinstance(part, str) for value in own.values() for part in value):
            raise ValueError("its notes on the data file are not text")
        return cls(**own)
