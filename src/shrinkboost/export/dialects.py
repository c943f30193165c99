"""What DuckDB, PostgreSQL and SQLite each write in their own way.

A database stores a column as it likes, so an expression that reads one must serve any type.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import BLANK, UNSEEN
from shrinkboost.data.values import Kind
from shrinkboost.export import ExportError
from shrinkboost.export.levels import Spellings

_TREES_AT_ONCE = 256  # bounds DuckDB's memory, which holds each step of a walk for 2,048 rows


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ExportError(f"SQL cannot hold the NUL character in {text!r}. Remove it and fit again, or export to ONNX.")
    return mark + text.replace(mark, mark * 2) + mark


def _listed(values: NDArray) -> str:
    return ",".join(map(repr, values.tolist()))


class Dialect:
    """Serves one query. Lists count from 1, and hold whole numbers or floats as their array does."""

    title: ClassVar[str]
    most_columns: ClassVar[float] = math.inf
    most_cases: ClassVar[float]  # splits written as CASE; above this, the engine does better walking lists
    fence: ClassVar[str] = ""  # ends a SELECT, so that its expressions are not copied into each of their uses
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

    def name(self, name: str) -> str:
        return _quoted(name, '"')

    def folded(self, name: str) -> bytes:
        """Equal for names that the engine cannot tell apart."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return _quoted(text, "'")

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


class DuckDB(Dialect):
    title, most_cases = "DuckDB", 2000

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        self._lists: list[NDArray] = []

    def real(self, value: float) -> str:
        """A number with an exponent is a float, and one without is a decimal."""
        digits = repr(float(value))
        return super().real(value) if math.isinf(value) else digits if "e" in digits else f"{digits}e0"

    def _list(self, values: NDArray) -> str:
        self._lists.append(values)
        return f"list_{len(self.tables)}_{len(self._lists)}"

    def source(self, rows: str) -> str:
        """Lists come from a table of one row, since a constant one is rebuilt for each batch of rows."""
        if not (lists := {f"list_{len(self.tables)}_{i}": each for i, each in enumerate(self._lists, 1)}):
            return rows
        self._lists = []
        texts = ",\n".join(f"  '{_listed(values)}' AS {name}" for name, values in lists.items())
        split = ",\n".join(
            f"  string_split({name}, ',')::{'float8' if values.dtype.kind == 'f' else 'integer'}[] AS {name}"
            for name, values in lists.items()
        )
        texts = self.define("texts", f"SELECT\n{texts}", " AS MATERIALIZED")
        return f"{rows}, " + self.define("lists", f"SELECT\n{split}\nFROM {texts}", " AS MATERIALIZED")

    def _level_name(self, column: str) -> tuple[str, str]:
        number, inexact = f"TRY_CAST({column} AS float8)", "DOUBLE|FLOAT|DECIMAL.*"
        return f"typeof({column}) ~ '{inexact}|.*INT|U?INTEGER'", (
            f"CASE WHEN typeof({column}) ~ '{inexact}' THEN CASE WHEN {number} = trunc({number}) "
            f"AND abs({number}) < 1e38 THEN TRY_CAST({number} AS hugeint)::text ELSE {number}::text END "
            f"WHEN typeof({column}) = 'TIMESTAMP WITH TIME ZONE' "
            f"THEN make_timestamp(epoch_us(TRY_CAST({column} AS timestamptz)))::text ELSE {column}::text END"
        )

    def lookup(self, text: str, cells: Mapping[str, int]) -> str:
        place = f"enum_code(TRY_CAST({text} AS ENUM({', '.join(map(self.text, cells))})))::integer + 1"
        return f"coalesce({self.at(np.array(list(cells.values())), place)}, {UNSEEN})"

    def at(self, values: NDArray, place: str) -> str:
        return f"{self._list(values)}[{place}]"

    def ranked(self, values: Sequence[str], rank: int) -> str:
        return f"list_sort([{', '.join(values)}])[{rank + 1}]"

    def walk(self, trees: int, steps: Iterable[str]) -> str:
        reached = f"range(first, least(first + {_TREES_AT_ONCE}, {trees + 1}))::integer[]"
        for step in steps:
            reached = f"[{step} FOR n IN\n    {reached}]"
        return f"[{reached} FOR first IN range(1, {trees + 1}, {_TREES_AT_ONCE})]"

    def total(self, values: NDArray, leaves: str) -> str:
        return f"list_sum([list_sum([{self.at(values, '-n')} FOR n IN part]) FOR part IN {leaves}])"


