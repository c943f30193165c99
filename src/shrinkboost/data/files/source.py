"""A data file, read whole or in batches."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from shrinkboost.data.files.inputs import Input, Scratch, expand
from shrinkboost.data.files.options import Options
from shrinkboost.data.files.pieces import Piece, batched, joined
from shrinkboost.data.files.request import Request
from shrinkboost.data.names import Habits
from shrinkboost.data.table import Table
from shrinkboost.data.values import Kind
from shrinkboost.errors import DataError, counted, warn

if TYPE_CHECKING:
    from shrinkboost.data.schema import Schema

_BATCH_CELLS = 1 << 22
_KIND_WORDS = {
    "number": "numbers",
    "category": "text",
    "date": "dates",
    "boolean": "true or false",
    "duration": "times",
}
_NAMES_SHOWN = 12


class Reader(Protocol):
    """The wanted columns of files of one format."""

    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    sql_types: tuple[str, ...]

    @property
    def habits(self) -> Habits: ...

    def pieces(self, start: int) -> Iterator[Piece]:
        """The rows from `start` on."""

    def warnings(self) -> list[str]:
        """Those known so far."""

    def description(self) -> list[str]: ...


class DataFile:
    """A file, a folder, a glob or "-" for standard input, with options for reading it. It serves as X anywhere.

    The options are `separator`, `decimal`, `date_order`, `encoding`, `header`, `skip_lines`, `quotes`,
    `fill_short_rows`, `sheet`, `blanks`, `text`, `drop` and `n_jobs`. Those left out are worked out from the file.

    >>> DataFile("examples/rand_health.csv", drop=["health"]).table().rows
    20190
    """

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        self.path, self.options = os.fspath(path), Options(**options)
        self._scratch = Scratch()
        self._readers: list[tuple[Request, Reader]] = []
        self._warned: set[str] = set()

    def __repr__(self) -> str:
        return f"DataFile({self.path!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,), {"options": self.options}

    def paths(self) -> list[str]:
        """The files behind the path, in the order of reading."""
        return expand(self.path)

    @cached_property
    def inputs(self) -> list[Input]:
        """The files, ready to open. Standard input and pipes are copied to disk, once."""
        return [Input(path, self.options.encoding, self._scratch) for path in self.paths()]

    @cached_property
    def _text_files(self) -> list[Any]:
        from shrinkboost.data.files.blocks import TextFile

        return [TextFile(source, self.options, self._scratch) for source in self.inputs]

    def reader(
        self, schema: "Schema | None" = None, only: Sequence[str] | None = None, verbatim: bool = False
    ) -> Reader:
        request = Request(self.options, schema, None if only is None else tuple(only), verbatim)
        if reader := next((reader for earlier, reader in self._readers if earlier == request), None):
            return reader
        parquet = [source.format == "parquet" for source in self.inputs]
        if all(parquet):
            from shrinkboost.data.files.parquet import ParquetReader

            reader = ParquetReader(self.inputs, request)
        elif any(parquet):
            raise DataError(f"{self.path} names both Parquet and other files. Narrow it to one format.")
        else:
            from shrinkboost.data.files.text import TextReader

            reader = TextReader(self._text_files, request)
        self._readers = [*self._readers[-3:], (request, reader)]
        return reader

    def _warn(self, reader: Reader) -> None:
        for warning in reader.warnings():
            if warning not in self._warned:
                self._warned.add(warning)
                warn(warning)

    def table(self, schema: "Schema | None" = None) -> Table:
        """All the rows. A fitted model's `schema` decides the names and types of the columns that it knows."""
        reader = self.reader(schema)
        whole = joined(reader.pieces(0), reader.kinds)
        self._warn(reader)
        return Table(reader.names, whole.rows, whole.column, habits=reader.habits)

    def batches(
        self,
        rows: int | None = None,
        start: int = 0,
        schema: "Schema | None" = None,
        only: Sequence[str] | None = None,
        verbatim: bool = False,
    ) -> Iterator[Table]:
        """Tables of `rows` rows each, the last apart, from row `start` on. Each call reads the file anew.

        By default a batch holds a few million cells. A column's kind is the same in every batch, and its levels
        are each batch's own. A file with no rows gives one empty batch. `only` spares the reading of other
        columns, and `verbatim` gives every cell as its own text.
        """
        reader, first = self.reader(schema, only, verbatim), start
        habits = reader.habits
        for piece in batched(reader.pieces(start), reader.kinds, rows or batch_rows(len(reader.names))):
            yield Table(reader.names, piece.rows, piece.column, first_row=first, habits=habits)
            first += piece.rows
        self._warn(reader)
        if not first:
            yield Table(reader.names, 0, joined([], reader.kinds).column, habits=habits)

    def batches_to_predict(self, schema: "Schema", rows: int | None = None) -> Iterator[Table]:
        """Batches of the columns that a model reads."""
        special = filter(None, (schema.exposure, schema.offset))
        only = [*(column.name for column in schema.columns), *special] if schema.named else None
        return self.batches(rows, schema=schema, only=only)

    def notes(self) -> list[str]:
        """Sentences on how the file is read."""
        reader, count = self.reader(), len(self.inputs)
        files = self.inputs[0].name if count == 1 else f"{count:,} files"
        notes = [f"Reading {files} as {'; '.join(reader.description())}."]
        for kind, word in _KIND_WORDS.items():
            if names := [name for name, own in zip(reader.names, reader.kinds, strict=True) if own == kind]:
                more = f", and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
                shown = ", ".join(name if name.isprintable() else repr(name) for name in names[:_NAMES_SHOWN])
                notes.append(f"  {counted(len(names), 'column')} of {word}: {shown}{more}")
        return notes


def batch_rows(columns: int) -> int:
    return max(64, _BATCH_CELLS // max(columns, 16))


def as_file(X: Any) -> DataFile | None:
    """X as a file, if it is one or a path."""
    return X if isinstance(X, DataFile) else DataFile(X) if isinstance(X, str | os.PathLike) else None


def opened(X: Any, categorical: Sequence[Any], n_jobs: int | None) -> Any:
    """A path as a file that follows an estimator's settings. Any other X stays as it is."""
    if isinstance(X, str | os.PathLike):
        return DataFile(X, text=[key for key in categorical if isinstance(key, str)], n_jobs=n_jobs)
    return X
