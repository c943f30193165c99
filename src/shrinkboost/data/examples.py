"""Examples: rows to learn from or to score, checked, with rows of no weight left out."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import Cells
from shrinkboost.data.frames import as_vector, from_column
from shrinkboost.data.levels import Levels
from shrinkboost.data.schema import Key, Roles, Schema
from shrinkboost.data.suspicions import FEW_ROWS, warn_of_extreme_weight, warn_of_ids, warn_of_order
from shrinkboost.data.table import Table, as_table
from shrinkboost.data.values import Values, as_numbers, level_name
from shrinkboost.errors import DataError, SettingError, refuse_rows, suggestion
from shrinkboost.losses.loss import Loss
from shrinkboost.losses.target import Target

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Given:
    """X, y and the weights as the user gave them, lined up row by row."""

    table: Table
    y: Values
    y_name: str
    weight: NDArray | None

    @classmethod
    def gather(cls, X: Any, y: Any, sample_weight: Any = None, schema: Schema | None = None) -> Given:
        """`y` and `sample_weight` are values, or names of columns of X. A fit's `schema` says how to read a file."""
        if y is None:
            raise DataError("This requires y to be passed, but the target y is None. Give values or a column's name.")
        warn_of_order(X, y, sample_weight)
        table, values = _pick(as_table(X, schema), y, "y")
        weight = None
        if sample_weight is not None:
            if isinstance(sample_weight, int | float | np.number):
                sample_weight = np.full(table.rows, sample_weight)
            table, weights = _pick(table, sample_weight, "sample_weight")
            weight = as_numbers(weights, "number", "sample_weight", table.first_row).astype(np.float64)
            bad, remedy = ~(np.isfinite(weight) & (weight >= 0)), "Use a weight of 0 to leave a row out."
            refuse_rows(bad, weight, "sample_weight is negative, blank or infinite", remedy, table.first_row)
        if table.habits and table.habits.skip_blank_targets and (blanks := values.blanks()).any():
            weight = np.where(blanks, 0.0, 1.0 if weight is None else weight)
        return cls(table, values, f"The target {y!r}" if isinstance(y, str) else "The target y", weight)

    @property
    def rows(self) -> int:
        return self.table.rows

    @property
    def names(self) -> tuple[str, ...]:
        return self.table.names

    @property
    def counted(self) -> NDArray[np.bool_]:
        return np.ones(self.table.rows, bool) if self.weight is None else self.weight > 0

    def learnable(self, exposure: Key | None) -> NDArray[np.bool_]:
        """The rows that have weight and exposure, and those without exposure that `Task.examples` must refuse."""
        if exposure is None:
            return self.counted
        return self.counted & ((_exposure(self.table, exposure) != 0) | (self.numbers(None) != 0))

    def task(self, roles: Roles, loss: Loss | Callable[[int], Loss]) -> Task:
        return Task.infer(self, roles, loss)

    def require_rows(self, purpose: str) -> None:
        if not self.counted.any():
            cause = "Every sample_weight is zero" if self.table.rows else "X has 0 rows"
            raise DataError(f"{cause}, so there is nothing to {purpose}.")

    def classes(self) -> NDArray:
        """The sorted labels of the rows that count: numbers, booleans or else text."""
        labels = (self.y if self.weight is None else self.y.take(self.counted)).as_labels()
        found = [labels.levels[place] for place in labels.used()]
        if any(isinstance(label, float) and np.isinf(label) for label in found):
            self.numbers(None)  # which refuses those rows
        if len(found) > 2 and any(isinstance(label, float) and not label.is_integer() for label in found):
            raise DataError(f"Unknown label type: continuous. {self.y_name} holds fractions, so use a regressor.")
        if len(found) > MAX_CLASSES:
            raise DataError(
                f"{self.y_name} has {len(found):,} classes, and the limit is {MAX_CLASSES:,}. Is it an id, or a number?"
            )
        if not all(isinstance(label, int | float | np.number | np.bool_) for label in found):
            return np.array(sorted({level_name(label) for label in found}), object)
        in_file = self.table.habits is not None  # whose reader gives every number as a float
        if in_file and all(isinstance(label, float) and label % 1 == 0 and abs(label) < 1e18 for label in found):
            return np.array(sorted(found), np.int64)
        return np.array(sorted(found))

    def numbers(self, classes: NDArray | None, allow_new: bool = False) -> NDArray:
        """The target, or each label's place among the classes and -1 for a new one; NaN in rows that do not count."""
        first_row, counted = self.table.first_row, self.counted
        if classes is None:
            y = np.asarray(as_numbers(self.y, "number", self.y_name, first_row), np.float64)
        else:
            labels, known = self.y.as_labels(), Levels(classes)
            y = labels.spread(known.find(labels.levels, -1), np.nan, np.float64)
            if not allow_new and (unknown := (y == -1) & counted).any():
                shown, remedy = labels.spread(labels.levels, None, object), suggestion("", known.by_name)
                refuse_rows(unknown, shown, f"{self.y_name} is not a class of the fit", remedy, first_row)
        by_flag = "pass --skip-blank-targets to leave out the blank ones"
        remedy = (
            f"Correct those rows, or {by_flag}." if self.table.habits else "Remove those rows, or give them weight 0."
        )
        refuse_rows(~np.isfinite(y) & counted, y, f"{self.y_name} is missing (NaN) or infinite", remedy, first_row)
        return y if self.weight is None else np.where(counted, y, np.nan)


