"""One column's values, in either of two plain forms, whatever library they came from."""

import datetime
import decimal
import numbers
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from shrinkboost.errors import CellTypeError, DataError

type Kind = Literal["number", "boolean", "date", "duration", "category"]
TRUTHS = {"true": 1, "false": 0}
EXACT_INTEGERS = 1 << 53  # floats tell whole numbers apart up to here
FLOATS = np.dtype(np.float64), np.dtype(np.float32)


@dataclass(frozen=True)
class Numbers:
    """Ordered values, NaN for a blank. Dates are seconds since 1970 in UTC, and durations are seconds."""

    values: NDArray
    kind: Kind = "number"

    def take(self, rows: NDArray | slice) -> Numbers:
        return Numbers(self.values[rows], self.kind)

    def blanks(self) -> NDArray[np.bool_]:
        return np.isnan(self.values)

    def as_labels(self) -> Labels:
        if self.kind == "number" and self.values.dtype.kind == "i" and len(self.values):
            least, most = int(self.values.min()), int(self.values.max())
            if most - least < min(len(self.values), 1000):  # spares a sort
                return Labels(self.values.astype(np.intp) - least, list(range(least, most + 1)))
        present = ~self.blanks()
        levels, found = np.unique(self.values[present], return_inverse=True)
        codes = np.full(len(present), -1)
        codes[present] = found
        if self.kind == "date":
            levels = np.datetime_as_string((levels * 1e6).round().astype("datetime64[us]"), "auto")
        return Labels(codes, (levels.astype(bool) if self.kind == "boolean" else levels).tolist())


@dataclass(frozen=True)
class Labels:
    """Unordered values: each row's place in `levels`, or -1 for a blank. Some levels may be unused.

    Whole numbers that have blanks and are too large for a float also take this form, with the kind "number".
    """

    codes: NDArray[np.integer]
    levels: list[Any]
    kind: Kind = "category"

    def take(self, rows: NDArray | slice) -> Labels:
        return Labels(self.codes[rows], self.levels, self.kind)

    def blanks(self) -> NDArray[np.bool_]:
        return self.codes < 0

    def as_labels(self) -> Labels:
        return self

    def used(self) -> NDArray[np.intp]:
        """The places of the levels that occur."""
        occurs = np.zeros(len(self.levels) + 1, bool)
        occurs[self.codes.astype(np.intp, copy=False)] = True
        return np.flatnonzero(occurs[:-1])

    def spread(self, by_level: Any, blank: Any, dtype: Any) -> NDArray:
        """Each row's entry in a list that has one for each level."""
        return np.array([*by_level, blank], dtype).take(self.codes)


type Values = Numbers | Labels


def level_name(level: Any) -> str:
    """The text by which a level is matched, so that 7, 7.0 and "7" are one level."""
    if isinstance(level, str):
        return level
    if isinstance(level, bool | np.bool_):
        return str(level).lower()
    if isinstance(level, float | np.floating) and float(level).is_integer():
        return str(int(level))
    return level.decode(errors="replace") if isinstance(level, bytes) else str(level)


def number_objects(cells: list[Any]) -> Labels:
    """Each distinct object is a level, in order of first appearance. Blanks are still among them."""
    places: dict[Any, int] = {}
    return Labels(np.array([places.setdefault(cell, len(places)) for cell in cells], np.intp), list(places))


def from_array(array: NDArray, name: str) -> Values:
    """The values of a one-dimensional array."""
    match array.dtype.kind:
        case "f" | "i" | "u":
            return Numbers(array)
        case "b":
            return Numbers(array, "boolean")
        case "M":
            return Numbers((array - np.datetime64(0, "s")) / np.timedelta64(1, "s"), "date")
        case "m":
            in_months = np.datetime_data(array.dtype)[0] in ("Y", "M")
            return Numbers((array.astype("m8[s]") if in_months else array) / np.timedelta64(1, "s"), "duration")
        case "c":
            raise DataError(f"Complex data not supported: split column {name!r} into its real and imaginary parts.")
    try:
        labels = number_objects(array.tolist())
    except TypeError as error:
        row = next(row for row, cell in enumerate(array) if cell.__hash__ is None or isinstance(cell, tuple))
        raise CellTypeError(
            f"Column {name!r} holds a {type(array[row]).__name__} in row {row}, "
            "but each argument must be a string, a date or a number. Flatten or drop the column."
        ) from error
    return from_objects(labels)


