"""A batch: rows as the kernels take them. Each weight has a slot, and each row gives some slots a value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.values import level_name
from shrinkboost.losses.target import Target
from shrinkboost.model.container import require

_ABSENT = np.empty(0)


@dataclass(frozen=True)
class Batch:
    """`dense` holds the first slots, or has no columns. Row i's other entries are `starts[i]:starts[i + 1]`.

    `values` has the type of `dense`. A classifier's `y` are places in `classes`, those known when the rows came.
    """

    dense: NDArray
    starts: NDArray[np.int64]
    slots: NDArray[np.int32]
    values: NDArray
    target: Target
    classes: NDArray | None = None
    exposure: NDArray | None = None  # only for the evidence on held-out rows: the target's weight includes it

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def entries(self) -> slice:
        return slice(int(self.starts[0]), int(self.starts[-1]))

    @property
    def bytes(self) -> int:
        return self.dense.nbytes + 24 * len(self) + (4 + self.values.itemsize) * int(self.starts[-1] - self.starts[0])

    def part(self, first: int, last: int) -> Batch:
        """A run of rows, with no copy."""
        if first == 0 and last >= len(self):
            return self
        rows, starts = slice(first, last), self.starts[first : last + 1]
        exposure = None if self.exposure is None else self.exposure[rows]
        return Batch(self.dense[rows], starts, self.slots, self.values, self.target.take(rows), self.classes, exposure)

    def take(self, rows: NDArray) -> Batch:
        firsts, starts = self.starts[rows], np.zeros(len(rows) + 1, np.int64)
        lengths = self.starts[rows + 1] - firsts
        np.cumsum(lengths, out=starts[1:])
        places = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
        parts = self.slots.take(places), self.values.take(places), self.target.take(rows)
        exposure = None if self.exposure is None else self.exposure[rows]
        return Batch(self.dense.take(rows, axis=0), starts, *parts, self.classes, exposure)

    def with_y(self, y: NDArray) -> Batch:
        target = Target(y, self.target.weight, self.target.offset)
        return Batch(self.dense, self.starts, self.slots, self.values, target, self.classes, self.exposure)

    def relabelled(self, classes: NDArray | None) -> Batch:
        """The same rows, once more classes are known."""
        if classes is None or self.classes is None or len(classes) == len(self.classes):
            return self
        y = class_places(self.classes, classes).astype(np.float64)[self.target.y.astype(np.intp)]
        return replace(self.with_y(y), classes=classes)

    def arrays(self) -> dict[str, NDArray]:
        """What `from_arrays` needs, with no entry of any other row."""
        target, own = self.target, self.entries
        parts = {"dense": self.dense, "starts": self.starts - own.start, "slots": self.slots[own]}
        parts |= {"values": self.values[own], "y": target.y}
        optional = {"weight": target.weight, "offset": target.offset, "exposure": self.exposure}
        return parts | {name: array for name, array in optional.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray], classes: NDArray | None) -> Batch:
        target = Target(arrays["y"], arrays.get("weight"), arrays.get("offset"))
        return cls(
            arrays["dense"],
            arrays["starts"],
            arrays["slots"],
            arrays["values"],
            target,
            classes,
            arrays.get("exposure"),
        )

    def check(self, numbers: int, slots: int) -> None:
        """For rows from a file."""
        target, rows, count = self.target, len(self), len(self.slots)
        by_row = [part for part in (target.y, target.weight, target.offset) if part is not None]
        require(all(part.shape == (rows,) and part.dtype == np.float64 for part in by_row), "bad waiting targets")
        require(self.dense.shape in ((rows, 0), (rows, numbers)) and self.values.shape == (count,), "bad waiting rows")
        whole = (self.starts.dtype, self.slots.dtype) == (np.int64, np.int32)
        require(whole and {self.dense.dtype.char, self.values.dtype.char} <= set("fd"), "bad waiting types")
        require(all(np.isfinite(part).all() for part in by_row), "bad waiting targets")
        require(self.classes is None or np.isin(target.y, range(len(self.classes))).all(), "bad waiting classes")
        require(self.starts.shape == (rows + 1,) and self.starts[0] == 0 and self.starts[-1] == count, "bad row starts")
        require((self.starts[1:] >= self.starts[:-1]).all(), "bad row starts")
        require(self.slots.ndim == 1 and ((self.slots >= 0) & (self.slots < slots)).all(), "bad waiting slots")

    def for_kernel(self) -> tuple[NDArray, ...]:
        """All read-only and contiguous, so that a kernel compiles once for each float type."""
        target = self.target
        weight, offset = (_ABSENT if part is None else part for part in (target.weight, target.offset))
        return tuple(map(frozen, (self.dense, self.starts, self.slots, self.values, target.y, weight, offset)))


def frozen(array: NDArray) -> NDArray:
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def class_places(some: Sequence[Any] | NDArray, classes: NDArray) -> NDArray[np.intp]:
    places = {level_name(label): place for place, label in enumerate(classes)}
    return np.array([places[level_name(label)] for label in some], np.intp)


def join(batches: Sequence[Batch]) -> Batch:
    """A copy of the rows, in order. The last batch must know the most classes."""
    classes = batches[-1].classes
    parts = [batch.relabelled(classes).arrays() for batch in batches]
    if any("weight" in part for part in parts):
        parts = [{"weight": np.ones(len(part["y"]))} | part for part in parts]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name != "starts"}
    arrays["starts"] = np.concatenate([[0], *(np.diff(part["starts"]) for part in parts)]).cumsum()
    return Batch.from_arrays(arrays, classes)
