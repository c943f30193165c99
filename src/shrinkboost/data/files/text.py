"""The reading of delimited text files: a survey of the first rows, then any number of passes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from shrinkboost.data.files import words
from shrinkboost.data.files.blocks import Block, TextFile
from shrinkboost.data.files.decisions import Decisions
from shrinkboost.data.files.inputs import folder_columns
from shrinkboost.data.files.layout import SEPARATORS, Layout
from shrinkboost.data.files.meanings import ORDER_WORDS, Meaning
from shrinkboost.data.files.pieces import Piece
from shrinkboost.data.files.request import Request, lined_up
from shrinkboost.data.files.scanning import UNREAD
from shrinkboost.data.files.survey import ANY_NUMBER
from shrinkboost.data.names import Habits, folded, respelt
from shrinkboost.data.values import Values
from shrinkboost.errors import DataError, counted

_UNITS_SHOWN = 5


class TextReader:
    """Columns are known by their position in the first file."""

    def __init__(self, files: list[TextFile], request: Request) -> None:
        self._files, self._request = files, request
        self._warnings: list[str] = []
        known = {folded(name) for name in request.known_names}
        self._layouts = [file.layout(known) for file in files]
        names = [self._names(file, layout) for file, layout in zip(files, self._layouts, strict=True)]
        self._places = [
            lined_up(own, names[0], file.name, files[0].name) for own, file in zip(names, files, strict=True)
        ]
        self._all_names = names[0]
        for name in folder_columns([file.name for file in files], ()).keys() - names[0]:
            self._warnings.append(
                f"The column {name!r} is only in the folders' names, and is read from those for Parquet alone."
            )
        wanted = {i: names[0][i] for i in request.wanted(names[0], files[0].name)}
        self._decisions = Decisions(request, self._layouts[0].separator, typed=files[0].format != "text")
        if request.verbatim:
            self._meanings = {i: Meaning(name, "category", verbatim=True) for i, name in wanted.items()}
        else:
            text = request.named_in("text", names[0], files[0].name)
            self._decisions.make(self._blocks(dict.fromkeys(wanted, ANY_NUMBER)), wanted, text)
            self._meanings = {i: self._decisions.meanings[i] for i in wanted if not self._is_padding(i)}
        self.names = tuple(meaning.name for meaning in self._meanings.values())
        self.kinds = tuple(meaning.kind for meaning in self._meanings.values())
        self.sql_types = ("VARCHAR",) * len(self.names)

    def _names(self, file: TextFile, layout: Layout) -> tuple[str, ...]:
        """Without a header, a file for a model has the columns of the fit's file, or the model's own."""
        schema, known, width = self._request.schema, self._request.known_names, len(layout.names)
        if layout.header or not (schema and known):
            return respelt([name or f"column{i}" for i, name in enumerate(layout.names, 1)], known)
        if not (fitting := [each for each in (known, schema.names) if len(each) == width]):
            counts = " or ".join(map(str, sorted({len(known), len(schema.names)})))
            raise DataError(
                f"{file.name} has no header, and {counted(width, 'column')} where the fit had {counts}. "
                "Add a line of names, or pass --header if it has one."
            )
        if known[0] != "column1":
            order = ", ".join(fitting[0])
            self._warnings.append(f"{file.name} has no header, so its columns are taken to be, in order: {order}.")
        return fitting[0]

    def _is_padding(self, i: int) -> bool:
        """A column with no name is no data if it is empty, or if it comes first and numbers the rows."""
        layout, finding, schema = self._layouts[0], self._decisions.findings[i], self._request.schema
        if layout.header and i == 0 and not layout.names[i] and self._decisions.samples[i].counts_rows:
            if not schema:
                self._warnings.append("The first column has no name and only numbers the rows, so it is left out.")
            return not (schema and self._all_names[i] in schema.names)
        return finding.empty and not (layout.names[i] or schema)

    def _blocks(self, modes: dict[int, int]) -> Iterator[Block]:
        for file, layout, places in zip(self._files, self._layouts, self._places, strict=True):
            own = np.full(len(layout.names), UNREAD, np.int64)
            own[[places[i] for i in modes]] = list(modes.values())
            for block in file.blocks(layout, own):
                yield replace(block, columns={i: block.columns[places[i]] for i in modes})

    @cached_property
    def habits(self) -> Habits:
        meanings, findings = self._meanings.values(), self._decisions.findings.values()
        return Habits(
            names=self._all_names,
            text=tuple(meaning.name for meaning in meanings if meaning.kind == "category"),
            percent=tuple(meaning.name for meaning in meanings if meaning.unit == "%"),
            empty=tuple(finding.meaning.name for finding in findings if finding.empty),
            blanks=tuple(self._request.options.blanks),
            separator=self._layouts[0].separator,
            decimal=self._decisions.decimal,
            date_order=self._decisions.date_order,
            skip_blank_targets=self._request.options.skip_blank_targets,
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
            return self._decisions.faults.get(i) or self._meanings[i].read(block.columns[i], block.place)
        except DataError as fault:
            return fault

    def warnings(self) -> list[str]:
        of_files = (warning for file in self._files for warning in file.warnings.values())
        return [*self._warnings, *self._decisions.warnings, *of_files]

    def stand_ins(self) -> dict[int, list[str]]:
        found: dict[int, list[str]] = {}
        blanks = {each.value for word in self._request.options.blanks if (each := words.number(word, "."))}
        for i, meaning in self._meanings.items():
            if meaning.kind == "number" and (number := self._decisions.samples[i].stand_in) and number not in blanks:
                found.setdefault(number, []).append(meaning.name)
        return found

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
            "commas between thousands": any(
                each.mark == "." and self._decisions.findings[i].commas for i, each in self._meanings.items()
            ),
            f"dates with the {ORDER_WORDS.get(habits.date_order)}": habits.date_order,
        }
        return [phrase for phrase, applies in phrases.items() if applies] + units[:_UNITS_SHOWN]