def _is_blank(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def seconds(moment: datetime.date) -> float:
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()


def _time_of_day(time: datetime.time) -> float:
    return seconds(datetime.datetime.combine(datetime.date(1970, 1, 1), time))


_OBJECT_KINDS: list[tuple[Any, Kind, Any]] = [
    (bool | np.bool_, "boolean", float),
    (numbers.Real | decimal.Decimal, "number", float),
    (datetime.date, "date", seconds),
    (datetime.timedelta, "duration", datetime.timedelta.total_seconds),
    (datetime.time, "duration", _time_of_day),
]


def without_blank_levels(labels: Labels) -> Labels:
    if set(map(type, labels.levels)) <= {str}:
        return labels
    kept = [place for place, level in enumerate(labels.levels) if not _is_blank(level)]
    if len(kept) == len(labels.levels):
        return labels
    places = np.full(len(labels.levels), -1)
    places[kept] = range(len(kept))
    return Labels(labels.spread(places, -1, np.intp), [labels.levels[place] for place in kept])


def from_objects(labels: Labels) -> Values:
    """Python objects are numbers or dates if all of them are, and levels otherwise."""
    labels = without_blank_levels(labels)
    if labels.levels and isinstance(labels.levels[0], str):
        return labels
    if all(isinstance(level, int | np.integer) and not isinstance(level, bool) for level in labels.levels):
        if any(abs(int(level)) > EXACT_INTEGERS for level in labels.levels):
            return Labels(labels.codes, labels.levels, "number")
        has_blanks = labels.blanks().any()
        return Numbers(labels.spread(labels.levels, *((np.nan, np.float64) if has_blanks else (0, np.int64))))
    for classes, kind, convert in _OBJECT_KINDS:
        if all(isinstance(level, classes) for level in labels.levels):
            return Numbers(labels.spread(map(convert, labels.levels), np.nan, np.float64), kind)
    return labels


def _parse(level: Any, kind: Kind) -> float:
    if kind == "date":
        return seconds(level if isinstance(level, datetime.date) else datetime.datetime.fromisoformat(level))
    if kind == "duration" and ":" in level_name(level):
        return _time_of_day(datetime.time.fromisoformat(level_name(level)))
    return float(TRUTHS.get(level_name(level).lower(), level))


def as_floats(array: Any) -> Any:
    """As float32 or float64, with no copy if it is one of them already. Small integers fit the first exactly."""
    if array.dtype in FLOATS:
        return array
    return array.astype(np.float32 if array.dtype.itemsize <= 2 else np.float64)


def as_numbers(values: Values, kind: Kind, name: str, first_row: int = 0) -> NDArray:
    """Values that are expected to be of an ordered kind, as float32 or float64."""
    suits = values.kind in (kind, "category") or {kind, values.kind} == {"number", "boolean"}
    if not suits and not values.blanks().all():
        raise DataError(f"{name} holds {values.kind}s where {kind}s are expected. Convert the column.")
    if isinstance(values, Numbers):
        return as_floats(values.values)
    parsed = np.full(len(values.levels), np.nan)
    for place in values.used():
        try:
            parsed[place] = _parse(values.levels[place], kind)
        except (TypeError, ValueError, OverflowError) as error:
            row = first_row + int(np.argmax(values.codes == place))
            remedy = (
                "Convert the column to dates, or write them as 2024-01-31."
                if kind == "date"
                else "Correct or blank it."
            )
            raise DataError(
                f"{name} holds {values.levels[place]!r} in row {row}, where a {kind} is expected. {remedy}"
            ) from error
    return values.spread(parsed, np.nan, np.float64)
