"""What a column's cells mean, once that is decided, and its values from a scanned block."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkboost.data.files import dates, decimals, words
from shrinkboost.data.files.options import DateOrder
from shrinkboost.data.files.scanning import TEXT, Scanned
from shrinkboost.data.values import Kind, Labels, Numbers, Values
from shrinkboost.errors import DataError

FORMS_BY_MARK = {
    ".": (decimals.WHOLE, decimals.POINT, decimals.POINT_OR_GROUP),
    ",": (decimals.WHOLE, decimals.COMMA, decimals.COMMA_OR_GROUP),
}
ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_ANSWERS = words.TRUTHS | {"yes": 1.0, "no": 0.0}


@dataclass(frozen=True)
class Meaning:
    name: str
    kind: Kind
    blanks: frozenset[str] = frozenset()  # for numbers and dates, besides the usual words
    mark: str = "."
    unit: str = ""
    order: DateOrder = "ymd"
    fitted: bool = False  # a model chose the kind
    levels: tuple[str, ...] = ()  # that model's
    verbatim: bool = False

    @property
    def mode(self) -> int:
        """As `scan` takes it."""
        return sum(1 << form for form in FORMS_BY_MARK[self.mark]) if self.kind == "number" else TEXT

    def read(self, cells: Scanned, place: Callable[[int], str]) -> Values:
        if self.kind == "category":
            return self._labels(cells)
        values = cells.numbers
        if cells.texts or self.kind != "number":
            parsed = [self._value(text) for text in map(words.tidy, cells.texts)]
            if None in parsed:
                stray = parsed.index(None)
                raise DataError(self._refusal(cells.texts[stray], place(int(np.argmax(cells.codes == stray + 1)))))
            spread = np.array([np.nan, *parsed]).take(cells.codes)
            values = np.where(cells.codes, spread, values) if self.kind == "number" else spread
        if self._blank_numbers:
            values = np.where(np.isin(values, self._blank_numbers), np.nan, values)
        return Numbers(values, self.kind)

    @cached_property
    def _blank_numbers(self) -> list[float]:
        found = (words.number(word, ".") or words.number(word, ",") for word in self.blanks)
        return [each.value for each in found if each and self.kind == "number"]

    def _value(self, text: str) -> float | None:
        if text in self.blanks:
            return np.nan
        if self.kind == "date":
            value = dates.date_seconds(text, self.order)
        elif self.kind == "duration":
            value = dates.time_seconds(text)
        elif (found := words.number(text, self.mark)) and (self.fitted or self.kind == "number"):
            code = not self.fitted and words.ZERO_PADDED.fullmatch(text)
            value = found.value if found.unit in ("", self.unit) and not code else None
        else:
            value = (_ANSWERS if self.kind == "boolean" else words.TRUTHS if self.fitted else {}).get(text.lower())
        return np.nan if value is None and words.is_blank(text) else value

    def _refusal(self, text: str, place: str) -> str:
        expected = {"boolean": "true or false", "duration": "a time", "date": "a date", "number": "a number"}[self.kind]
        if self.kind == "date" and any(dates.date_seconds(text, order) is not None for order in ("dmy", "mdy")):
            expected += f" with the {ORDER_WORDS[self.order]} (--date-order {self.order})"
        elif self.kind == "number" and (other := words.number(text, ",") or words.number(text, ".")):
            if other.unit not in ("", self.unit):
                expected += f" in {self.unit!r}" if self.unit else " with no unit"
            elif not words.number(text, self.mark):
                expected += f" with the decimal mark {self.mark!r} (--decimal)"
        remedy = "Correct it, or pass it to --blank if it means a blank"
        return f"Column {self.name!r} holds {text[:60]!r} on {place}, where {expected} is expected. {remedy}" + (
            "." if self.fitted else "; if the column holds codes or categories, name it in --text."
        )

    @cached_property
    def _known(self) -> dict[str, str]:
        """The model's levels by their tidy spelling, since one from a data frame may be untidy."""
        return {words.tidy(level): level for level in self.levels} | {level: level for level in self.levels}

    def _level(self, text: str) -> str | None:
        if (known := self._known.get(text)) is not None:
            return known
        text = words.tidy(text)
        return self._known.get(text, None if text in self.blanks else text)

    def _labels(self, cells: Scanned) -> Labels:
        levels = cells.texts if self.verbatim else list(map(self._level, cells.texts))
        if levels == cells.texts:
            return Labels(cells.codes - 1, cells.texts)
        places: dict[str, int] = {}
        codes = [-1 if level is None else places.setdefault(level, len(places)) for level in levels]
        return Labels(np.array([-1, *codes], np.int32).take(cells.codes), list(places))
