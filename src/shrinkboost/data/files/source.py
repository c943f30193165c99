"""A data file, read whole or in batches."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from shrinkboost.data import svmlight
from shrinkboost.data.files.inputs import STANDARD_INPUT, Input, Scratch, expand
from shrinkboost.data.files.options import Options
from shrinkboost.data.files.pieces import Piece, batched, joined
from shrinkboost.data.files.request import Request
from shrinkboost.data.names import Habits
from shrinkboost.data.table import Table, as_table
from shrinkboost.data.values import Kind
from shrinkboost.errors import DataError, SettingError, counted, suggestion, warn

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
_NAMES_SHOWN, _STAND_INS_SHOWN = 12, 3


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

    def stand_ins(self) -> dict[int, list[str]]:
        """Numbers that may stand for a blank, with the columns that were seen to hold each."""

    def description(self) -> list[str]: ...


class _Found:
    """The opened files, and the readers that were last made for them."""

    def __init__(self, paths: list[str], options: Options, stamps: list[Any]) -> None:
        self._options, self._scratch, self.stamps = options, Scratch(), stamps
        self.inputs = [Input(path, options.encoding, self._scratch) for path in paths]
        self.warned: set[str] = set()
        self._readers: list[tuple[Request, Reader]] = []

    @cached_property
    def _text_files(self) -> list[Any]:
        from shrinkboost.data.files.blocks import TextFile

        return [TextFile(source, self._options, self._scratch) for source in self.inputs]

    def reader(self, request: Request) -> Reader:
        if reader := next((reader for earlier, reader in self._readers if earlier == request), None):
            return reader
        if not (others := [source.name for source in self.inputs if source.format != "parquet"]):
            from shrinkboost.data.files.parquet import ParquetReader

            reader = ParquetReader(self.inputs, request)
        elif len(others) < len(self.inputs):
            raise DataError(f"{others[0]} is not Parquet, as other files are. Narrow the glob to one format.")
        else:
            from shrinkboost.data.files.text import TextReader

            reader = TextReader(self._text_files, request)
        self._readers = [*self._readers[-3:], (request, reader)]
        return reader


class DataFile:
    """A file, a folder, a glob or "-" for standard input, with options for reading it. It serves as X anywhere.

    The options are `separator`, `decimal`, `date_order`, `encoding`, `header`, `skip_lines`, `quotes`,
    `fill_short_rows`, `skip_blank_targets`, `sheet`, `blanks`, `text`, `drop` and `n_jobs`. Those left out are
    worked out from the file.

    >>> DataFile("examples/rand_health.csv", drop=["health"]).table().rows
    20190
    """

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        if unknown := options.keys() - (known := vars(Options())):
            raise SettingError(f"DataFile has no option {min(unknown)!r}. {suggestion(min(unknown), known)}")
        self.path, self.options = os.fspath(path), Options(**options)
        self._found: _Found | None = None

    def __repr__(self) -> str:
        return f"DataFile({self.path!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,), {"options": self.options}

    def paths(self) -> list[str]:
        """The files behind the path, in the order of reading."""
        return expand(self.path)

    def _current(self) -> _Found:
        """What was found stays valid until a file changes. Standard input and pipes can be read only once."""
        if svmlight.is_svmlight(self.path):
            raise DataError(f"{self.path} is in svmlight format, which serves streaming fits and prediction only.")
        paths = self.paths()
        files = ((path, os.stat(path)) for path in paths if path != STANDARD_INPUT and os.path.isfile(path))
        stamps = [(path, status.st_size, status.st_mtime_ns) for path, status in files]
        if self._found is None or self._found.stamps != stamps:
            self._found = _Found(paths, self.options, stamps)
        return self._found

    def reader(
        self, schema: "Schema | None" = None, only: Sequence[str] | None = None, verbatim: bool = False
    ) -> Reader:
        return self._current().reader(Request(self.options, schema, None if only is None else tuple(only), verbatim))

    def warn_of(self, reader: Reader) -> None:
        """Give each of its warnings so far, once."""
        if self._found:
            for warning in reader.warnings():
                if warning not in self._found.warned:
                    self._found.warned.add(warning)
                    warn(warning)

    def table(self, schema: "Schema | None" = None) -> Table:
        """All the rows. A fitted model's `schema` decides the names and types of the columns that it knows."""
        if schema and svmlight.is_svmlight(self.path):
            from scipy.sparse import vstack

            return as_table(vstack([batch.matrix for batch in self.batches_to_predict(schema)]))
        reader = self.reader(schema)
        whole = joined(reader.pieces(0), reader.kinds)
        self.warn_of(reader)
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
        self.warn_of(reader)
        if not first:
            yield Table(reader.names, 0, joined([], reader.kinds).column, habits=habits)

    def batches_to_predict(self, schema: "Schema", rows: int | None = None) -> Iterator[Table]:
        """Batches of the columns that a model reads."""
        if svmlight.is_svmlight(self.path):
            return map(as_table, svmlight.batches_to_predict(self.path, len(schema.names)))
        special = filter(None, (schema.exposure, schema.offset))
        only = [*(column.name for column in schema.columns), *special] if schema.named else None
        return self.batches(rows, schema=schema, only=only)

    def notes(self) -> list[str]:
        """Sentences on how the file is read."""
        reader, inputs = self.reader(), self._current().inputs
        files = inputs[0].name if len(inputs) == 1 else f"{len(inputs):,} files"
        notes = [f"Reading {files} as {'; '.join(reader.description())}."]
        for kind, word in _KIND_WORDS.items():
            if names := [name for name, own in zip(reader.names, reader.kinds, strict=True) if own == kind]:
                notes.append(f"  {counted(len(names), 'column')} of {word}: {_listed(names)}")
        for number, names in list(reader.stand_ins().items())[:_STAND_INS_SHOWN]:
            notes.append(
                f"  {number} is the only negative number in {_listed(names)}. "
                f"If it stands for a blank, pass --blank {number}."
            )
        return notes


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
    return ", ".join(name if name.isprintable() else repr(name) for name in names[:_NAMES_SHOWN]) + more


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
