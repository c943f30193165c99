"""Texts grouped by their shape, as 31/01/2024 has the shape 99/99/9999.

A column of a million dates or prices has a handful of shapes. Each is understood once, and NumPy reads the digits.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_TO_NINES = bytes.maketrans(b"0123456789", b"9" * 10)


class Shaped(NamedTuple):
    shape: bytes
    places: list[int]  # of its texts, among all
    data: NDArray  # all the texts, in UTF-8
    starts: NDArray  # of each in `data`

    def number(self, positions: Sequence[int]) -> NDArray:
        """The whole number that each text has at these positions of the shape. No positions give 0."""
        starts, total = self.starts[self.places], np.zeros(len(self.places), np.int64)
        for position in positions:
            total = total * 10 + (self.data[position:][starts] & 15)
        return total


def by_shape(texts: Sequence[str]) -> Iterator[Shaped]:
    joined = "\0".join(texts).encode()
    data, places = np.frombuffer(joined, np.uint8), defaultdict(list)
    for place, shape in zip(range(len(texts)), joined.translate(_TO_NINES).split(b"\0"), strict=False):
        places[shape].append(place)
    starts = np.append(0, np.flatnonzero(data == 0) + 1)
    for shape, own in places.items():
        yield Shaped(shape, own, data, starts)