class PostgreSQL(Dialect):
    title, most_columns, fence = "PostgreSQL", 1664, " OFFSET 0"
    most_cases = 100  # it compiles a long query's expressions to machine code, at a great cost for each

    def folded(self, name: str) -> bytes:
        return name.encode()[:63]

    def text(self, text: str) -> str:
        """An E string reads the same whatever standard_conforming_strings is."""
        return "E" + _quoted(text.replace("\\", "\\\\"), "'") if "\\" in text else _quoted(text, "'")

    def _level_name(self, column: str) -> tuple[str, str]:
        """Through text, the one type that any other can be cast to."""
        text = f"{column}::text"
        return f"pg_typeof({column}) = ANY('{{int2,int4,int8,real,float8,numeric}}'::regtype[])", (
            f"CASE pg_typeof({column}) WHEN 'real'::regtype THEN {text}::real::float8::text::numeric::text "
            f"WHEN 'float8'::regtype THEN {text}::numeric::text "
            f"WHEN 'numeric'::regtype THEN trim_scale({text}::numeric)::text "
            f"WHEN 'timestamptz'::regtype THEN ({text}::timestamptz AT TIME ZONE 'UTC')::text ELSE {text} END"
        )

    def lookup(self, text: str, cells: Mapping[str, int]) -> str:
        return f"coalesce(({self.text(json.dumps(cells, ensure_ascii=False))}::jsonb -> ({text}))::integer, {UNSEEN})"

    def at(self, values: NDArray, place: str) -> str:
        return f"('{{{_listed(values)}}}'::{'float8' if values.dtype.kind == 'f' else 'integer'}[])[{place}]"

    def walk(self, trees: int, steps: Iterable[str]) -> str:
        reached = f"SELECT generate_series(1, {trees}) AS n"
        for step in steps:
            reached = f"SELECT {step} AS n FROM\n    ({reached}{self.fence}) AS own"
        return f"ARRAY({reached})"

    def total(self, values: NDArray, leaves: str) -> str:
        return f"(SELECT sum({self.at(values, '-n')}) FROM (SELECT unnest({leaves}) AS n) AS own)"


class SQLite(Dialect):
    """It has no lists to walk, so all trees are written as CASE. Its leaves are a JSON array."""

    title, most_columns, most_cases, fence = "SQLite", 2000, math.inf, " LIMIT -1 OFFSET 0"
    threshold_columns: ClassVar = {"z": "NULL"}

    def real(self, value: float) -> str:
        """With spare digits, since SQLite can misread the shortest form of a float by its last bit."""
        if 0 < abs(value) < 1e-250:  # and the tiniest in any form
            return f"({self.real(value * 2.0**500)} * pow(2, -500))"
        digits = f"{value:.19g}".replace("inf", "9e999")
        return digits if "." in digits or "e" in digits else f"{digits}.0"

    def threshold(self, value: float) -> str:
        """Not as a constant: SQLite would compare each of those with all before it, to share them."""
        return f"ifnull(z, {self.real(value)})"

    def number(self, column: str, name: str, kind: Kind) -> str:
        """SQLite would take any word for 0. A bad JSON path is the way for a query to raise an error."""
        expected = "date as ISO text" if kind == "date" else "number"
        refusal = f"json_extract('0', {self.text(f'Column {name} needs a {expected}, not ')} || {column})"
        if kind == "date":
            seconds = f"round((julianday({column}) - 2440587.5) * 86400000) / 1000"
            good = f"WHEN {column} GLOB '[0-9][0-9][0-9][0-9]-*' AND {seconds} NOT NULL THEN {seconds}"
        else:
            good = (
                f"WHEN CAST({column} AS NUMERIC) = {column} THEN CAST({column} AS REAL) "
                f"WHEN lower({column}) IN ('true', 'false') THEN (lower({column}) = 'true') * 1.0"
            )
        return f"CASE {good} WHEN ifnull({column}, '') <> '' THEN {refusal} END"

    def level(self, column: str, levels: Spellings) -> str:
        """The plus sign keeps SQLite from converting between numbers and text as it compares."""
        numbers = [(self.label(number), cell) for number, cell in levels.numbers.items()]
        return f"CASE WHEN {column} IS NULL THEN {BLANK} ELSE {self.lookup(f'+{column}', levels.texts, numbers)} END"

    def lookup(self, text: str, cells: Mapping[str, int], numbers: Sequence[tuple[str, int]] = ()) -> str:
        """SQLite indexes the table for the length of the query."""
        rows = [*((self.text(key), cell) for key, cell in cells.items()), *numbers]
        listed = ", ".join(f"({key}, {cell})" for key, cell in rows)
        levels = self.define("levels", f"VALUES {listed}", "(level, cell) AS MATERIALIZED")
        return f"ifnull((SELECT cell FROM {levels} WHERE level = {text}), {UNSEEN})"

    def at(self, values: NDArray, place: str) -> str:
        """Entries of one width in a blob, which `substr` reaches without a scan."""
        entries = list(map(repr, values.tolist()))
        width = max(map(len, entries))
        blob = "".join(entry.rjust(width) for entry in entries)
        kind = "REAL" if values.dtype.kind == "f" else "INTEGER"
        return f"CAST(substr(CAST('{blob}' AS BLOB), ({place}) * {width} - {width - 1}, {width}) AS {kind})"

    def total(self, values: NDArray, leaves: str) -> str:
        return f"(SELECT total({self.at(values, '-value')}) FROM json_each({leaves}))"


DIALECTS = {"duckdb": DuckDB, "postgresql": PostgreSQL, "postgres": PostgreSQL, "sqlite": SQLite}
