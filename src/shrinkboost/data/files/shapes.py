"""Texts grouped by their shape, as 31/01/2024 has the shape 99/99/9999.

A column of a million dates or prices has a handful of shapes. Each is understood once, and NumPy reads the digits.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_TO_NINES = bytes.maketrans(b"0123456789", b"9" * 10)


class Texts(Sequence[str]):
    """Texts in UTF-8, each followed by a NUL. Those that are read by shape never become Python strings."""

    def __init__(self, packed: bytes, count: int) -> None:
        self.packed, self._count = packed, count

    @cached_property
    def listed(self) -> list[str]:
        return self.packed.decode().split("\0")[:-1]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return self.listed[place]


class Shaped(NamedTuple):
    shape: bytes
    places: NDArray  # of its texts, among all
    data: NDArray  # all the texts, in UTF-8
    starts: NDArray  # of its texts, in `data`

    def number(self, positions: Sequence[int]) -> NDArray:
        """The whole number that each text has at these positions of the shape. No positions give 0."""
        total = np.zeros(len(self.places), np.int64)
        for position in positions:
            total = total * 10 + (self.data[position:].take(self.starts) & 15)
        return total


def by_shape(texts: Sequence[str]) -> Iterator[Shaped]:
    packed = texts.packed if isinstance(texts, Texts) else "\0".join([*texts, ""]).encode()
    data, shapes, places = np.frombuffer(packed, np.uint8), packed.translate(_TO_NINES), np.arange(len(texts))
    first = shapes[: shapes.find(0) + 1]
    if len(first) * len(texts) == len(shapes) and first * len(texts) == shapes:  # as a program writes them
        yield from [Shaped(first[:-1], places, data, places * len(first))] * bool(texts)
        return
    known: dict[bytes, int] = {}
    numbers = np.fromiter(map(known.setdefault, shapes.split(b"\0"), itertools.count()), np.intp, len(texts))
    order, starts = np.argsort(numbers), np.append(0, np.flatnonzero(data == 0) + 1)
    for shape, own in zip(known, np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1), strict=True):
        yield Shaped(shape, own, data, starts[own])
