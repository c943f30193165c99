"""Rules that a parameter's value must meet, and how a flag's text becomes such a value."""

import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any

import numpy as np

from shrinkboost.errors import SettingError


@dataclass(frozen=True)
class Rule:
    """`parse` raises ValueError for text that is not its kind. Rules combine with `|`."""

    words: str
    accepts: Callable[[Any], Any]
    parse: Callable[[str], Any] | None = None

    def __or__(self, other: Rule) -> Rule:
        parsers = [rule.parse for rule in (self, other) if rule.parse]

        def parse(text: str) -> Any:
            try:
                return parsers[0](text)
            except ValueError:
                return parsers[-1](text)

        words = f"{self.words}, or {other.words}"
        return Rule(words, lambda value: self.accepts(value) or other.accepts(value), parse if parsers else None)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def is_list(value: Any) -> bool:
    is_collection = isinstance(value, Sequence | set | frozenset) and not isinstance(value, str)
    return is_collection or getattr(value, "ndim", 0) > 0


def is_key(value: Any) -> bool:
    return isinstance(value, str | numbers.Integral)


def number(words: str, accepts: Callable[[Any], Any]) -> Rule:
    return Rule(words, lambda value: is_number(value) and accepts(value), float)


def whole(least: int, most: int | None = None) -> Rule:
    def accepts(value: Any) -> bool:
        return is_number(value) and isinstance(value, numbers.Integral) and least <= int(value) <= (most or int(value))

    return Rule(f"a whole number from {least}{f' to {most:,}' if most else ' up'}", accepts, int)


def one_of(*options: str) -> Rule:
    def parse(text: str) -> str:
        return options[options.index(text)]

    return Rule(", ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options, parse)


def split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def pairs(convert: Callable[[str], Any]) -> Callable[[str], dict[str, Any]]:
    """Reads "a=1,b=2"."""
    return lambda text: {name: convert(value) for name, value in (part.rsplit("=", 1) for part in split(text))}


AUTO = one_of("auto")
NONE = Rule("None", lambda value: value is None)
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
FUNCTION = Rule("a function", callable)
SHARE = number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
FRACTION = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
POSITIVE = number("a number above 0", lambda value: 0 < value < np.inf)
NOT_NEGATIVE = number("a number from 0 up", lambda value: 0 <= value < np.inf)
COLUMN = Rule("a column's name or position", is_key, str)
PATH = Rule("a file's path", lambda value: isinstance(value, str | os.PathLike), str)


_OF_THE_MACHINE = ("n_jobs", "memory_limit", "checkpoint", "checkpoint_every")  # no part of a fit's result


def setting(default: Any, rule: Rule, help: str) -> Any:
    """Declare a parameter in a `Settings` class."""
    return field(default=default, metadata={"rule": rule, "help": help})


def _as_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {"pairs": [[_as_json(key), _as_json(entry)] for key, entry in value.items()]}
    if is_list(value):
        return [_as_json(entry) for entry in (sorted(value, key=str) if isinstance(value, set | frozenset) else value)]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(value)


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """Values are stored as given and checked at the fit, as scikit-learn requires."""

    @classmethod
    def declared(cls) -> tuple[Field, ...]:
        return fields(cls)

    def check(self, *only: str) -> None:
        for each in fields(self):
            value, rule = getattr(self, each.name), each.metadata["rule"]
            if (not only or each.name in only) and not rule.accepts(value):
                raise SettingError(f"{each.name} must be {rule.words}; it is {value!r}.")

    def storable(self, *leave_out: str) -> dict[str, Any]:
        """The values that differ from the defaults, for a model file. Functions and other objects are left out."""
        stored = {}
        for each in fields(self):
            try:
                value = _as_json(getattr(self, each.name))
            except TypeError:
                continue
            if value != _as_json(each.default) and each.name not in (*_OF_THE_MACHINE, *leave_out):
                stored[each.name] = value
        return stored


def restored(stored: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `Settings.storable`."""
    return {name: dict(value["pairs"]) if isinstance(value, dict) else value for name, value in stored.items()}
