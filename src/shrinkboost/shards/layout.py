"""How a histogram is laid out.

An entry is one int64: a sum of rounded gradients in its high half, and of curvatures in its low half.
Features sit in tiles of 16, one to a lane, and a tile holds bin after bin. So a tile fits the fastest
cache while rows are added to it, and the search for a split takes 16 features at a time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkboost.machine.pointers import aligned
from shrinkboost.machine.team import ALONE, Crew

_WORK_TO_SHARE = 90_000
TILE = 16
TWO_TILES = 2 * TILE
WHOLE_TILE = 256 * TILE  # entries, at most
SUM_BITS = 30  # the sizes of all rows' gradients, and their curvatures, are scaled to add up to 2^30


class Layout(NamedTuple):
    features: NDArray[np.int64]  # the feature in each lane, those of like size together
    starts: NDArray[np.int64]  # where each tile begins, then the histogram's size

    @classmethod
    def of(cls, bins: Sequence[int]) -> Layout:
        sizes = np.asarray(bins, np.int64)
        features = np.argsort(-sizes, kind="stable")
        return cls(features, np.r_[0, sizes[features[::TILE]].cumsum() * TILE])

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    def crew_for(self, rows: int, crew: Crew) -> Crew:
        """Small histograms of few rows are built and searched sooner than they cross between cores."""
        return crew if rows * len(self.features) + 8 * self.size >= _WORK_TO_SHARE else ALONE

    def room(self, count: int) -> NDArray[np.int64]:
        """Room for `count` histograms."""
        return aligned(count, self.size * 8).view(np.int64)
