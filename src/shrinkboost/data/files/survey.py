"""What a sample of one column's cells says of its meaning."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.files import dates, words
from shrinkboost.data.files.blocks import Block
from shrinkboost.data.files.decimals import COMMA, COMMA_OR_GROUP, FORMS, NO_NUMBER, POINT, POINT_OR_GROUP, WHOLE
from shrinkboost.data.files.meanings import Meaning
from shrinkboost.data.files.options import DateOrder
from shrinkboost.data.files.scanning import Scanned
from shrinkboost.data.values import TRUTHS, Kind

ANY_NUMBER = sum(1 << form for form in FORMS if form != NO_NUMBER)
_TEXTS = 400  # how many of a block's distinct texts stand for them all
_MANY = 20  # distinct values, more than a list of codes or bands tends to have
_STAND_IN = -99  # a lone -1 is as likely to be meant
_CODE = re.compile(r"[A-Z]{2,5}")


@dataclass
class Sample:
    """What has been seen of a column."""

    forms: NDArray = field(default_factory=lambda: np.zeros(len(FORMS), np.int64))
    texts: Counter[str] = field(default_factory=Counter)
    numbers: set[float] = field(default_factory=set)  # a few of them
    negatives: set[float] = field(default_factory=set)  # enough of them to tell whether they are all one
    example: str = ""  # a cell that may be read in two ways, and where it is
    counts_rows: bool = True  # its cells are distinct whole numbers

    def add(self, cells: Scanned, block: Block) -> None:
        self.forms += cells.forms
        step = len(cells.texts) // _TEXTS + 1
        for text, count in zip(cells.texts[::step], cells.counts[::step].tolist(), strict=True):
            self.texts[words.tidy(text)] += count * step
        if len(self.texts) > 20 * _TEXTS:
            self.texts = Counter(dict(list(self.texts.items())[::-2]))
        if len(self.numbers) < _MANY or self.counts_rows:
            first = cells.numbers[:_TEXTS]
            distinct = set(first[~np.isnan(first)].tolist())
            self.counts_rows &= cells.forms[WHOLE] == len(block.lines) and len(distinct) == len(first)
            self.numbers.update(list(distinct)[: _MANY * (len(self.numbers) < _MANY)])
        if len(self.negatives) < 2 and len(below := cells.numbers[cells.numbers < 0]):
            self.negatives |= {float(below.min()), float(below.max())}
        self.example = self.example or _example(cells, block)

    @property
    def plain(self) -> int:
        """The count of plain numbers."""
        return int(self.forms[WHOLE:].sum())

    @property
    def stand_in(self) -> int | None:
        """A number such as -999 that is the only negative one, and so may stand for a blank."""
        if len(self.negatives) == 1 and (only := min(self.negatives)) <= _STAND_IN and only.is_integer():
            return int(only)
        return None


def _example(cells: Scanned, block: Block) -> str:
    if cells.forms[POINT_OR_GROUP] or cells.forms[COMMA_OR_GROUP]:
        row = int(np.argmax(cells.numbers % 1 > 0))
        text = f"{cells.numbers[row]:.3f}".replace(".", "," if cells.forms[COMMA_OR_GROUP] else ".")
    elif code := next((code for code, text in enumerate(cells.texts, 1) if not words.is_blank(text)), 0):
        row, text = int(np.argmax(cells.codes == code)), cells.texts[code - 1][:60]
    else:
        return ""
    return f"{text!r} on {block.place(row)}"


@dataclass(frozen=True)
class Finding:
    """A column's meaning, and the decimal marks or date orders that its own cells allow."""

    meaning: Meaning
    choices: tuple[Any, ...] = ()  # none, if it makes no difference
    commas: bool = False  # whether any number holds one
    either: bool = False  # whether its choices give the same dates
    empty: bool = False
    stray: str = ""  # a text for whose sake a column that is mostly of numbers holds categories

    @property
    def points_only(self) -> bool:
        return self.meaning.kind == "number" and not self.commas


def _best[Choice](scores: dict[Choice, int]) -> list[Choice]:
    return [choice for choice, score in scores.items() if score == max(scores.values())]


