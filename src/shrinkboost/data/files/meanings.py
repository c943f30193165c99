"""What a column's cells mean, once that is decided, and its values from a scanned block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.files import dates, decimals, words
from shrinkboost.data.files.options import DateOrder
from shrinkboost.data.files.scanning import TEXT, Scanned
from shrinkboost.data.files.shapes import by_shape
from shrinkboost.data.values import TRUTHS, Kind, Labels, Numbers, Values
from shrinkboost.errors import DataError

FORMS_BY_MARK = {
    ".": (decimals.WHOLE, decimals.POINT, decimals.POINT_OR_GROUP),
    ",": (decimals.WHOLE, decimals.COMMA, decimals.COMMA_OR_GROUP),
}
ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_ANSWERS = {**TRUTHS, "yes": 1, "no": 0}
_EXPECTED = {"boolean": "true or false", "duration": "a time", "date": "a date", "number": "a number"}
_FEW = 32  # texts, which are quicker to read one by one than by shape
_EXACT_DIGITS = 15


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
    lenient: bool = False  # that model met only blanks here, so nothing that the column holds can matter to it
    verbatim: bool = False

    @property
    def mode(self) -> int:
        """As `scan` takes it."""
        return sum(1 << form for form in FORMS_BY_MARK[self.mark]) if self.kind == "number" else TEXT

    def read(self, cells: Scanned, place: Callable[[int], str]) -> Values:
        """`place` says where a row is, for a message."""
        if self.kind == "category":
            return self._labels(cells)
        values = cells.numbers
        if cells.texts or self.kind != "number":
            parsed = self._in_bulk(cells.texts)
            for i in np.flatnonzero(np.isnan(parsed)).tolist():
                if (value := self._value(words.tidy(cells.texts[i]))) is None:
                    raise DataError(self._refusal(cells.texts[i], place(int(np.argmax(cells.codes == i + 1)))))
                parsed[i] = value
            spread = np.append(np.nan, parsed).take(cells.codes)
            values = np.where(cells.codes, spread, values) if self.kind == "number" else spread
        if self.blanks:
            values = np.where(np.isin(values, self._blank_values), np.nan, values)
        return Numbers(values, self.kind)

    @cached_property
    def _blank_values(self) -> NDArray:
        """So that -200 also stands for -200,0."""
        if self.kind != "number":
            return self._in_bulk(list(self.blanks))
        found = (words.number(word, self.mark) or words.number(word, ".") for word in self.blanks)
        return np.array([each.value for each in found if each])

    def _in_bulk(self, texts: Sequence[str]) -> NDArray:
        """NaN for those that must be read one by one."""
        if self.kind in ("date", "duration"):
            return dates.date_seconds(texts, self.order) if self.kind == "date" else dates.time_seconds(texts)
        values = np.full(len(texts), np.nan)
        for group in by_shape(texts) if len(texts) > _FEW else ():
            digits = [position for position, byte in enumerate(group.shape) if byte == ord("9")]
            if len(group.places) > _FEW and 0 < len(digits) <= _EXACT_DIGITS:
                scale = 10.0 ** group.shape.partition(self.mark.encode())[2].count(b"9")
                nines = self._value(words.tidy(group.shape.decode()))
                if nines and abs(nines) == (10 ** len(digits) - 1) / scale:  # so there is no exponent, nor m2
                    own = np.copysign(group.number(digits) / scale, nines)
                    values[group.places] = np.where(group.number(digits[:1]), own, np.nan)  # 0 may not lead
        return values

    def _value(self, text: str) -> float | None:
        """NaN for a blank, and None for what does not belong."""
        value: float | None
        if text in self.blanks:
            return np.nan
        if self.kind in ("date", "duration"):
            value = None if np.isnan(seconds := self._in_bulk([text])[0]) else seconds
        elif (found := words.number(text, self.mark)) and (self.fitted or self.kind == "number"):
            code = not self.fitted and words.ZERO_PADDED.fullmatch(text)
            value = found.value if found.unit in ("", self.unit) and not code else None
        else:
            value = (_ANSWERS if self.kind == "boolean" else TRUTHS if self.fitted else {}).get(text.lower())
        return np.nan if value is None and (self.lenient or words.is_blank(text)) else value

    def _refusal(self, text: str, place: str) -> str:
        expected = _EXPECTED[self.kind]
        if self.kind == "date" and dates.looks_like_one(text) and not text[:4].isdigit():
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
    def _spellings(self) -> dict[str, str]:
        """The model's levels, also by their tidy spelling, if any is untidy, as one from a data frame may be."""
        own = list(self.levels)
        return {} if (tidy := words.all_tidy(own)) == own else dict(zip(tidy + own, own * 2, strict=True))

    @cached_property
    def _blank_levels(self) -> frozenset[str]:
        return self.blanks.difference(self._spellings or self.levels)

    def _labels(self, cells: Scanned) -> Labels:
        texts, known, blanks = cells.texts.listed, self._spellings, self._blank_levels
        levels = texts if self.verbatim else words.all_tidy(texts)
        if known:
            levels = list(map(known.get, texts, map(known.get, levels, levels, strict=True), strict=True))
        if levels == texts and blanks.isdisjoint(levels):
            return Labels(cells.codes - 1, texts)
        places: dict[str, int] = {}
        codes = [-1 if level in blanks else places.setdefault(level, len(places)) for level in levels]
        return Labels(np.array([-1, *codes], np.int32).take(cells.codes), list(places))
