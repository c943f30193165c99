"""Batches: what the user gave, in runs of rows that lie in scratch files or on workers."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import TracebackType
from typing import Any, Self

import numpy as np

from shrinkboost.data.examples import Given, Task
from shrinkboost.data.files.pieces import Piece, joined
from shrinkboost.data.frames import as_vector
from shrinkboost.data.schema import Column, Roles, Schema
from shrinkboost.data.table import Table
from shrinkboost.data.values import Values, from_array
from shrinkboost.errors import DataError, counted, warn
from shrinkboost.losses.loss import Loss
from shrinkboost.settings.common import CommonSettings
from shrinkboost.shards.pool import Pool

_BAD_ROWS = re.compile(r"(.* in )([\d,]+) rows?(; the first is row .*)", re.DOTALL)  # as `refuse_rows` words it
_GLIMPSED_CELLS = 1 << 20


@dataclass(frozen=True)
class Batch:
    number: int
    given: Given


def in_full(source: Any, purpose: str, rows: int) -> Any:
    """`y` or the weights, for all rows, in a form that `own_part` can cut."""
    if source is None or np.isscalar(source):
        return source
    if len(values := as_vector(source, purpose)) != rows:
        raise DataError(f"X has {rows:,} rows but {purpose} has {len(values):,}. Give a value for each row.")
    return values


def own_part(source: Any, table: Table) -> Any:
    return source[table.first_row : table.first_row + table.rows] if isinstance(source, np.ndarray) else source


def _attempt(item: Any, function: Callable[..., Any], arguments: tuple) -> Any:
    try:
        return function(item, *arguments)
    except DataError as error:
        return error.with_traceback(None)


def _fault(result: Any) -> DataError | None:
    return result if isinstance(result, DataError) else None


def checked(pool: Pool, function: Callable[..., Any], *arguments: Any) -> Pool:
    """As `derive`, but an error about bad rows counts those of all items."""
    results = pool.derive(_attempt, function, arguments)
    if not (faults := list(filter(None, results.gather(_fault)))):
        return results
    if not (first := _BAD_ROWS.fullmatch(str(faults[0]))):
        raise faults[0]
    alike = [found for fault in faults if (found := _BAD_ROWS.fullmatch(str(fault))) and found[1] == first[1]]
    raise DataError(first[1] + counted(sum(int(found[2].replace(",", "")) for found in alike), "row") + first[3])


def _survey(batch: Batch, roles: Roles, loss: Any) -> tuple[Schema, Any, tuple[int, list[str]]] | None:
    """Its schema and classes, then its count of rows with the warnings about its columns."""
    if not batch.given.counted.any():
        return None
    with warnings.catch_warnings(record=True, action="always") as caught:
        task = Task.infer(batch.given, roles, loss)
    said = [str(each.message) for each in caught if str(each.message).startswith("Column ")]
    return task.schema, task.classes, (batch.given.table.rows, said)


def _merged_column(same: Sequence[Column]) -> Column:
    """Blanks alone pass for numbers, so any other kind comes first."""
    if any(column.kind == "category" for column in same):
        return Column(same[0].name, "category", tuple(sorted({level for column in same for level in column.levels})))
    return next((column for column in same if column.kind != "number"), same[0])


def _glimpse(batch: Batch, step: int) -> Piece:
    """Every `step`-th row, and the first rows of a few distinct targets."""
    given, table = batch.given, batch.given.table
    known = np.flatnonzero(given.counted & ~given.y.blanks())
    firsts = known[np.unique(given.y.take(known).as_labels().codes, return_index=True)[1][:3]]
    rows = np.union1d(np.arange(-table.first_row % step, table.rows, step), firsts)
    weight = from_array(np.ones(table.rows) if given.weight is None else given.weight, "")
    columns: list[Values | DataError] = [given.y, weight]
    columns += [_attempt(position, table.column, ()) for position in range(len(table.names))]
    return Piece(len(rows), [each if isinstance(each, DataError) else each.take(rows) for each in columns])


class Batches:
    """Stands in for a `Given`. Leaving the `with` block gives back all the room that it and a fit on it took."""

    def __init__(self, pool: Pool[Batch], rows: int) -> None:
        self.pool, self.rows = pool, rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.pool.close()

    def require_rows(self, purpose: str) -> None:
        if not self.pool.total(lambda batch: int(batch.given.counted.sum())):
            cause = "Every sample_weight is zero" if self.rows else "X has 0 rows"
            raise DataError(f"{cause}, so there is nothing to {purpose}.")

    @cached_property
    def _outline(self) -> tuple[Table, str]:
        """The names, of the columns and of the target."""

        def outline(batch: Batch) -> tuple[Table, str] | None:
            table = batch.given.table
            names_alone = Table(table.names, 0, [].__getitem__, table.named, habits=table.habits)
            return None if batch.number else (names_alone, batch.given.y_name)

        return self.pool.gather(outline)[0]  # type: ignore[return-value]

    @property
    def names(self) -> tuple[str, ...]:
        return self._outline[0].names

    def task(self, roles: Roles, loss: Loss | Callable[[int], Loss]) -> Task:
        """What `Task.infer` would make of all the rows together."""
        self.require_rows("learn from")
        schemas, found, said = zip(*filter(None, self.pool.gather(_survey, roles, loss)), strict=True)
        by_column = list(zip(*(schema.columns for schema in schemas), strict=True))
        if mixed := [same[0].name for same in by_column if len({each.kind == "category" for each in same}) > 1]:
            return self.task(replace(roles, categorical=[*roles.categorical, *mixed]), loss)
        schema = replace(schemas[0], columns=tuple(map(_merged_column, by_column)))
        for message in max(said)[1]:  # the largest batch speaks for all
            warn(message)
        if isinstance(loss, Loss):
            return Task(schema, loss)
        table, y_name = self._outline
        labels = np.concatenate([each for each in found if len(each)] or found)
        return Task.of_classes(schema, loss, Given(table, from_array(labels, y_name), y_name, None).classes())

    def glimpse(self) -> Given:
        """A few of a file's rows from all through it, among them three distinct targets if it has so many."""
        table, y_name = self._outline
        pieces = self.pool.gather(_glimpse, max(self.rows * (len(table.names) + 2) // _GLIMPSED_CELLS, 1))
        rows = joined(pieces, [getattr(each, "kind", "number") for each in pieces[0].columns])
        table = replace(table, rows=rows.rows, column=Piece(rows.rows, rows.columns[2:]).column)
        return Given(table, rows.column(0), y_name, rows.column(1).values)  # type: ignore[union-attr]


def task_of(given: Given | Batches, settings: CommonSettings) -> Task:
    """For reading other rows as the fit will."""
    with warnings.catch_warnings(action="ignore"):  # the fit itself gives them
        return given.task(settings.roles(), settings.chosen_loss())
