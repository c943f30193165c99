"""Reading a file to learn from: into memory if the fit would stay within `memory_limit`, and else into scratch files.

The file is read once. It is spilled from the moment that it proves too long.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from shrinkboost.data.examples import MAX_CLASSES, Given
from shrinkboost.data.files.pieces import Piece, batched, joined
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.frames import as_vector
from shrinkboost.data.schema import Schema
from shrinkboost.data.table import Table
from shrinkboost.settings.boost import in_bytes
from shrinkboost.shards.disk import DiskPool, Scratch
from shrinkboost.training.batches import Batch, Batches, checked, in_full, own_part

_LIBRARIES = 350_000_000  # bytes that Python, the libraries and a file's reader take; benchmarks/scale.py checks it
_PAGE_CELLS, _BYTES_FOR_A_CELL = (1 << 21, 1 << 25), 48  # a page's size, and how much free memory each cell wants
_SCORES_SHARE = 0.5  # of the free memory, for the arrays that every round rewrites
_MANY_FOLDS_UP_TO = 100_000  # rows


def _group_limits() -> Iterator[int]:
    """Of the control groups, in either version, that this process is in."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents) if controllers in ("", "memory") else ():
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            with contextlib.suppress(OSError, ValueError):
                yield int(Path(f"/sys/fs/cgroup/{controllers}/{folder}/{name}").read_text())


def default_limit() -> int:
    """Half of the machine's memory, or of a container's."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 1 << 33]
    with contextlib.suppress(OSError):
        limits += _group_limits()
    return min(limits) // 2


@dataclass(frozen=True)
class Budget:
    """`outputs` is None for a classifier, and `folds` counts the copies of the rows that a large fit makes."""

    free: int
    outputs: int | None
    folds: int

    @classmethod
    def of(cls, settings: Mapping[str, Any], validating: bool) -> Budget:
        """From parameters or flags, any of which may be absent. Validation rows get what training rows leave."""
        limit, cv = in_bytes(settings.get("memory_limit") or default_limit()), settings.get("cv")
        outputs = None if settings.get("loss") == "log_loss" else np.size(settings.get("quantile", 0))
        free = max(limit - _LIBRARIES, limit // 4) // (8 if validating else 1)
        return cls(free, outputs, cv + 1 if isinstance(cv, int) else 2)

    def _outputs(self, y: Any) -> int:
        return (
            self.outputs if self.outputs and y.kind != "category" else min(len(y.as_labels().levels) + 1, MAX_CLASSES)
        )

    def rows(self, piece: Piece, y: Any) -> tuple[int, int]:
        """For rows like these, with targets like `y`: the most that can be fitted in memory, and those of a page."""
        columns, outputs = len(piece.columns), self._outputs(y)
        cells = sum(getattr(getattr(each, "values", None), "itemsize", 8) for each in piece.columns)
        fold = 3 * columns + 40 + 18 * outputs
        most = self.free // (cells + 32 + self.folds * fold)
        most = most if most > 3 * _MANY_FOLDS_UP_TO else min(most, self.free // (cells + 32 + 10 * fold))
        page_cells = min(max(self.free // _BYTES_FOR_A_CELL, _PAGE_CELLS[0]), _PAGE_CELLS[1])
        return most, max(page_cells // max(columns + 4 * outputs, 32), 64)


def _batch(item: tuple[int, int, Piece], names: tuple[str, ...], habits: Any, *targets: Any) -> Batch:
    """The item has the piece's number, and that of its first row. `targets` are `y` and the weights."""
    number, first, piece = item
    table = Table(names, piece.rows, piece.column, first_row=first, habits=habits)
    return Batch(number, Given.gather(table, *(own_part(each, table) for each in targets)))


def _numbered(pieces: Iterator[Piece]) -> Iterator[tuple[int, int, Piece]]:
    first = 0
    for number, piece in enumerate(pieces):
        yield number, first, piece
        first += piece.rows


def read_within(budget: Budget, file: DataFile, y: Any, weight: Any, schema: Schema | None = None) -> Table | Batches:
    """The file's table if it fits. `schema` is that of the rows before: the training rows, or an earlier fit's."""
    reader = file.reader(schema)
    pieces, page_rows = reader.pieces(0), 0

    def fitting() -> Iterator[Piece]:
        """Ends with the piece that passes the limit, if one does."""
        nonlocal page_rows
        rows, sizes = 0, None
        for piece in pieces:
            sizes = sizes or budget.rows(
                piece, _some_targets(Table(reader.names, piece.rows, piece.column, habits=reader.habits), y)
            )
            yield piece
            if (rows := rows + piece.rows) > sizes[0]:
                page_rows = sizes[1]
                return

    head = [joined(fitting(), reader.kinds)]
    if not page_rows:
        file.warn_of(reader)
        return Table(reader.names, head[0].rows, head[0].column, habits=reader.habits)
    scratch = Scratch(int(budget.free * _SCORES_SHARE))
    with contextlib.ExitStack() as on_error:
        on_error.callback(DiskPool([], scratch).close)
        raw = DiskPool(_numbered(batched(chain([head.pop()], pieces), reader.kinds, page_rows)), scratch)
        file.warn_of(reader)
        rows = raw.total(lambda item: item[2].rows)
        targets = in_full(y, "y", rows), in_full(weight, "sample_weight", rows)
        batches = Batches(checked(raw, _batch, reader.names, reader.habits, *targets), rows)
        on_error.pop_all()
    return batches


def _some_targets(table: Table, y: Any) -> Any:
    """Of the first rows. A mistake in `y` is refused here, before the rest is read."""
    if isinstance(y, str) or y is None:
        return Given.gather(table, y).y.take(slice(_MANY_FOLDS_UP_TO // 10))
    some = as_vector(y, "y")[: _MANY_FOLDS_UP_TO // 10]
    return Given.gather(Table((), len(some), table.column), some).y