def _pick(table: Table, source: Any, purpose: str) -> tuple[Table, Values]:
    if isinstance(source, str):
        position = table.position(source, f"named as {'the target' if purpose == 'y' else purpose}")
        return table.without(position), table.column(position)
    if len(getattr(source, "shape", ())) != 1 and not hasattr(source, "chunks"):  # an Arrow column has no shape
        source = as_vector(source, purpose)
    if len(source) != table.rows:
        raise DataError(f"X has {table.rows:,} rows but {purpose} has {len(source):,}. Give a value for each row.")
    return table, from_column(source, purpose)


def _exposure(table: Table, key: Key) -> NDArray:
    column = table.column(table.position(key, "named as the exposure"))
    return as_numbers(column, "number", f"The exposure column {key!r}", table.first_row)


@dataclass(frozen=True)
class Task:
    """What is learnt from what: all that a model needs in order to read rows. `classes` is None for a regressor."""

    schema: Schema
    loss: Loss
    classes: NDArray | None = None

    @classmethod
    def infer(cls, given: Given, roles: Roles, loss: Loss | Callable[[int], Loss]) -> Task:
        """`loss` is a regression loss, or a function from the count of classes to a classification loss."""
        counted, table = given.counted, given.table
        given.require_rows("learn from")
        weight = given.weight
        if roles.exposure is not None:
            exposure = _exposure(table, roles.exposure)
            counted &= exposure != 0
            weight = exposure if weight is None else np.where(counted, exposure, 0) * weight
        if weight is not None and counted.sum() >= FEW_ROWS:
            warn_of_extreme_weight(weight, table.first_row)
        schema = Schema.infer(table, roles, slice(None) if counted.all() else counted)
        if table.named and table.rows >= FEW_ROWS:
            warn_of_ids(table, schema, roles)
        return cls(schema, loss) if isinstance(loss, Loss) else cls.of_classes(schema, loss, given.classes())

    @classmethod
    def of_classes(cls, schema: Schema, loss: Callable[[int], Loss], classes: NDArray) -> Task:
        if len(classes) > 2 and schema.offset:
            raise SettingError(f"An offset serves two classes, and the target has {len(classes)}. Leave it out.")
        return cls(schema, loss(len(classes)), classes)

    def examples(self, given: Given, roles: Roles | None = None) -> Examples:
        """`roles` says which columns, if any, hold the groups and the time."""
        table, schema, weight, counted = given.table, self.schema, given.weight, given.counted
        positions = schema.locate(table)
        y = given.numbers(self.classes)
        self.loss.check_target(y, given.y_name, table.first_row)
        exposure, offset = (schema.special(role, table, positions, counted) for role in ("exposure", "offset"))
        if exposure is not None:
            problem = f"The exposure column {schema.exposure!r} is 0 though the target is not"
            remedy = "Give those rows their true exposure, or remove them."
            refuse_rows((exposure == 0) & (y != 0) & counted, y, problem, remedy, table.first_row)
            counted &= exposure > 0
            y, weight = y / np.where(counted, exposure, 1), exposure if weight is None else exposure * weight
        examples = Examples(
            schema.read(table, positions), Target(y, weight, offset), range(table.rows), exposure=exposure
        )
        if roles is not None:
            groups, time = (_keys(table, roles, role, counted) for role in ("groups", "time"))
            examples = replace(examples, groups=groups, time=time)
        if table.rows and not counted.any():
            raise DataError("Every row has zero weight or zero exposure, so there is nothing to learn from.")
        return examples if counted.all() else examples.take(np.flatnonzero(counted))

    def class_weights(self, class_weight: Any, target: Target) -> NDArray:
        """A factor for each class, from "balanced" or a mapping of labels."""
        assert self.classes is not None
        if isinstance(class_weight, Mapping):
            known = Levels(self.classes)
            places = known.find(class_weight, -1)
            if -1 in places and len(set(places)) <= len(self.classes):  # with all classes named, a spare is no typo
                unknown, hint = list(class_weight)[places.index(-1)], suggestion("", known.by_name)
                raise SettingError(f"class_weight names {unknown!r}, which is no class. {hint}")
            factors = dict(zip(places, class_weight.values(), strict=True))
            return np.array([factors.get(place, 1.0) for place in range(len(self.classes))], np.float64)
        totals = np.bincount(target.y.astype(np.intp), target.weight, len(self.classes))
        return totals.mean() / np.where(totals > 0, totals, np.inf)


