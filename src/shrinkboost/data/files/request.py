"""Which of a file's columns are wanted, under what names, and as what."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from shrinkboost.data.files.options import Options
from shrinkboost.data.names import Habits, respelt
from shrinkboost.errors import DataError, suggestion

if TYPE_CHECKING:
    from shrinkboost.data.schema import Schema


@dataclass(frozen=True)
class Request:
    options: Options
    schema: Schema | None = None
    only: tuple[str, ...] | None = None  # no other column is needed
    verbatim: bool = False  # each cell as its own text

    @cached_property
    def habits(self) -> Habits:
        return (self.schema and self.schema.habits) or Habits()

    @cached_property
    def known_names(self) -> tuple[str, ...]:
        """The columns that the model met."""
        return (self.habits.names or self.schema.names) if self.schema and self.schema.named else ()

    def named_in(self, option: str, names: Sequence[str], file: str) -> set[str]:
        """The columns that `drop` or `text` names. A file for a fitted model need not have them."""
        given = respelt(getattr(self.options, option), names)
        if not self.schema and (unknown := [name for name in given if name not in names]):
            raise DataError(
                f"{file} has no column {unknown[0]!r} (named in --{option}). {suggestion(unknown[0], names)}"
            )
        return set(given)

    def wanted(self, names: Sequence[str], file: str) -> list[int]:
        """The positions of the columns to read."""
        dropped = set() if self.verbatim else self.named_in("drop", names, file)
        only = set(respelt(self.only or names, names))
        only = only if only <= set(names) else set(names)  # so that an error can suggest the others
        return [i for i, name in enumerate(names) if name in only and name not in dropped]


def lined_up(names: Sequence[str], first: Sequence[str], file: str, first_file: str) -> list[int]:
    """Where each column of a glob's first file is in another."""
    if tuple(names) == tuple(first):
        return list(range(len(names)))
    positions = {name: i for i, name in enumerate(respelt(names, first))}
    if odd := positions.keys() ^ set(first):
        raise DataError(
            f"Only one of {first_file} and {file} has a column {min(odd)!r}. Give all files the same columns."
        )
    return [positions[name] for name in first]
