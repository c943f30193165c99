"""The reading of Parquet files, whose columns come with their types."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.files import words
from shrinkboost.data.files.engine import connected, cursor_of, identifier, literal, one_file
from shrinkboost.data.files.inputs import Input, folder_columns
from shrinkboost.data.files.options import check_width
from shrinkboost.data.files.pieces import Piece
from shrinkboost.data.files.request import Request, lined_up
from shrinkboost.data.names import Habits, respelt
from shrinkboost.data.values import Kind, Labels, Numbers, Values
from shrinkboost.errors import CellTypeError, DataError
from shrinkboost.machine.team import thread_count

PIECE_CELLS = 1 << 22
_QUERY_COLUMNS = 250
_WHOLE_GROUP = 4  # a row group of up to so many pieces is read at once, since each part of it costs nearly the whole
_FOLDER_TYPES = {"BIGINT": r"0|-?[1-9]\d{0,17}", "DOUBLE": r"-?(0|[1-9]\d*)(\.\d+)?", "DATE": r"\d{4}-\d\d-\d\d"}
_NESTED = {"list", "struct", "map", "array", "union", "variant"}
_WHOLE = {"tinyint", "smallint", "integer", "bigint", "hugeint"}
_KINDS: dict[str, Kind] = {"boolean": "boolean", "interval": "duration", "time": "duration"}
_KINDS |= {"date": "date", "timestamp": "date"}
_KINDS |= dict.fromkeys([*_WHOLE, "float", "double", "decimal", "null"], "number")


class _File(NamedTuple):
    name: str
    path: str
    names: list[str]
    types: list[Any]
    groups: list[int]  # rows in each row group
    constants: dict[str, str]  # the SQL of the columns that its folders give

    def sql(self, position: int) -> str:
        return self.constants.get(name := self.names[position]) or identifier(name)


class _Column(NamedTuple):
    kind: Kind
    sql: str  # of numbers or of text, with {} for the column; empty if it cannot be read
    as_text: bool = False


def _constants(values: list[str | None]) -> list[str]:
    """SQL for each, in the first type that suits them all."""
    suited = (kind for kind, form in _FOLDER_TYPES.items() if all(re.fullmatch(form, each) for each in values if each))
    kind = next(suited, "VARCHAR")
    return [f"{literal(each) if each else 'NULL'}::{kind}" for each in values]


def _described(connection: Any, source: Input, constants: dict[str, str]) -> _File:
    path = one_file(source.path)
    relation = connection.sql(f"FROM read_parquet({path}, hive_partitioning = false)")
    check_width(len(relation.columns), source.name)
    if constants := {name: sql for name, sql in constants.items() if name not in relation.columns}:
        relation = relation.project(
            ", ".join(["*", *(f"{sql} AS {identifier(name)}" for name, sql in constants.items())])
        )
    query = f"SELECT row_group_num_rows FROM parquet_metadata({path}) WHERE column_id = 0 ORDER BY row_group_id"
    groups = [rows for (rows,) in connection.sql(query).fetchall()]
    return _File(source.name, os.path.abspath(source.path), relation.columns, relation.types, groups, constants)


def _column(name: str, types: list[Any], levelled: bool, verbatim: bool) -> _Column:
    """How to read a column that has these types in the files. `levelled` says that it is used as a category."""
    ids = {each.id.lower().strip('"').replace("_", " ").split()[0] for each in types}
    ids = {each[1:] if each[1:] in _WHOLE else each for each in ids - {"null"}} or {"null"}
    kinds = {_KINDS.get(each, "category") for each in ids}
    if ids & _NESTED and not verbatim:
        return _Column("number", "")
    if verbatim or "category" in kinds or (levelled and ids <= _WHOLE):  # through a float, a long id would lose digits
        return _Column("category", "{}::VARCHAR", as_text=True)
    if len(kinds) > 1:
        raise DataError(
            f"Column {name!r} holds {' in one file and '.join(sorted(kinds))} in another. Give it one type."
        )
    number = "{}" if kinds <= {"number", "boolean"} else "epoch({})"
    return _Column(kinds.pop(), f"coalesce({number}::{'FLOAT' if ids == {'float'} else 'DOUBLE'}, 'nan')")


def _spans(groups: list[int], most: int) -> Iterator[tuple[int, int]]:
    """Runs of about `most` rows, which end where row groups do unless one alone is far longer."""
    start = stop = 0
    for rows in groups:
        if stop > start and stop + rows - start > most:
            yield start, stop
            start = stop
        stop += rows
        while stop - start > _WHOLE_GROUP * most:
            yield start, start + _WHOLE_GROUP * most
            start += _WHOLE_GROUP * most
    if stop > start:
        yield start, stop


class _Rows(NamedTuple):
    """Some rows of a file. Each method takes a cursor of its own, and so may run beside the others."""

    path: str
    start: int
    stop: int

    def _select(self, columns: str) -> str:
        return (
            f"SELECT {columns} FROM read_parquet({one_file(self.path)}, file_row_number = true, "
            f"hive_partitioning = false) WHERE file_row_number >= {self.start} AND file_row_number < {self.stop}"
        )

    def numbers(self, connection: Any, columns: list[str]) -> list[NDArray]:
        query = self._select(", ".join(f"{sql} AS c{i}" for i, sql in enumerate(columns)))
        with cursor_of(connection) as cursor:
            return list(cursor.execute(query).fetchnumpy().values())

    def labels(self, connection: Any, column: str) -> Labels:
        """By a join with the distinct texts, which spares a Python string for each cell."""
        cells = self._select(f"{column} AS level, file_row_number - {self.start} AS row")
        with cursor_of(connection) as cursor:
            cursor.execute(
                "CREATE TEMP TABLE levels AS SELECT level, row_number() OVER () - 1 AS code "
                f"FROM (SELECT DISTINCT level FROM ({cells}) WHERE level NOT NULL)"
            )
            levels = cursor.execute("SELECT level FROM levels ORDER BY code").fetchnumpy()["level"].tolist()
            found = cursor.execute(f"SELECT row, code FROM ({cells}) JOIN levels USING (level)").fetchnumpy()
        codes = np.full(self.stop - self.start, -1, np.int32)
        codes[found["row"]] = found["code"]
        return Labels(codes, levels)


class ParquetReader:
    def __init__(self, sources: list[Input], request: Request) -> None:
        folders = folder_columns([source.name for source in sources], request.known_names)
        constants = {name: _constants(values) for name, values in folders.items()}
        with connected(f"Cannot read {sources[0].name}") as connection:
            self._files = [
                _described(connection, source, {name: own[i] for name, own in constants.items()})
                for i, source in enumerate(sources)
            ]
        first, schema, self._n_jobs = self._files[0], request.schema, request.options.n_jobs
        names = respelt(first.names, request.known_names)
        wanted = [i for i in request.wanted(names, first.name) if not names[i].startswith("__index_level_")]
        lined = (lined_up(file.names, first.names, file.name, first.name) for file in self._files)
        self._places = [[places[i] for i in wanted] for places in lined]
        self.names = tuple(names[i] for i in wanted)
        self.sql_types = tuple(str(first.types[i]) for i in wanted)
        levelled = request.named_in("text", names, first.name)
        levelled = {each.name for each in schema.columns if each.kind == "category"} if schema else levelled
        types = [[file.types[i] for i in places] for file, places in zip(self._files, self._places, strict=True)]
        self._columns = [
            _column(name, own, name in levelled, request.verbatim)
            for name, *own in zip(self.names, *types, strict=True)
        ]
        self._files = [file._replace(types=[]) for file in self._files]  # DuckDB's cannot be sent to a worker
        self._recoded = [name in levelled and not schema for name in self.names]
        self.kinds: tuple[Kind, ...] = tuple(
            "category" if recoded else column.kind for recoded, column in zip(self._recoded, self._columns, strict=True)
        )
        options = request.options
        self.habits = Habits(names, blanks=tuple(options.blanks), skip_blank_targets=options.skip_blank_targets)
        self._blanks = set() if request.verbatim else {*options.blanks, *request.habits.blanks}

    def count_rows(self) -> int:
        return sum(sum(file.groups) for file in self._files)

    def pieces(self, start: int) -> Iterator[Piece]:
        most = max(1024, PIECE_CELLS // max(len(self.names), 1))
        for file, places in zip(self._files, self._places, strict=True):
            if start < sum(file.groups):
                with connected(f"Cannot read {file.name}", self._n_jobs) as connection:
                    connection.execute(
                        "SET GLOBAL parquet_metadata_cache = true; SET enable_external_file_cache = false"
                    )
                    for first, stop in _spans(file.groups, most):
                        if stop > start:
                            yield self._piece(connection, file, places, max(first, start), stop)
            start = max(start - sum(file.groups), 0)

    def _piece(self, connection: Any, file: _File, places: list[int], start: int, stop: int) -> Piece:
        """DuckDB gives a row group to one thread, so the columns are shared out among several queries."""
        rows = _Rows(file.path, start, stop)
        sql = [each.sql.format(file.sql(i)) or "0" for each, i in zip(self._columns, places, strict=True)]
        texts = [i for i, column in enumerate(self._columns) if column.as_text]
        numbers = [i for i, column in enumerate(self._columns) if not column.as_text]
        queries = [
            [sql[i] for i in numbers[first:][:_QUERY_COLUMNS]] for first in range(0, len(numbers), _QUERY_COLUMNS)
        ]
        with ThreadPoolExecutor(thread_count(self._n_jobs)) as pool:
            labels = pool.map(lambda i: rows.labels(connection, sql[i]), texts)
            arrays = chain.from_iterable(pool.map(lambda own: rows.numbers(connection, own), queries))
            found: dict[int, Any] = dict(zip(texts + numbers, chain(labels, arrays), strict=True))
        return Piece(stop - start, [self._values(i, found[i]) for i in range(len(sql))])

    def _values(self, i: int, array: NDArray | Labels) -> Values | DataError:
        if isinstance(array, Labels):
            if not self._blanks or self._blanks.isdisjoint(array.levels):
                return array
            kept = [-1 if level in self._blanks else place for place, level in enumerate(array.levels)]
            return Labels(array.spread(kept, -1, np.int32), array.levels)
        if not self._columns[i].sql:
            return CellTypeError(f"Column {self.names[i]!r} holds {self.sql_types[i]} values. Flatten or drop it.")
        if self._blanks and self._columns[i].kind == "number":
            blanks = [found.value for word in self._blanks if (found := words.number(word, "."))]
            array = np.where(np.isin(array, np.array(blanks, array.dtype)), np.nan, array)
        numbers = Numbers(array, self._columns[i].kind)
        return numbers.as_labels() if self._recoded[i] else numbers

    def warnings(self) -> list[str]:
        return []

    def stand_ins(self) -> dict[int, list[str]]:
        return {}

    def description(self) -> list[str]:
        return ["Parquet"]
