"""A meaning for each column of a file: from the model, the options, its own cells and those of other columns."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from shrinkboost.data.files import words
from shrinkboost.data.files.blocks import Block
from shrinkboost.data.files.meanings import ORDER_WORDS, Meaning
from shrinkboost.data.files.request import Request
from shrinkboost.data.files.survey import Finding, Sample, examine
from shrinkboost.data.values import Kind
from shrinkboost.errors import DataError

SURVEY_BYTES = 1 << 24  # a column that is still undecided after these is followed further
_LISTED_LEVELS = 200  # among more, two that look alike are no surprise


def _given(request: Request, names: dict[int, str], text: set[str]) -> dict[int, tuple[Meaning, Kind | None]]:
    """What the model and the user have already decided."""
    schema, habits = request.schema, request.habits
    blanks = frozenset(map(words.tidy, (*request.options.blanks, *habits.blanks)))
    fitted: dict[str | None, tuple[Kind, tuple[str, ...]]] = {}
    if schema:
        own = dict(zip(schema.names, schema.names if schema.named else names.values(), strict=False))
        fitted = dict.fromkeys(habits.text, ("category", ()))
        fitted |= dict.fromkeys((schema.exposure, schema.offset), ("number", ()))
        fitted |= {own.get(column.name): (column.kind, column.levels) for column in schema.columns}
    given, empty = {}, set(habits.empty)
    for i, name in names.items():
        declared: Kind | None = "category" if name in text else None
        kind, levels = fitted.get(name, (declared, ()))
        given[i] = Meaning(name, "number", blanks, fitted=name in fitted, levels=levels, lenient=name in empty), kind
    return given


def _near_twins(name: str, texts: Counter[str]) -> list[str]:
    """A warning of a rare level that is a common one but for its case, width or a full stop."""
    commonest: dict[str, str] = {}
    for text, count in texts.most_common() if len(texts) <= _LISTED_LEVELS else ():
        twin = commonest.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
        if 5 * count <= texts[twin] and not words.is_blank(text):
            return [
                f"Column {name!r} holds both {twin!r} and {text!r}. They count as two levels; mend one if in error."
            ]
    return []


def _ambiguity(finding: Finding, example: str) -> DataError:
    if finding.meaning.kind == "date":
        ways = " or ".join(f"--date-order {order} ({ORDER_WORDS[order]})" for order in finding.choices)
        problem = f"dates such as {example}, and they do not settle the order of day and month. Pass {ways}."
    else:
        problem = (
            f"numbers such as {example}, and they do not settle whether that mark is the decimal one or stands "
            "between thousands. Name the decimal mark with --decimal ',' or --decimal '.'."
        )
    return DataError(f"Column {finding.meaning.name!r} holds {problem}")


class Decisions:
    """All are keyed by position. A column that cannot be decided has a fault, which matters only if it is used."""

    def __init__(self, request: Request, separator: str, typed: bool) -> None:
        """`typed` says that the file's own format kept numbers as numbers."""
        self._request, self._separator, self._typed = request, separator, typed
        self.samples: dict[int, Sample] = {}
        self.findings: dict[int, Finding] = {}
        self.meanings: dict[int, Meaning] = {}
        self.faults: dict[int, DataError] = {}
        self.warnings: list[str] = []

    def make(self, blocks: Iterable[Block], names: dict[int, str], text: set[str]) -> None:
        self._survey(blocks, _given(self._request, names, text))
        shown = {kind: self._agreed(kind, settled_only=True) for kind in ("number", "date")}
        for i, finding in self.findings.items():
            meaning = finding.meaning
            if meaning.kind in shown:
                choice: Any = self._choose(finding, shown[meaning.kind])
                if fault := self._unit_fault(finding) if choice else _ambiguity(finding, self.samples[i].example):
                    self.faults[i] = fault
                else:
                    meaning = replace(meaning, **{"order" if meaning.kind == "date" else "mark": choice})
            elif finding.stray:
                self.warnings.append(
                    f"Column {meaning.name!r} is mostly numbers, but is read as categories for the sake of texts such "
                    f"as {finding.stray[:60]!r}. If that is right, name it in --text; if not, correct or --blank them."
                )
            elif meaning.kind == "category" and not meaning.fitted:
                self.warnings += _near_twins(meaning.name, self.samples[i].texts)
            self.meanings[i] = meaning

    def _survey(self, blocks: Iterable[Block], given: dict[int, tuple[Meaning, Kind | None]]) -> None:
        self.samples = {i: Sample() for i in given}
        undecided, size, enough = list(given), 0, SURVEY_BYTES // (8 if self._request.schema else 1)
        for block in blocks:
            for i in undecided:
                self.samples[i].add(block.columns[i], block)
            if (size := size + block.size) >= enough:
                self.findings |= {i: examine(*given[i], self.samples[i]) for i in undecided}
                undecided, enough = [i for i in undecided if self._is_open(self.findings[i])], size + size // 2
                if not undecided:
                    break
        self.findings |= {i: examine(*given[i], self.samples[i]) for i in undecided}

    def _is_open(self, finding: Finding) -> bool:
        """Whether a later cell could change how the column is read."""
        options = self._request.options
        if finding.meaning.kind == "date":
            return finding.empty or (len(finding.choices) > 1 and not options.date_order)
        customary = finding.points_only and self._separator == ","
        return finding.empty or (len(finding.choices) > 1 and not (options.decimal or customary))

    def _choose(self, finding: Finding, shown: str) -> str | None:
        """The decimal mark or date order: by the option, the column's cells, other columns, the fit, or custom."""
        options, habits, separator = self._request.options, self._request.habits, self._separator
        given: str
        if finding.meaning.kind == "date":
            given, remembered = options.date_order or "", habits.date_order
            possible, customary = (
                finding.choices or tuple(ORDER_WORDS),
                "dmy" * finding.either if finding.choices else "ymd",
            )
        else:
            given = options.decimal or ("." if self._typed and finding.points_only else "")
            remembered, possible = habits.decimal, finding.choices or (".", ",")
            customary = "." * (separator == "," or not finding.choices or (finding.points_only and separator != ";"))
        if given or len(possible) == 1:
            return given or possible[0]
        remembered = remembered if separator == habits.separator else ""  # or else another program wrote this file
        return next((choice for choice in (shown, remembered, customary) if choice in possible), None)

    def _unit_fault(self, finding: Finding) -> DataError | None:
        """12% may stand for 12 or for 0.12, so a column must have the sign in both files or in neither."""
        meaning = finding.meaning
        was_percent = meaning.name in self._request.habits.percent
        if not meaning.fitted or meaning.lenient or finding.empty or was_percent == (meaning.unit == "%"):
            return None
        return DataError(
            f"Column {meaning.name!r} has {'no' if was_percent else 'a'} % sign here, but had "
            f"{'one' if was_percent else 'none'} at the fit, so its scale is in doubt. Write it as it was then."
        )

    def _agreed(self, kind: str, settled_only: bool = False) -> str:
        """The one decimal mark or date order of all the columns where it matters, if there is one."""
        own = {i: each.choices for i, each in self.findings.items() if each.meaning.kind == kind and each.choices}
        if settled_only:
            found = {choices[0] for choices in own.values() if len(choices) == 1}
        else:
            found = {getattr(self.meanings[i], "order" if kind == "date" else "mark") for i in own.keys() - self.faults}
        return found.pop() if len(found) == 1 else ""

    @property
    def decimal(self) -> str:
        return self._request.options.decimal or self._agreed("number")

    @property
    def date_order(self) -> str:
        return self._request.options.date_order or self._agreed("date")
