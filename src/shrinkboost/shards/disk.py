"""A pool whose arrays are in scratch files, mapped into memory, so that the kernel can drop them and read them back.

The files have no names, so they go with the process however it ends.
"""

import contextlib
import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.atomic import scratch_folder
from shrinkboost.shards.memory import MemoryScores
from shrinkboost.shards.pool import Pool

_SMALL = 1 << 12  # bytes of an array that is not worth moving
_LEAST_FILE, _GROWTH = 1 << 26, 16  # a new file is at least this share of all so far, since each holds a descriptor
_LINE = 64


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


class Scratch:
    """Moves arrays to files. A file goes when its last array does.

    Arrays that every round rewrites stay in memory while they fit in `allowance` bytes.
    """

    def __init__(self, allowance: int) -> None:
        self._allowance = allowance
        self._file: IO[bytes] | None = None
        self._mapping: Any = b""
        self._used = 0
        self._mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self.pools: weakref.WeakSet[Pool] = weakref.WeakSet()

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # a write that failed fails again here
                self._file.close()
        self._file, self._mapping = None, b""

    def _open(self, least: int) -> None:
        self.close()
        size = max(least, _LEAST_FILE, sum(map(len, self._mappings)) // _GROWTH)
        self._file = tempfile.TemporaryFile(prefix="shrinkboost-", dir=scratch_folder())  # noqa: SIM115
        self._file.truncate(size)
        self._mapping, self._used = mmap.mmap(self._file.fileno(), size), 0
        self._mappings.add(self._mapping)

    def _moved(self, array: NDArray) -> NDArray:
        """By a write, which reports a full disk. A store into the mapping would kill the process instead."""
        try:
            if self._used + array.nbytes > len(self._mapping):
                self._open(array.nbytes)
            assert self._file
            self._file.seek(start := self._used)
            self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        except OSError as error:
            remedy = "Free some space there, name another folder in TMPDIR, or raise memory_limit"
            raise OSError(error.errno, f"{error.strerror} for scratch files. {remedy}", scratch_folder()) from error
        self._used += -(-array.nbytes // _LINE) * _LINE
        return np.ndarray(array.shape, array.dtype, self._mapping, start)

    def _refund(self, size: int) -> None:
        self._allowance += size

    def stowed(self, item: Any) -> Any:
        """The item, with the arrays moved that it holds in containers and dataclasses, or as a shard."""
        if isinstance(item, np.ndarray):
            return item if item.nbytes < _SMALL or item.dtype.hasobject or _is_mapped(item) else self._moved(item)
        if isinstance(item, tuple):
            return getattr(item, "_make", tuple)(map(self.stowed, item))
        if isinstance(item, list) and item and hasattr(item[0], "__dict__"):  # not a long list of levels
            return list(map(self.stowed, item))
        if isinstance(item, MemoryScores):
            size = sum(each.nbytes for each in vars(item).values() if type(each) is np.ndarray and not _is_mapped(each))
            if size <= self._allowance:
                self._allowance -= size
                weakref.finalize(item, self._refund, size)
                return item
        if isinstance(item, dict):
            item.update({key: self.stowed(value) for key, value in item.items()})
        elif isinstance(item, MemoryScores) or hasattr(item, "__dataclass_fields__"):
            self.stowed(vars(item))
        return item


class DiskPool[Item](Pool[Item]):
    """Each item is stowed as soon as it is made, so only one is ever in memory whole."""

    def __init__(self, items: Iterable[Item], scratch: Scratch) -> None:
        super().__init__([])
        self._scratch = scratch
        scratch.pools.add(self)
        self._items = list(map(scratch.stowed, items))

    def derive[Result](self, function: Callable[..., Result], *arguments: Any) -> DiskPool[Result]:
        return DiskPool((function(item, *arguments) for item in self._items), self._scratch)

    def close(self) -> None:
        for pool in list(self._scratch.pools):
            pool.release()
        self._scratch.close()
