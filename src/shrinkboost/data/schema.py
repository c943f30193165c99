"""The schema: which columns a model reads, and what each means. Columns match by name, levels by value."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, cast, get_args

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import BLANK, FIRST_LEVEL, UNSEEN, Cells
from shrinkboost.data.hashing import hashed_cells
from shrinkboost.data.levels import Levels
from shrinkboost.data.names import Habits, respelt
from shrinkboost.data.stand_ins import StandIns
from shrinkboost.data.table import Table
from shrinkboost.data.values import Kind, Values, as_numbers, level_name
from shrinkboost.errors import DataError, SettingError, refuse_rows, suggestion, warn

type Key = str | int  # a column's name or position
MAX_LEVELS = 10_000_000


@dataclass(frozen=True)
class Roles:
    """The columns that the user has given a special meaning."""

    exposure: Key | None = None
    offset: Key | None = None
    groups: Key | None = None
    time: Key | None = None
    categorical: Sequence[Key] = ()
    mask_length: int | None = None  # if the categories were given as True or False for each column


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    buckets: int = 0  # if not 0, what is not among the levels is hashed, and the cells are a sparse matrix
    words: bool = False  # whether a hashed value is split into words first

    @classmethod
    def infer(cls, name: str, values: Values, categorical: bool) -> Column:
        if not categorical and values.kind != "category":
            return cls(name, values.kind)
        labels = values.as_labels()
        if len(used := labels.used()) > MAX_LEVELS:
            raise DataError(
                f"Column {name!r} has {len(used):,} levels, and the limit is {MAX_LEVELS:,}. If it is an id, drop it."
            )
        return cls(name, "category", tuple(sorted({level_name(labels.levels[place]) for place in used})))

    @cached_property
    def _cells(self) -> Levels:
        return Levels(self.levels, FIRST_LEVEL)

    def read(self, values: Values, first_row: int = 0) -> NDArray:
        if self.kind != "category":
            return as_numbers(values, self.kind, f"Column {self.name!r}", first_row)
        labels = values.as_labels()
        if self.buckets:
            return hashed_cells(labels, self._cells.by_name, self.buckets, self.words)
        cells = self._cells.find(labels.levels, UNSEEN)
        if "" in labels.levels and "" not in self._cells.by_name:  # then empty text is a blank, as in a file
            cells = [BLANK if level == "" else cell for cell, level in zip(cells, labels.levels, strict=True)]
        return labels.spread(cells, BLANK, np.int32)


@dataclass(frozen=True)
class Schema:
    """`names` lists all of X at the fit, in order; `columns` are those among them that are features."""

    names: tuple[str, ...]
    columns: tuple[Column, ...]
    named: bool = True
    exposure: str | None = None
    offset: str | None = None
    habits: Habits | None = field(default=None, compare=False)  # of the file that the fit read

    @classmethod
    def infer(cls, table: Table, roles: Roles, rows: NDArray | slice = slice(None)) -> Schema:
        """Learn the kinds and levels from the given rows."""
        special = {
            role: table.names[table.position(key, f"named as the {role}")]
            for role, key in (("exposure", roles.exposure), ("offset", roles.offset), ("groups", roles.groups))
            if key is not None
        }
        if len(set(special.values())) < len(special):
            raise SettingError(f"One column cannot serve twice among {special}. Name each role's own column.")
        if roles.mask_length not in (None, len(table.names)):
            raise SettingError(
                f"categorical_features has {roles.mask_length} entries for {len(table.names)} columns, "
                "the target and the weights aside. Give one each, or give names."
            )
        categorical = {table.position(key, "named in categorical_features") for key in roles.categorical}
        if isinstance(table.names, StandIns) and table.matrix is not None and not special and not categorical:
            return WideSchema.of(len(table.names))
        columns = tuple(
            Column(name)
            if table.matrix is not None and i not in categorical
            else Column.infer(name, table.column(i).take(rows), i in categorical)
            for i, name in enumerate(table.names)
            if name not in special.values()
        )
        if not columns:
            raise DataError(f"X has 0 feature(s) (shape=({table.rows}, 0)) while a minimum of 1 is required.")
        return cls(table.names, columns, table.named, special.get("exposure"), special.get("offset"), table.habits)

    def name_of(self, key: Key) -> str:
        """A column's name at the fit, given its position in X or, for a file, any spelling of it."""
        if isinstance(key, int | np.integer) and str(key) not in self.names and 0 <= key < len(self.names):
            return self.names[int(key)]
        return respelt([str(key)], self.names)[0] if self.habits else str(key)

    def held_out_roles(self, groups: Key | None, names: Sequence[str]) -> Roles:
        """For held-out rows with these columns, which need not include the fit's groups."""
        name = None if groups is None else self.name_of(groups)
        return Roles(groups=name if name in names else None)

    def index(self, key: Key, purpose: str) -> int:
        """A feature's place in `columns`, given its name or its position in X."""
        name, features = self.name_of(key), [column.name for column in self.columns]
        if name not in features:
            raise SettingError(f"{purpose} names {key!r}, which is not a feature. {suggestion(key, features)}")
        return features.index(name)

    def by_input_column(self, by_feature: NDArray) -> NDArray:
        """Spread an entry for each feature over all of X's columns, with 0 for the special ones."""
        spread = np.zeros(len(self.names))
        spread[[self._own_positions[column.name] for column in self.columns]] = by_feature
        return spread

    @cached_property
    def _own_positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def categories(self) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.kind == "category"]

    @cached_property
    def plain_shape(self) -> tuple[int] | None:
        """That of a row, if a matrix of floats can be taken as it is: no names, categories or special columns."""
        plain = not (self.named or self._not_plain) and len(self.names) == len(self.columns)
        return (len(self.names),) if plain else None

    def locate(self, table: Table) -> dict[str, int]:
        """The position in `table` of each column, by its name at the fit."""
        if self.named and table.named:
            positions = {name: position for position, name in enumerate(table.names)}
            needed = {self.exposure: "the exposure", self.offset: "the offset"}
            needed = {column.name: "a feature" for column in self.columns} | needed
            for name, role in needed.items():
                if name is not None and name not in positions:
                    spare = set(table.names) - set(self.names) - set(self.habits.names if self.habits else ())
                    hint = suggestion(name, sorted(spare)) if spare else ""
                    raise DataError(f"Column {name!r}, {role} at the fit, is missing. Add it. {hint}".strip())
            return positions
        if len(table.names) != len(self.names):
            raise DataError(
                f"X has {len(table.names)} features, but shrinkboost is expecting {len(self.names)} features as input. "
                "Without names, pass the columns of the fit in the same order."
            )
        if self.named and not all(map(str.isdigit, self.names)):
            warn(f"X has no column names, so its columns are taken to be, in order: {', '.join(self.names)}.")
        return self._own_positions

    def read(self, table: Table, positions: dict[str, int]) -> Cells:
        matrix, wanted = table.matrix, range(len(self.columns))
        whole = matrix is not None and table.names == self.names and len(self.names) == len(self.columns)
        if matrix is not None and not whole:
            matrix = matrix[:, [positions[column.name] for column in self.columns]]
        columns = {
            index: self.columns[index].read(table.column(positions[self.columns[index].name]), table.first_row)
            for index in (wanted if matrix is None else self._not_plain)
        }
        return Cells(table.rows, columns, matrix)

    @cached_property
    def _not_plain(self) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.kind not in ("number", "boolean")]

    def special(
        self, role: str, table: Table, positions: dict[str, int], among: NDArray | bool = True
    ) -> NDArray | None:
        """The exposure or the offset, if the model has one, checked in the rows marked by `among`."""
        if (name := getattr(self, role)) is None:
            return None
        label = f"The {role} column {name!r}"
        values = as_numbers(table.column(positions[name]), "number", label, table.first_row).astype(np.float64)
        remedy = "Correct or remove those rows."
        refuse_rows(~np.isfinite(values) & among, values, f"{label} is blank or infinite", remedy, table.first_row)
        if role == "exposure":
            refuse_rows((values < 0) & among, values, f"{label} is negative", remedy, table.first_row)
        return values

    def describe(self) -> dict[str, Any]:
        columns = tuple({key.name: getattr(column, key.name) for key in fields(column)} for column in self.columns)
        own = {key.name: getattr(self, key.name) for key in fields(self)}  # asdict would copy each level in turn
        return own | {"columns": columns, "habits": self.habits and self.habits.describe()}

    @classmethod
    def restore(cls, described: dict[str, Any]) -> Schema:
        if "width" in described:
            return WideSchema.of(described["width"])
        columns = tuple(Column(**(column | {"levels": tuple(column["levels"])})) for column in described["columns"])
        special, habits = (described["exposure"], described["offset"]), Habits.restore(described.get("habits"))
        schema = cls(tuple(described["names"]), columns, described["named"], *special, habits)
        used = {schema.exposure, schema.offset, *(column.name for column in columns)} - {None}
        if not used <= set(schema.names) or any(column.kind not in get_args(Kind.__value__) for column in columns):
            raise ValueError("its columns do not agree")
        texts = (text for column in columns for text in (column.name, *column.levels))
        if not columns or not all(isinstance(text, str) for text in (*schema.names, *texts)):
            raise ValueError("a name or a level is not text")
        if not all(type(column.buckets) is int and 0 <= column.buckets < 1 << 31 for column in columns):
            raise ValueError("a column's buckets are out of range")
        return schema


class WideSchema(Schema):
    """The schema of a matrix of very many numbers with no special column. Nothing in it is listed."""

    categories = _not_plain = cast(Any, ())

    @classmethod
    def of(cls, width: int) -> WideSchema:
        if type(width) is not int or not 0 < width <= 1 << 31:
            raise DataError(f"A matrix may have from 1 to 2^31 columns, not {width!r}.")
        return cls(cast(Any, StandIns(width)), cast(Any, StandIns(width, Column)), named=False)

    def locate(self, table: Table) -> dict[str, int]:
        return {} if table.names == self.names and table.matrix is not None else super().locate(table)

    def describe(self) -> dict[str, Any]:
        return {"width": len(self.names)}
