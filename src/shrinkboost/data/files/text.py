"""The reading of delimited text files: a survey of the first rows, then any number of passes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkboost.data.files import words
from shrinkboost.data.files.blocks import Block, TextFile
from shrinkboost.data.files.layout import SEPARATORS, Layout
from shrinkboost.data.files.meanings import ORDER_WORDS, Meaning
from shrinkboost.data.files.pieces import Piece
from shrinkboost.data.files.request import Request, lined_up
from shrinkboost.data.files.scanning import UNREAD
from shrinkboost.data.files.survey import ANY_NUMBER, Finding, Sample, examine
from shrinkboost.data.names import Habits, folded, respelt
from shrinkboost.data.values import Kind, Values
from shrinkboost.errors import DataError, counted, warn

SURVEY_BYTES = 1 << 24  # a column that is still undecided after these is followed further


class TextReader:
    """Columns are known by their position in the first file."""

    def __init__(self, files: list[TextFile], request: Request) -> None:
        self._files, self._request = files, request
        known = {folded(name) for name in request.known_names}
        self._layouts = [file.layout(known) for file in files]
        self._all_names, *others = (self._names(*each) for each in zip(files, self._layouts, strict=True))
        self._places = [
            lined_up(names, self._all_names, file.name, files[0].name)
            for names, file in zip([self._all_names, *others], files, strict=True)
        ]
        self._remarks: list[str] = []
        self._faults: dict[int, DataError] = {}
        wanted = request.wanted(self._all_names, files[0].name)
        if request.verbatim:
            self._meanings = {i: Meaning(self._all_names[i], "category", verbatim=True) for i in wanted}
        else:
            self._meanings = self._decide(wanted)
        self.names = tuple(meaning.name for meaning in self._meanings.values())
        self.kinds = tuple(meaning.kind for meaning in self._meanings.values())
        self.sql_types = ("VARCHAR",) * len(self.names)

    def _names(self, file: TextFile, layout: Layout) -> tuple[str, ...]:
        schema, known, width = self._request.schema, self._request.known_names, len(layout.names)
        names = tuple(name or f"column{i}" for i, name in enumerate(layout.names, 1))
        if layout.header or not (schema and known):
            return respelt(names, known)
        if not (fitting := [each for each in (known, schema.names) if len(each) == width]):
            counts = " or ".join(map(str, sorted({len(known), len(schema.names)})))
            raise DataError(
                f"{file.name} has no header, and {counted(width, 'column')} where the fit had {counts}. "
                "Add a line of names, or pass --header if it has one."
            )
        if not known[0].startswith("column") and not self._request.verbatim:
            warn(f"{file.name} has no header, so its columns are taken to be, in order: {', '.join(fitting[0])}.")
        return fitting[0]

    def _blocks(self, modes: dict[int, int]) -> Iterator[Block]:
        for file, layout, places in zip(self._files, self._layouts, self._places, strict=True):
            own = np.full(len(layout.names), UNREAD, np.int64)
            own[[places[i] for i in modes]] = list(modes.values())
            for block in file.blocks(layout, own):
                yield replace(block, columns={i: block.columns[places[i]] for i in modes})

    def _given_meanings(self, wanted: list[int]) -> dict[int, tuple[Meaning, Kind | None]]:
        """What the model and the user have already decided."""
        request, schema = self._request, self._request.schema
        blanks = frozenset(map(words.tidy, (*request.options.blanks, *request.habits.blanks)))
        fitted: dict[str | None, tuple[Kind, tuple[str, ...]]] = {}
        if schema:
            fitted = dict.fromkeys(request.habits.text, ("category", ()))
            fitted |= dict.fromkeys((schema.exposure, schema.offset), ("number", ()))
            keys = schema.names if schema.named else (self._all_names[i] for i in wanted)
            names = dict(zip(schema.names, keys, strict=False))
            fitted |= {names.get(column.name): (column.kind, column.levels) for column in schema.columns}
        text = request.named_in("text", self._all_names, self._files[0].name)
        given: dict[int, tuple[Meaning, Kind | None]] = {}
        for i in wanted:
            name = self._all_names[i]
            declared: Kind | None = "category" if name in text else None
            kind, levels = fitted.get(name, (declared, ()))
            given[i] = Meaning(name, "number", blanks, fitted=name in fitted, levels=levels), kind
        return given

    def _survey(self, wanted: list[int]) -> tuple[dict[int, Sample], dict[int, Finding]]:
        given, samples = self._given_meanings(wanted), {i: Sample() for i in wanted}
        findings: dict[int, Finding] = {}
        undecided, size, enough = wanted, 0, SURVEY_BYTES // (8 if self._request.schema else 1)
        for block in self._blocks(dict.fromkeys(wanted, ANY_NUMBER)):
            for i in undecided:
                samples[i].add(block.columns[i], block)
            if (size := size + block.size) >= enough:
                findings |= {i: examine(given[i][0], samples[i], given[i][1]) for i in undecided}
                undecided = [i for i in undecided if findings[i].open and not self._foregone(findings[i])]
                enough = size + size // 2
                if not undecided:
                    break
        return samples, findings | {i: examine(given[i][0], samples[i], given[i][1]) for i in undecided}

    def _foregone(self, finding: Finding) -> bool:
        """Whether no later cell could change how the column is read."""
        options = self._request.options
        if finding.empty:
            return False
        if finding.meaning.kind == "date":
            return bool(options.date_order)
        return bool(options.decimal) or (finding.usual == "." and self._layouts[0].separator == ",")

    def _choose(self, finding: Finding, shown: set[str], example: str) -> str:
        """The decimal mark or date order: by the option, the column's cells, other columns, the fit, or custom."""
        options, habits, separator = self._request.options, self._request.habits, self._layouts[0].separator
        date = finding.meaning.kind == "date"
        given, remembered = (options.date_order, habits.date_order) if date else (options.decimal, habits.decimal)
        if given or len(finding.choices) == 1:
            return given or finding.choices[0]
        if finding.usual and self._files[0].format != "text":  # these formats keep numbers as numbers
            return finding.usual
        customary = "." if not date and (separator == "," or (finding.usual and separator != ";")) else ""
        for choice in (min(shown) if len(shown) == 1 else "", remembered * (separator == habits.separator), customary):
            if choice in (finding.choices or (ORDER_WORDS if date else (".", ","))):
                return choice
        if not finding.choices:
            return "ymd" if date else "."
        if date:
            ways = " or ".join(f"--date-order {order} ({ORDER_WORDS[order]})" for order in finding.choices)
            problem = f"dates such as {example}, and none shows whether the day or the month is first. Pass {ways}."
        else:
            problem = (
                f"numbers such as {example}, and none shows whether that mark is the decimal one or parts thousands. "
                "Name the decimal mark with --decimal ',' or --decimal '.'."
            )
        raise DataError(f"Column {finding.meaning.name!r} holds {problem}")

    def _decide(self, wanted: list[int]) -> dict[int, Meaning]:
        samples, findings = self._survey(wanted)
        self._shown: dict[str, set[str]] = {"number": set(), "date": set()}
        for finding in findings.values():
            if len(finding.choices) == 1:
                self._shown[finding.meaning.kind].update(finding.choices)
        shown, meanings = {kind: set(choices) for kind, choices in self._shown.items()}, {}
        for i in wanted:
            finding, meaning = findings[i], findings[i].meaning
            if self._is_padding(i, finding, samples[i]):
                continue
            try:
                if meaning.kind in shown:
                    choice: Any = self._choose(finding, shown[meaning.kind], samples[i].example)
                    self._shown[meaning.kind].update([choice] if finding.choices else [])
                    meaning = (
                        replace(meaning, order=choice) if meaning.kind == "date" else replace(meaning, mark=choice)
                    )
                if meaning.fitted and not finding.empty:
                    self._check_unit(meaning)
            except DataError as fault:
                self._faults[i] = fault
            if meaning.kind == "category" and not meaning.fitted:
                self._remarks += _near_twins(meaning.name, samples[i].texts)
            meanings[i] = meaning
        return meanings

    def _is_padding(self, i: int, finding: Finding, sample: Sample) -> bool:
        """A column with no name is no data if it is empty, or if it comes first and numbers the rows."""
        layout = self._layouts[0]
        if layout.names[i] or finding.meaning.fitted:
            return False
        if numbering := layout.header and i == 0 and sample.counts_rows and not finding.empty:
            self._remarks.append("The first column has no name and only numbers the rows, so it is left out.")
        return numbering or (finding.empty and not self._request.schema)

    def _check_unit(self, meaning: Meaning) -> None:
        """12% may stand for 12 or for 0.12, so a column must have the sign in both files or in neither."""
        was_percent = meaning.name in self._request.habits.percent
        if meaning.kind == "number" and was_percent != (meaning.unit == "%"):
            raise DataError(
                f"Column {meaning.name!r} has {'no' if was_percent else 'a'} % sign in {self._files[0].name}, but had "
                f"{'one' if was_percent else 'none'} at the fit, so its scale is in doubt. Write it as it was then."
            )

    @property
    def habits(self) -> Habits:
        agreed = {kind: min(each) if len(each) == 1 else "" for kind, each in getattr(self, "_shown", {}).items()}
        meanings = self._meanings.values()
        return Habits(
            names=self._all_names,
            text=tuple(meaning.name for meaning in meanings if meaning.kind == "category"),
            percent=tuple(meaning.name for meaning in meanings if meaning.unit == "%"),
            blanks=tuple(self._request.options.blanks),
            separator=self._layouts[0].separator,
            decimal=agreed.get("number", ""),
            date_order=agreed.get("date", ""),
        )

    def pieces(self, start: int) -> Iterator[Piece]:
        for block in self._blocks({i: meaning.mode for i, meaning in self._meanings.items()}):
            rows = len(block.lines)
            if start < rows:
                piece = Piece(rows, [self._values(i, block) for i in self._meanings])
                yield piece.part(start, rows) if start else piece
            start = max(start - rows, 0)

    def _values(self, i: int, block: Block) -> Values | DataError:
        try:
            return self._faults.get(i) or self._meanings[i].read(block.columns[i], block.place)
        except DataError as fault:
            return fault

    def warnings(self) -> list[str]:
        return [*self._remarks, *(warning for file in self._files for warning in file.left_out.values())]

    def description(self) -> list[str]:
        """Phrases on the first file's form."""
        file, layout, habits = self._files[0], self._layouts[0], self.habits
        separators = SEPARATORS.get(layout.separator, repr(layout.separator))
        forms = {"text": f"text separated by {separators}", "json": "JSON Lines", "workbook": f"sheet {file.sheet!r}"}
        units = [f"{meaning.name!r} in {meaning.unit}" for meaning in self._meanings.values() if meaning.unit]
        phrases = {
            forms[file.format]: True,
            f"encoded as {file.source.encoding}": file.source.encoding not in (None, "utf-8"),
            "quotes kept as text": not layout.quotes,
            f"{counted(layout.title_lines, 'line')} above the table skipped": layout.title_lines,
            f"no header, so the columns are column1 to column{len(layout.names)}": not layout.header,
            "decimal commas": habits.decimal == ",",
            f"dates with the {ORDER_WORDS.get(habits.date_order)}": habits.date_order,
        }
        return [phrase for phrase, applies in phrases.items() if applies] + units[:5]


def _near_twins(name: str, texts: Counter[str]) -> list[str]:
    """A warning of a rare level that is a common one but for its case, width or a full stop."""
    commonest: dict[str, str] = {}
    for text, count in texts.most_common():
        twin = commonest.setdefault(folded(text).rstrip("."), text)
        if 5 * count <= texts[twin] and not (words.is_blank(text) or len(texts) > 200):
            return [
                f"Column {name!r} holds both {twin!r} and {text!r}, which count as two levels. "
                "Mend one if they are the same."
            ]
    return []
