"""PostgreSQL's dialect."""

from collections.abc import Iterable, Mapping

from numpy.typing import NDArray

from shrinkboost.data.cells import UNSEEN
from shrinkboost.export.dialects.base import Dialect, commas, json_text, quoted


class PostgreSQL(Dialect):
    title, most_columns, fence = "PostgreSQL", 1664, " OFFSET 0"
    most_cases = 100  # it compiles a long query's expressions to machine code, at a great cost for each

    def folded(self, name: str) -> bytes:
        return name.encode()[:63]

    def in_order(self, table: str) -> str:
        """Parallel workers would mix the rows, and a bare scan under a limit is too cheap to get any."""
        return f"(SELECT * FROM {table} LIMIT {2**63 - 1})"

    def text(self, text: str) -> str:
        """An E string reads the same whatever standard_conforming_strings is."""
        return "E" + quoted(text.replace("\\", "\\\\"), "'") if "\\" in text else quoted(text, "'")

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
        listed = self.text("{" + ",".join(f"{json_text(key)}:{cell}" for key, cell in cells.items()) + "}")
        return f"coalesce(({listed}::jsonb -> ({text}))::integer, {UNSEEN})"

    def at(self, values: NDArray, place: str) -> str:
        return f"('{{{commas(values)}}}'::{'float8' if values.dtype.kind == 'f' else 'integer'}[])[{place}]"

    def walk(self, trees: int, steps: Iterable[str]) -> str:
        reached = f"SELECT generate_series(1, {trees}) AS n"
        for step in steps:
            reached = f"SELECT {step} AS n FROM\n    ({reached}{self.fence}) AS own"
        return f"ARRAY({reached})"

    def total(self, values: NDArray, leaves: str) -> str:
        return f"(SELECT sum({self.at(values, '-n')}) FROM (SELECT unnest({leaves}) AS n) AS own)"