def _are_mistakes(strays: Counter[str], values: int, distinct: int, measured: bool) -> bool:
    """Whether texts among numbers or dates are mistakes, and no sign that the column holds categories.

    They are if they are very rare, or if the values are varied and either they are measurements or the texts are few.
    """
    count = strays.total()
    rare = count <= max(1, values // 100) and (distinct >= _MANY or count < 5)
    return values > count and (not count or rare or (distinct >= _MANY and (measured or len(strays) <= 3)))


def _unit(numbers: dict[str, words.Number], texts: Counter[str], plain: int) -> str:
    """The commonest. A word is one only if most numbers have it, unlike that of 1, 2, "3 plus"."""
    units = Counter({"": plain})
    for text, found in numbers.items():
        units[found.unit] += texts[text]
    unit, count = next((each for each in units.most_common() if each[0]), ("", 0))
    return unit if unit in f"%{words.CURRENCIES}" or 2 * count > units.total() else ""


def _as_numbers(base: Meaning, sample: Sample, texts: Counter[str]) -> Finding | None:
    forms = sample.forms.tolist()
    parsed = {mark: {text: found for text in texts if (found := words.number(text, mark))} for mark in ".,"}
    plain = {".": sample.plain - forms[COMMA], ",": sample.plain - forms[POINT]}
    marks = _best({mark: plain[mark] + sum(texts[text] for text in parsed[mark]) for mark in ".,"})
    unit = _unit(parsed[marks[0]], texts, sample.plain)
    numbers = [text for text, found in parsed[marks[0]].items() if found.unit in ("", unit)]
    strays = texts - Counter({text: texts[text] for text in numbers})
    values = sample.plain + texts.total() - strays.total()
    measured = 2 * forms[WHOLE] < sample.plain or (bool(unit) and unit in f"%{words.CURRENCIES}")
    codes = not measured and any(map(words.ZERO_PADDED.fullmatch, numbers))
    if not base.fitted and (codes or values <= strays.total()):
        return None
    header_again = list(strays) == [base.name]
    if not (base.fitted or header_again or _are_mistakes(strays, values, len(sample.numbers) + len(numbers), measured)):
        return replace(_as_text(base, texts, declared=False), stray=next(iter(strays)))
    points = forms[POINT_OR_GROUP] or any("." in text for text in numbers)
    commas = bool(forms[COMMA] or forms[COMMA_OR_GROUP]) or any("," in text for text in numbers)
    return Finding(
        replace(base, kind="number", unit=unit), tuple(marks) if len(marks) == 1 or points or commas else (), commas
    )


def _as_dates(base: Meaning, sample: Sample, texts: Counter[str]) -> Finding | None:
    listed, counts = list(texts), np.array(list(texts.values()), np.int64)
    seconds = np.array([dates.date_seconds(listed, order) for order in get_args(DateOrder.__value__)])
    fits = ~np.isnan(seconds)
    dated, values = fits.any(axis=0), int(counts @ fits.any(axis=0))
    strays = Counter({listed[i]: texts[listed[i]] for i in np.flatnonzero(~dated)}) + Counter({"": sample.plain})
    if not (base.fitted or _are_mistakes(strays, values, int(dated.sum()), measured=values > 20 * strays.total())):
        return None
    best = _best(dict(zip(get_args(DateOrder.__value__), (fits @ counts).tolist(), strict=True)))
    unsure = np.flatnonzero(dated & (seconds != seconds[0]).any(axis=0))
    choices = dates.likely_orders(listed[unsure[0]], best) if len(unsure) else []
    either = "ymd" not in choices and np.array_equal(seconds[0], seconds[1], equal_nan=True)  # as for 01/01/2024
    return Finding(replace(base, kind="date"), tuple(choices), either=either)


def _as_text(base: Meaning, texts: Counter[str], declared: bool) -> Finding:
    """NA is a level among codes such as DE and EMEA. Among words that are declared to be text, all are levels."""
    if declared and texts:
        return Finding(replace(base, kind="category", blanks=base.blanks | {""}))
    levels = base.levels[:_TEXTS] or texts
    codes = 2 * sum(bool(_CODE.fullmatch(level)) for level in levels) > len(levels)
    blanks = base.blanks | words.BLANKS_IN_TEXT | (set() if codes else {"NA"})
    return Finding(replace(base, kind="category", blanks=blanks))


def _are_times(sample: Sample, texts: list[str]) -> bool:
    """10.11.12 is a date, unless other cells of its column cannot be."""
    if sample.plain or np.isnan(dates.time_seconds(texts)).any():
        return False
    return bool(np.isnan(dates.date_seconds(texts, "dmy")).any())


def examine(base: Meaning, kind: Kind | None, sample: Sample) -> Finding:
    """`kind` is given if a model or the user has decided it. `base` holds the name and any further blanks."""
    texts = Counter({text: n for text, n in sample.texts.items() if not (words.is_blank(text) or text in base.blanks)})
    if kind == "category":
        return _as_text(base, texts, declared=not base.fitted)
    if not (texts or sample.plain):
        if not kind and sample.texts.keys() - words.BLANKS_IN_TEXT - base.blanks - {"NA"}:  # None, or * and **
            return replace(_as_text(base, texts, declared=False), empty=True)
        return Finding(replace(base, kind=kind or "number"), empty=True)
    if not (kind or sample.plain) and all(text.lower() in TRUTHS for text in texts):
        kind = "boolean"
    if kind in ("boolean", "duration"):
        return Finding(replace(base, kind=kind))
    if kind != "date" and (found := _as_numbers(base, sample, texts)):
        return found
    if not kind and _are_times(sample, list(texts)):
        return Finding(replace(base, kind="duration"))
    return _as_dates(base, sample, texts) or _as_text(base, texts, declared=False)
