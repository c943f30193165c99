"""SQLite's dialect."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

from numpy.typing import NDArray

from shrinkboost.data.cells import BLANK, UNSEEN
from shrinkboost.data.values import Kind
from shrinkboost.export.dialects.base import Dialect, json_text
from shrinkboost.export.levels import Spellings


class SQLite(Dialect):
    """It has no lists to walk, so all trees are written as CASE. Its leaves are a JSON array."""

    title, most_columns, most_cases, fence = "SQLite", 2000, math.inf, " LIMIT -1 OFFSET 0"
    threshold_columns: ClassVar = {"z": "NULL"}

    def real(self, value: float) -> str:
        """With spare digits, since SQLite can misread the shortest form of a float by its last bit."""
        if 0 < abs(value) < 1e-250:  # and the tiniest in any form
            return f"({self.real(value * 2.0**500)} * pow(2, -500))"
        return self._digits(value)

    def _digits(self, value: float) -> str:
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
        numbers = [(str(key) if type(key) is int else self._digits(key), cell) for key, cell in levels.numbers.items()]
        return f"CASE WHEN {column} IS NULL THEN {BLANK} ELSE {self.lookup(f'+{column}', levels.texts, numbers)} END"

    def lookup(self, text: str, cells: Mapping[str, int], numbers: Sequence[tuple[str, int]] = ()) -> str:
        """SQLite indexes a table that is made from JSON. It would scan a long list of VALUES for each row."""
        rows = [*((json_text(key), cell) for key, cell in cells.items()), *numbers]
        listed = self.text("[" + ",".join(f"[{key},{cell}]" for key, cell in rows) + "]")
        query = f"SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each({listed})"
        levels = self.define("levels", query, "(level, cell) AS MATERIALIZED")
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
