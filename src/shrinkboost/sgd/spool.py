"""Encoded rows, kept for many epochs and dealt out shuffled in bounded memory.

Rows past one chunk go to a nameless temporary file, each chunk in the order of its rows' hashes. Any run of a chunk is
then a random sample of it, so a window, which joins the same run of many chunks, is a random sample of the whole file.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray

from shrinkboost.atomic import scratch_folder
from shrinkboost.machine.exact import derive_seed, draws
from shrinkboost.sgd.batch import Batch, join

CHUNK_BYTES = 32 << 20
_PART_BYTES = 2 << 20  # learnt from at a time, while the shuffled copy is still in cache
_MOST_RUNS = 64  # in a window, from chunks that are spread evenly over the file
_KEYS = 1 << 32


@dataclass(frozen=True)
class _Stored:
    """Where a chunk's arrays begin in the file, with their types and the shapes of their elements."""

    rows: int
    places: dict[str, tuple[int, np.dtype, tuple[int, ...]]]
    classes: NDArray | None

    def read(self, file: IO[bytes], first: int, last: int) -> tuple[Batch, NDArray]:
        def run(name: str, first: int, last: int) -> NDArray:
            offset, dtype, shape = self.places[name]
            array = np.empty((last - first, *shape), dtype)
            file.seek(offset + first * dtype.itemsize * int(np.prod(shape)))
            file.readinto(array.reshape(-1))  # type: ignore[attr-defined]
            return array

        starts = run("starts", first, last + 1)
        spans = dict.fromkeys(("slots", "values"), (int(starts[0]), int(starts[-1])))
        arrays = {name: run(name, *spans.get(name, (first, last))) for name in self.places if name != "starts"}
        return Batch.from_arrays(arrays | {"starts": starts - starts[0]}, self.classes), arrays["keys"]


class Spool:
    """Call `add` for each batch, then `finish`. A row's key is the hash of its number; the lowest keys are held out."""

    def __init__(self, seed: int, shuffled: bool) -> None:
        self.seed, self.shuffled, self.rows = seed, shuffled, 0
        self._pending: list[Batch] = []
        self._stored: list[_Stored] = []
        self._file: IO[bytes] | None = None
        self._whole: tuple[Batch, NDArray] | None = None

    def add(self, batch: Batch, only: bool = False) -> None:
        """The `only` batch stays where it is, whatever its size. Others are copied: their buffers may be reused."""
        if sum(each.bytes for each in self._pending) >= CHUNK_BYTES:
            self._store()
        self._pending.append(batch if only else join([batch]))

    def _chunk(self) -> tuple[Batch, NDArray]:
        batch = self._pending[0] if len(self._pending) == 1 else join(self._pending)
        numbers = np.arange(self.rows, self.rows + len(batch))
        self._pending, self.rows = [], self.rows + len(batch)
        return batch, draws(numbers, derive_seed(self.seed, "rows"))

    def _store(self) -> None:
        batch, keys = self._chunk()
        if self.shuffled:
            order = np.argsort(keys)
            batch, keys = batch.take(order), keys[order]
        file = self._file = self._file or tempfile.TemporaryFile(dir=scratch_folder())  # noqa: SIM115
        places = {}
        try:
            for name, array in (batch.arrays() | {"keys": keys}).items():
                places[name] = file.tell(), array.dtype, array.shape[1:]
                file.write(array.reshape(-1).data)
            file.flush()
        except OSError as error:
            remedy = "the rows wait there between epochs, so free some room or set TMPDIR"
            raise OSError(error.errno, f"{error.strerror}; {remedy}", scratch_folder()) from error
        self._stored.append(_Stored(len(batch), places, batch.classes))

    def finish(self, classes: NDArray | None) -> None:
        self._classes = classes
        if self._stored:
            self._store()
        else:
            self._whole = self._chunk()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _groups(self) -> list[list[_Stored]]:
        """The chunks that share windows. A window of runs from all of very many would take too many small reads."""
        step = -(-len(self._stored) // _MOST_RUNS) if self.shuffled else len(self._stored)
        return [self._stored[first::step] for first in range(step)] or [[]]

    def _window(self, group: list[_Stored], number: int) -> tuple[Batch, NDArray]:
        if self._whole:
            batch, keys = self._whole
            return batch.relabelled(self._classes), keys
        assert self._file
        runs = [(each, each.rows * number // len(group), each.rows * (number + 1) // len(group)) for each in group]
        batches, all_keys = zip(*(each.read(self._file, first, last) for each, first, last in runs), strict=True)
        return join(batches).relabelled(self._classes), np.concatenate(all_keys)

    def lowest(self, share: float) -> Batch:
        """The rows that `parts` leaves out for this share."""
        found = []
        for group in self._groups():
            for number in range(len(group) or 1):
                batch, keys = self._window(group, number)
                found.append(batch.take(np.flatnonzero(keys < int(share * _KEYS))))
                if len(keys) and not len(found[-1]):
                    break
        return join(found)

    def parts(self, epoch: int, left_out: float = 0.0, multiple: int = 1) -> Iterator[Batch]:
        """One epoch's rows, the same on each call. Within a window, all parts but the last are multiples of a size."""
        random = np.random.default_rng([self.seed, epoch])
        windows = [(group, number) for group in self._groups() for number in range(len(group) or 1)]
        for place in random.permutation(len(windows)) if self.shuffled else range(len(windows)):
            batch, keys = self._window(*windows[place])
            rows = np.flatnonzero(keys >= int(left_out * _KEYS))
            if self.shuffled:
                random.shuffle(rows)
            step = (_PART_BYTES * len(batch) // (batch.bytes or 1) // multiple + 1) * multiple
            for first in range(0, len(rows), step):
                in_place = not self.shuffled and len(rows) == len(batch)
                yield batch.part(first, first + step) if in_place else batch.take(rows[first : first + step])
