"""What DuckDB, PostgreSQL and SQLite each write in their own way.

A database stores a column as it likes, so an expression that reads one must serve any type.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from numpy.typing import NDArray

from shrinkboost.data.cells import BLANK
from shrinkboost.data.values import Kind
from shrinkboost.export import ExportError
from shrinkboost.export.levels import Spellings

_encode_json = json.JSONEncoder(ensure_ascii=False).encode


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ExportError(f"SQL cannot hold the NUL character in {text!r}. Remove it and fit again, or export to ONNX.")
    return text


def quoted(text: str, mark: str) -> str:
    return mark + _without_nul(text).replace(mark, mark * 2) + mark


def json_text(text: str) -> str:
    return _encode_json(_without_nul(text))


def commas(values: NDArray) -> str:
    return ",".join(map(repr, values.tolist()))


class Dialect:
    """Serves one query. Lists count from 1, and hold whole numbers or floats as their array does."""

    title: ClassVar[str]
    most_columns: ClassVar[float] = math.inf
    most_cases: ClassVar[float]  # splits written as CASE; above this, the engine does better walking lists
    fence: ClassVar[str] = ""  # ends a SELECT, so that its expressions are not copied into each of their uses
    row_number: ClassVar[str] = ""  # a column that `in_order` adds, by which the result must be sorted
    threshold_columns: ClassVar[dict[str, str]] = {}  # what `threshold` reads

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix  # of the query's own tables
        self.tables: list[str] = []  # the entries of its WITH clause

    def define(self, purpose: str, query: str, heading: str = " AS") -> str:
        name = f"{self.prefix}{purpose}_{len(self.tables) + 1}"
        self.tables.append(f"{name}{heading} (\n{query}\n)")
        return name

    def source(self, rows: str) -> str:
        """What a SELECT reads, given the table of its rows."""
        return rows

    def in_order(self, table: str) -> str:
        """The table, read so that its rows keep their stored order."""
        return table

    def name(self, name: str) -> str:
        return quoted(name, '"')

    def folded(self, name: str) -> bytes:
        """Equal for names that the engine cannot tell apart."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return quoted(text, "'")

    def label(self, label: Any) -> str:
        return self.text(label) if isinstance(label, str) else self.real(label) if type(label) is float else str(label)

    def real(self, value: float) -> str:
        return f"'{float(value)!r}'::float8"

    def threshold(self, value: float) -> str:
        return self.real(value)

    def number(self, column: str, name: str, kind: Kind) -> str:
        """An ordered column as a float, or NULL. Dates and durations are in seconds."""
        if kind == "boolean":
            column = f"CASE lower({column}::text) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {column}::text END"
        elif kind != "number":
            column = f"extract(epoch FROM {column})"
        return f"nullif(CAST({column} AS float8), 'NaN'::float8)"

    def level(self, column: str, levels: Spellings) -> str:
        """A category's cell. The number 1234 finds the level "01234", and the text "1234" does not."""
        is_number, name = self._level_name(column)
        found = self.lookup(name, known := levels.with_numbers())
        if known != levels.texts:
            found = f"CASE WHEN {is_number} THEN {found} ELSE {self.lookup(name, levels.texts)} END"
        blank = f"{column} IS NULL OR {is_number} AND lower({column}::text) IN ('nan', '-nan')"
        return f"CASE WHEN {blank} THEN {BLANK} ELSE {found} END"

    def _level_name(self, column: str) -> tuple[str, str]:
        """Whether the column's type is numeric, and its value as text. Whole numbers have no point."""
        raise NotImplementedError

    def lookup(self, text: str, cells: Mapping[str, int]) -> str:
        """The cell of a text, or UNSEEN, in less time than a pass over them all."""
        raise NotImplementedError

    def at(self, values: NDArray, place: str) -> str:
        raise NotImplementedError

    def ranked(self, values: Sequence[str], rank: int) -> str:
        """The value that has `rank` others below it."""
        rows = ", ".join(f"(+{value})" for value in values)  # SQLite would name the column after a bare name
        return f"(SELECT column1 FROM (VALUES {rows}) AS own ORDER BY 1 LIMIT 1 OFFSET {rank})"

    def walk(self, trees: int, steps: Iterable[str]) -> str:
        """Leaves, for `total`. For each tree `n` begins as its number, and each step gives the next `n`."""
        raise NotImplementedError

    def total(self, values: NDArray, leaves: str) -> str:
        raise NotImplementedError
