"""Deciding what each column of delimited text means, from a sample of its cells."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.files import dates, decimals, words
from shrinkboost.data.files.blocks import Block
from shrinkboost.data.files.meanings import FORMS_BY_MARK, Meaning
from shrinkboost.data.files.options import DateOrder
from shrinkboost.data.files.scanning import Scanned
from shrinkboost.data.values import Kind

ANY_NUMBER = sum(1 << form for form in decimals.FORMS if form != decimals.NO_NUMBER)
_TEXTS = 400  # how many of a block's distinct texts stand for them all
_MANY = 20  # distinct values, more than a list of codes or bands tends to have
_CODE = re.compile(r"[A-Z]{2,5}")


@dataclass
class Sample:
    """What has been seen of a column."""

    forms: NDArray = field(default_factory=lambda: np.zeros(len(decimals.FORMS), np.int64))
    texts: Counter[str] = field(default_factory=Counter)
    numbers: set[float] = field(default_factory=set)  # a few of them
    example: str = ""  # its first cell that is not empty, and where that is
    counts_rows: bool = True  # its cells are distinct whole numbers

    def add(self, cells: Scanned, block: Block) -> None:
        self.forms += cells.forms
        step = len(cells.texts) // _TEXTS + 1
        for text, count in zip(cells.texts[::step], cells.counts[::step].tolist(), strict=True):
            self.texts[words.tidy(text)] += count * step
        if len(self.texts) > 20 * _TEXTS:
            self.texts = Counter(dict(list(self.texts.items())[::-2]))
        if len(self.numbers) < _MANY and cells.forms[decimals.WHOLE :].any():
            self.numbers.update(np.unique(cells.numbers[:500][~np.isnan(cells.numbers[:500])])[:_MANY].tolist())
        self.counts_rows = self.counts_rows and (
            cells.forms[decimals.WHOLE] == len(block.lines) and bool(np.diff(np.sort(cells.numbers[:500])).all())
        )
        if (
            not self.example
            and (filled := (cells.codes > 0) | (cells.numbers % 1 > 0 if _marked(cells) else False)).any()
        ):
            row = int(filled.argmax())
            mark = "," if cells.forms[decimals.COMMA_OR_GROUP] else "."
            text = (
                cells.texts[cells.codes[row] - 1]
                if cells.codes[row]
                else f"{cells.numbers[row]:.3f}".replace(".", mark)
            )
            self.example = f"{text[:60]!r} on {block.place(row)}"


def _marked(cells: Scanned) -> bool:
    return bool(cells.forms[decimals.POINT_OR_GROUP] or cells.forms[decimals.COMMA_OR_GROUP])


@dataclass(frozen=True)
class Finding:
    """A column's meaning, and the decimal marks or date orders between which its own cells do not decide."""

    meaning: Meaning
    choices: tuple[Any, ...] = ()  # none, if it makes no difference
    usual: str = ""  # the one that convention would choose
    empty: bool = False

    @property
    def open(self) -> bool:
        return self.empty or len(self.choices) > 1


def _best(options: tuple[Any, ...], score: Callable[[Any], int]) -> list[Any]:
    scores = [score(option) for option in options]
    return [option for option, own in zip(options, scores, strict=True) if own == max(scores)]


