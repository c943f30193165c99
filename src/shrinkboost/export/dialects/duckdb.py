"""DuckDB's dialect."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import UNSEEN
from shrinkboost.export.dialects.base import Dialect, commas

_TREES_AT_ONCE = 256  # bounds DuckDB's memory, which holds each step of a walk for 2,048 rows


class DuckDB(Dialect):
    title, most_cases = "DuckDB", 2000
    row_number = "shrinkboost row number"

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        self._lists: list[NDArray] = []

    def in_order(self, table: str) -> str:
        """The join with the lists mixes the rows of a source whose size is unknown, such as an Arrow stream."""
        return f"(SELECT row_number() OVER () AS {self.name(self.row_number)}, * FROM {table})"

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
        texts = ",\n".join(f"  '{commas(values)}' AS {name}" for name, values in lists.items())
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
