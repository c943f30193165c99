"""Names for the columns of an array, made on demand: a sparse matrix may have millions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

WIDE = 10_000  # columns; for fewer, plain tuples serve


@dataclass(frozen=True)
class StandIns(Sequence):
    """`make("x0")`, `make("x1")` and so on. Two compare in constant time."""

    width: int
    make: Callable[[str], Any] = str

    def __len__(self) -> int:
        return self.width

    def __getitem__(self, index: Any) -> Any:
        found = range(self.width)[index]
        return tuple(self[each] for each in found) if isinstance(found, range) else self.make(f"x{found}")
