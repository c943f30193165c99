"""The reading of Parquet files, whose columns come with their types."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shrinkboost.data.files import words
from shrinkboost.data.files.engine import connected, identifier, one_file
from shrinkboost.data.files.inputs import Input
from shrinkboost.data.files.options import check_width
from shrinkboost.data.files.pieces import Piece
from shrinkboost.data.files.request import Request, lined_up
from shrinkboost.data.names import Habits, respelt
from shrinkboost.data.values import Kind, Labels, Numbers, Values, level_name
from shrinkboost.errors import CellTypeError, DataError

PIECE_CELLS = 1 << 22
_NESTED = ("list", "struct", "map", "array", "union", "variant")
_KINDS: dict[str, Kind] = {"boolean": "boolean", "interval": "duration", "time": "duration", "date": "date"}
_NUMBERS = ("tinyint", "smallint", "integer", "bigint", "hugeint", "float", "double", "decimal", "null")


class _File(NamedTuple):
    name: str
    path: str
    names: list[str]
    types: list[Any]
    groups: list[int]  # rows in each row group


def _kind(sql_type: Any) -> Kind:
    if sql_type.id.strip('u"').lower() in _NUMBERS:
        return "number"
    return "date" if sql_type.id.startswith("timestamp") else _KINDS.get(sql_type.id.split("_")[0], "category")


def _described(connection: Any, source: Input) -> _File:
    relation = connection.sql(f"FROM read_parquet({one_file(source.path)}, hive_partitioning = false)")
    check_width(len(relation.columns), source.name)
    groups = connection.sql(
        f"SELECT row_group_num_rows FROM parquet_metadata({one_file(source.path)}) "
        "WHERE column_id = 0 ORDER BY row_group_id"
    )
    return _File(source.name, source.path, relation.columns, relation.types, [rows for (rows,) in groups.fetchall()])


def _spans(groups: list[int], most: int) -> Iterator[tuple[int, int]]:
    """Runs of at most `most` rows, which end where row groups do unless one alone is longer."""
    start = stop = 0
    for rows in groups:
        if stop > start and stop + rows - start > most:
            yield start, stop
            start = stop
        stop += rows
        while stop - start > most:
            yield start, start + most
            start += most
    if stop > start:
        yield start, stop


class ParquetReader:
    def __init__(self, sources: list[Input], request: Request) -> None:
        self._request = request
        with connected(f"Cannot read {sources[0].name}") as connection:
            self._files = [_described(connection, source) for source in sources]
        first = self._files[0]
        names = respelt(first.names, request.known_names)
        wanted = [i for i in request.wanted(names, first.name) if not names[i].startswith("__index_level_")]
        text = request.named_in("text", names, first.name)
        lined = (lined_up(file.names, first.names, file.name, first.name) for file in self._files)
        self._places = [[places[i] for i in wanted] for places in lined]
        self.names = tuple(names[i] for i in wanted)
        self.sql_types = tuple(str(first.types[i]) for i in wanted)
        self._own_kinds = [self._common_kind(column) for column in range(len(wanted))]
        self.kinds: tuple[Kind, ...] = tuple(
            "category" if request.verbatim or (name in text and not request.schema) else kind
            for name, kind in zip(self.names, self._own_kinds, strict=True)
        )
        self._floats = [self._types(column) == {"float"} for column in range(len(wanted))]
        self.habits = Habits(names, blanks=tuple(request.options.blanks))
        self._blanks = {*request.options.blanks, *request.habits.blanks} if not request.verbatim else set()
        self._blank_numbers = [found.value for word in self._blanks if (found := words.number(word, "."))]
        levelled = {each.name for each in request.schema.columns if each.kind == "category"} if request.schema else text
        self._as_text = [  # through a float, a long id would lose digits
            request.verbatim
            or kind == "category"
            or (name in levelled and self._types(column) <= {"bigint", "ubigint"})
            for column, (name, kind) in enumerate(zip(self.names, self._own_kinds, strict=True))
        ]
        self.kinds = tuple("category" if text else kind for text, kind in zip(self._as_text, self.kinds, strict=True))

    def _types(self, column: int) -> set[str]:
        return {file.types[places[column]].id for file, places in zip(self._files, self._places, strict=True)}

    def _common_kind(self, column: int) -> Kind:
        kinds = {_kind(file.types[places[column]]) for file, places in zip(self._files, self._places, strict=True)}
        if len(kinds) > 1 and "category" not in kinds:
            raise DataError(
                f"Column {self.names[column]!r} holds {' in one file and '.join(sorted(kinds))} in another. "
                "Write it with one type, or drop it."
            )
        return kinds.pop() if len(kinds) == 1 else "category"

    def pieces(self, start: int) -> Iterator[Piece]:
        most = max(1024, PIECE_CELLS // max(len(self.names), 1))
        for file, places in zip(self._files, self._places, strict=True):
            if start < sum(file.groups):
                with connected(f"Cannot read {file.name}", self._request.options.n_jobs) as connection:
                    connection.execute("SET parquet_metadata_cache = true; SET enable_external_file_cache = false")
                    for first, stop in _spans(file.groups, most):
                        if stop > start:
                            yield self._piece(connection, file, places, max(first, start), stop)
            start = max(start - sum(file.groups), 0)

    def _piece(self, connection: Any, file: _File, places: list[int], start: int, stop: int) -> Piece:
        rows = (
            f"FROM read_parquet({one_file(file.path)}, file_row_number = true, hive_partitioning = false) "
            f"WHERE file_row_number >= {start} AND file_row_number < {stop}"
        )
        selected, levels = [], {}
        for column, place in enumerate(places):
            name = identifier(file.names[place])
            if file.types[place].id in _NESTED and not self._request.verbatim:
                selected.append("0")
            elif self._as_text[column]:
                connection.execute(
                    f"CREATE OR REPLACE TYPE levels{column} AS ENUM "
                    f"(SELECT DISTINCT {name}::VARCHAR {rows} AND {name} IS NOT NULL)"
                )
                levels[column] = connection.sql(f"SELECT enum_range(NULL::levels{column})").fetchall()[0][0]
                selected.append(f"coalesce(enum_code({name}::VARCHAR::levels{column})::INTEGER, -1)")
            else:
                number = name if self._own_kinds[column] in ("number", "boolean") else f"epoch({name})"
                selected.append(f"coalesce({number}::{'FLOAT' if self._floats[column] else 'DOUBLE'}, 'nan')")
        query = ", ".join(f"{each} AS c{column}" for column, each in enumerate(selected))
        arrays = list(connection.sql(f"SELECT {query} {rows}").fetchnumpy().values()) if selected else []
        return Piece(stop - start, [self._values(i, array, levels.get(i)) for i, array in enumerate(arrays)])

    def _values(self, column: int, array: np.ndarray, levels: list[str] | None) -> Values | DataError:
        if levels is not None:
            labels = Labels(array, levels)
            if self._blanks.isdisjoint(levels):
                return labels
            kept = [-1 if level in self._blanks else place for place, level in enumerate(levels)]
            return Labels(labels.spread(kept, -1, np.int32), levels)
        if array.dtype.kind != "f":
            return CellTypeError(f"Column {self.names[column]!r} holds {self.sql_types[column]}. Flatten or drop it.")
        if self._blank_numbers and self._own_kinds[column] == "number":
            array = np.where(np.isin(array, self._blank_numbers), np.nan, array)
        numbers = Numbers(array, self._own_kinds[column])
        if self.kinds[column] != "category":
            return numbers
        labels = numbers.as_labels()
        return Labels(labels.codes, list(map(level_name, labels.levels)))

    def warnings(self) -> list[str]:
        return []

    def description(self) -> list[str]:
        return ["Parquet"]