def _keys(table: Table, roles: Roles, role: str, counted: NDArray) -> NDArray | None:
    """Numbers that are equal, and for a time also ordered, as the column's values are."""
    if (key := getattr(roles, role)) is None:
        return None
    values = table.column(table.position(key, f"named as the {role}"))
    blanks = values.blanks() & counted
    problem, remedy = f"The {role} column {key!r} is blank", "Fill or remove those rows."
    refuse_rows(blanks, np.where(blanks, np.nan, 0), problem, remedy, table.first_row)
    if role == "time":
        return as_numbers(values, "date" if values.kind == "category" else values.kind, f"The time column {key!r}")
    labels = values.as_labels()
    # A key must not depend on the table's other groups. Two that collide only share a fold.
    return labels.spread(
        [zlib.crc32(level_name(each).encode(errors="replace")) for each in labels.levels], -1, np.int64
    )


@dataclass(frozen=True)
class Examples:
    cells: Cells
    target: Target
    row_numbers: NDArray | range  # in the user's table
    groups: NDArray | None = None
    time: NDArray | None = None
    exposure: NDArray | None = None  # on its own; the target's weight includes it

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: NDArray) -> Examples:
        keys = (None if part is None else part[rows] for part in (self.groups, self.time, self.exposure))
        numbers = rows if isinstance(self.row_numbers, range) else self.row_numbers[rows]
        return Examples(self.cells.take(rows), self.target.take(rows), numbers, *keys)

    def reweighted(self, class_weights: NDArray) -> Examples:
        weight = self.target.weighted(class_weights[self.target.y.astype(np.intp)])
        examples = replace(self, target=replace(self.target, weight=weight))
        return examples if weight.all() else examples.take(np.flatnonzero(weight))
