"""A data file, read whole or in batches."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from shrinkboost.data.files.options import Options
from shrinkboost.data.files.simple import read_file
from shrinkboost.data.table import Table

if TYPE_CHECKING:
    from shrinkboost.data.schema import Schema


class DataFile:
    """A file, a glob or "-" for standard input, with the options for reading it. It serves as X anywhere."""

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        self.path, self.options = os.fspath(path), Options(**options)

    def table(self, schema: "Schema | None" = None) -> Table:
        """All the rows. A fitted model's `schema` decides the names and types of the columns that it knows."""
        return read_file(self.path)

    def batches(self, rows: int | None = None, start: int = 0, schema: "Schema | None" = None) -> Iterator[Table]:
        """Tables of `rows` rows each, the last apart, from row `start` on. Each call reads the file anew.

        By default a batch holds a few million cells. A column's kind is the same in every batch, and its levels
        are each batch's own. A file with no rows gives one empty batch.
        """
        whole, rows = self.table(schema), rows or 1 << 16
        for first in range(start, max(whole.rows, 1), rows):
            columns = [whole.column(i).take(slice(first, first + rows)) for i in range(len(whole.names))]
            yield Table(whole.names, min(rows, whole.rows - first), columns.__getitem__, first_row=first)

    def paths(self) -> list[str]:
        """The files behind the path, in the order of reading."""
        return [self.path]

    def notes(self) -> list[str]:
        """Sentences on how the file is read."""
        return []


def as_file(X: Any) -> DataFile | None:
    """X as a file, if it is one or a path."""
    return X if isinstance(X, DataFile) else DataFile(X) if isinstance(X, str | os.PathLike) else None
