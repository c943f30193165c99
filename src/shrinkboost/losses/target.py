"""What a loss compares scores with, and statistics of it that merge across shards by addition."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.exact import exact_sum

_CHUNK = 1 << 16  # rows at a time, so that temporary arrays stay in cache


@dataclass(frozen=True)
class Target:
    """Rows of positive weight. `y` is a rate under an exposure, and a class's number for a classifier."""

    y: NDArray[np.float64]
    weight: NDArray[np.float64] | None = None
    offset: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: NDArray | slice) -> Target:
        return Target(self.y[rows], *(None if part is None else part[rows] for part in (self.weight, self.offset)))

    def weighted(self, values: NDArray) -> NDArray:
        return values if self.weight is None else values * self.weight

    def scores(self, constant: NDArray | float) -> NDArray:
        """The scores, (outputs, rows), of a constant model."""
        return np.reshape(constant, (-1, 1)) + (np.zeros(len(self)) if self.offset is None else self.offset)

    @property
    def residual(self) -> NDArray:
        return self.y if self.offset is None else self.y - self.offset

    def chunks(self) -> Iterator[Target]:
        return (self.take(slice(start, start + _CHUNK)) for start in range(0, len(self), _CHUNK))

    def add_up(self, function: Callable[[Target], Any]) -> Any:
        """The sum of `function` over chunks of the rows. Its results must add without rounding."""
        return sum(map(function, self.chunks()))


type RowValues = Callable[[Target], NDArray]


@dataclass(frozen=True)
class Statistics:
    """Weighted statistics of all training rows, wherever they are. `add_up` works as `Target.add_up` does."""

    add_up: Callable[[Callable[[Target], Any]], Any]

    @cached_property
    def rows(self) -> int:
        return int(self.add_up(len))

    @cached_property
    def total_weight(self) -> Fraction:
        return Fraction(self.add_up(lambda part: len(part) if part.weight is None else exact_sum(part.weight)))

    @property
    def mean_weight(self) -> float:
        return float(self.total_weight / self.rows)

    def means(self, values: RowValues) -> NDArray:
        """The mean of each line of `values`, (lines, rows)."""
        totals = self.add_up(lambda part: np.array([exact_sum(line) for line in part.weighted(values(part))]))
        return (totals / self.total_weight).astype(np.float64)

    def mean(self, values: RowValues) -> float:
        return float(self.means(lambda part: values(part).reshape(1, -1))[0])

    def histogram(self, bins: RowValues, size: int) -> NDArray[np.int64]:
        """The weight in each bin, in units that make the whole about 2^50."""
        unit = 2.0 ** np.floor(50 - np.log2(self.rows)) / self.mean_weight

        def count(part: Target) -> NDArray:
            return np.bincount(bins(part), np.ceil(part.weighted(np.full(len(part), unit))), size).astype(np.int64)

        return np.asarray(self.add_up(count))

    def quantile(self, values: RowValues, share: float) -> float:
        """A minimiser of the pinball loss; the middle one, where they form a range."""
        lowest, tied = self._select(values, share, "left")
        return lowest / 2 + self._select(values, share, "right")[0] / 2 if tied else lowest

    def _select(self, values: RowValues, share: float, side: Any) -> tuple[float, bool]:
        """Find the value's bits a byte at a time, in an encoding whose order is that of the numbers."""
        found, wanted, sign = 0, None, 1 << 63
        for shift in range(56, -1, -8):

            def next_byte(part: Target, found: int = found, shift: int = shift) -> NDArray:
                bits = np.asarray(values(part), np.float64).view(np.int64)
                leading = (bits ^ ((bits >> 63) | -sign)).view(np.uint64) >> np.uint64(shift)
                return np.minimum(leading - np.uint64(found << 8), 256).view(np.int64)

            below = np.r_[0, self.histogram(next_byte, 257)[:256].cumsum()]
            wanted = min(max(round(share * int(below[-1])), 1), int(below[-1]) - 1) if wanted is None else wanted
            byte = int(np.searchsorted(below[1:], wanted, side))
            found, tied, wanted = found << 8 | byte, wanted == below[byte + 1], wanted - int(below[byte])
        return float(np.uint64(found ^ (sign if found & sign else 2 * sign - 1)).view(np.float64)), bool(tied)