def _with_strays(values: int, distinct: int, strays: Counter[str], measured: bool = False) -> bool:
    """Whether a column is of values, among which any other text is a mistake and no category."""
    count = strays.total()
    rare = count <= max(1, values // 100) and (distinct >= _MANY or count < 5)
    return values > count and (not count or rare or (distinct >= _MANY and (measured or len(strays) <= 3)))


def _as_numbers(base: Meaning, sample: Sample, texts: Counter[str]) -> Finding | None:
    parsed = {mark: {text: found for text in texts if (found := words.number(text, mark))} for mark in ".,"}
    forms = sample.forms.tolist()
    either = forms[decimals.WHOLE] + forms[decimals.POINT_OR_GROUP] + forms[decimals.COMMA_OR_GROUP]
    plain = {mark: either + forms[FORMS_BY_MARK[mark][1]] for mark in ".,"}
    marks = _best((".", ","), lambda mark: plain[mark] + sum(texts[text] for text in parsed[mark]))
    numbers, units = parsed[marks[0]], Counter[str]()
    for text, found in numbers.items():
        units[found.unit] += texts[text] * bool(found.unit)
    unit = units.most_common(1)[0][0] if units.total() else ""
    strays = Counter(
        {text: texts[text] for text in texts if text not in numbers or numbers[text].unit not in ("", unit)}
    )
    values = plain[marks[0]] + texts.total() - strays.total()
    if unit and unit not in f"%{words.CURRENCIES}" and 2 * units[unit] < values:  # such as 1, 2, "3 plus"
        strays, unit = strays + Counter({text: texts[text] for text in numbers if numbers[text].unit}), ""
    if not base.fitted:
        measured = 2 * forms[decimals.WHOLE] < plain[marks[0]] or (bool(unit) and unit in words.CURRENCIES)
        padded = sum(texts[text] for text in numbers if words.ZERO_PADDED.fullmatch(text))
        if (padded and not measured) or not _with_strays(values, len(sample.numbers) + len(numbers), strays, measured):
            return None
    points = forms[decimals.POINT_OR_GROUP] or any("." in text for text in numbers)
    commas = forms[decimals.COMMA_OR_GROUP] or any("," in text for text in numbers)
    choices = tuple(marks) if len(marks) == 1 or points or commas else ()
    return Finding(replace(base, kind="number", unit=unit), choices, "" if commas else ".")


def _as_dates(base: Meaning, sample: Sample, texts: Counter[str]) -> Finding | None:
    orders: tuple[DateOrder, ...] = get_args(DateOrder)
    parsed = {
        order: {text: found for text in texts if (found := dates.date_seconds(text, order)) is not None}
        for order in orders
    }
    dated = {text for found in parsed.values() for text in found}
    strays = Counter({text: count for text, count in texts.items() if text not in dated})
    values = texts.total() - strays.total()
    strays[""] = int(sample.forms[decimals.WHOLE :].sum())
    if not (base.fitted or _with_strays(values, len(dated), +strays, measured=values > 20 * strays.total())):
        return None
    best = _best(orders, lambda order: sum(texts[text] for text in parsed[order]))
    open_ones = [text for text in texts if len({found.get(text) for found in parsed.values()}) > 1]
    choices = tuple(dates.likely_orders(open_ones[0], best)) if open_ones else ()
    return Finding(replace(base, kind="date"), choices)


def _as_text(base: Meaning, texts: Counter[str], declared: bool) -> Finding:
    """NA is a level among codes such as DE and EMEA, and in a column of words that is declared to be text."""
    if declared and texts:
        return Finding(replace(base, kind="category", blanks=base.blanks | {""}))
    levels = base.levels[:_TEXTS] or texts
    codes = 2 * sum(bool(_CODE.fullmatch(level)) for level in levels) > len(levels)
    blanks = base.blanks | words.BLANKS_IN_TEXT | (set() if codes else {"NA"})
    return Finding(replace(base, kind="category", blanks=blanks))


def examine(base: Meaning, sample: Sample, kind: Kind | None) -> Finding:
    """`kind` is given if a model or the user has decided it. `base` holds the name and any further blanks."""
    texts = Counter({text: n for text, n in sample.texts.items() if not (words.is_blank(text) or text in base.blanks)})
    numbers = int(sample.forms[decimals.WHOLE :].sum())
    if kind == "category":
        return _as_text(base, texts, declared=not base.fitted)
    if not (texts or numbers):
        return Finding(replace(base, kind=kind or "number"), empty=True)
    truths = sum(count for text, count in texts.items() if text.lower() in words.TRUTHS)
    if kind in ("boolean", "duration") or (kind is None and not numbers and truths == texts.total()):
        return Finding(replace(base, kind=kind or "boolean"))
    if kind != "date" and (found := _as_numbers(base, sample, texts)):
        return found
    if kind is None and not numbers and all(dates.time_seconds(text) is not None for text in texts):
        found = _as_dates(base, sample, texts)  # 10.11.12 is a date, unless other cells cannot be
        if not found or any(dates.date_seconds(text, "dmy") is None for text in texts):
            return Finding(replace(base, kind="duration"))
    return _as_dates(base, sample, texts) or _as_text(base, texts, declared=False)
