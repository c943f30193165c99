"""A query built in stages, each a SELECT with one row for each of the last one's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from shrinkboost.data.schema import Schema
from shrinkboost.export import ExportError
from shrinkboost.export.dialects import Dialect
from shrinkboost.export.levels import Spellings

_FAN = 40  # operands between brackets, which keeps a long sum far below any engine's limit on depth


def chained(terms: Sequence[str], operator: str = " + ") -> str:
    while len(terms) > _FAN:
        terms = [f"({operator.join(terms[i : i + _FAN])})" for i in range(0, len(terms), _FAN)]
    return operator.join(terms)


class Query:
    """Only the first stage names the user's columns, and it renames them all, so no later name can clash.

    With `in_order`, rows come out as the table gives them, which may cost the engine its threads.
    """

    def __init__(self, dialect: type[Dialect], table: Sequence[str], in_order: bool) -> None:
        self.sql = dialect("model_" if table[-1].lower().startswith("sb_") else "sb_")
        name = ".".join(map(self.sql.name, table))
        self._rows = f"{self.sql.in_order(name) if in_order else name} AS given"
        self._carried = [self.sql.name(self.sql.row_number)] if in_order and self.sql.row_number else []
        self._ending = "".join(f"\nORDER BY {name}" for name in self._carried)

    def given(self, name: str) -> str:
        """Qualified, since SQLite takes the bare name of a missing column for a text."""
        return f"given.{self.sql.name(name)}"

    def read(self, schema: Schema, index: int) -> str:
        """A feature column as its cells, for the first stage."""
        column = schema.columns[index]
        if column.kind == "category":
            return self.sql.level(self.given(column.name), Spellings.of(column))
        return self.sql.number(self.given(column.name), column.name, column.kind)

    def _select(self, entries: Sequence[str]) -> str:
        if len(entries) > self.sql.most_columns:
            raise ExportError(
                f"This model needs {len(entries):,} columns at once, and {self.sql.title} allows "
                f"{self.sql.most_columns:,}. Export to DuckDB or ONNX, or fit on fewer columns."
            )
        return "SELECT\n  " + ",\n  ".join(entries) + f"\nFROM {self.sql.source(self._rows)}"

    def stage(self, purpose: str, columns: Mapping[str, str], lasting: Mapping[str, str] | None = None) -> None:
        """The next stage sees `columns`, and all later ones see `lasting`."""
        named = {**(lasting or {}), **columns} or {"nothing_needed": "0"}
        entries = [*self._carried, *(name if value == name else f"{value} AS {name}" for name, value in named.items())]
        self._rows = self.sql.define(purpose, self._select(entries) + self.sql.fence)
        self._carried += lasting or ()

    def finish(self, columns: Mapping[str, str]) -> str:
        last = self._select([f"{value} AS {self.sql.name(name)}" for name, value in columns.items()])
        return "WITH " + ",\n".join(self.sql.tables) + f"\n{last}{self._ending}\n"

    def refuse_alike(self, names: Sequence[str]) -> None:
        alike = defaultdict(list, {self.sql.folded(own): [own]} if (own := self.sql.row_number) else {})
        for name in dict.fromkeys(names):
            alike[self.sql.folded(name)].append(name)
        if clash := next((each for each in alike.values() if len(each) > 1), None):
            raise ExportError(
                f"{self.sql.title} cannot tell {clash[0]!r} from {clash[1]!r}. Rename one and fit again, "
                "or export to ONNX."
            )
