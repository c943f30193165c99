"""Cells for a column with too many levels to name, or with free text."""

import re
import zlib
from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import BLANK, FIRST_LEVEL, UNSEEN
from shrinkboost.data.values import Labels, level_name

_WORD = re.compile(r"\w+")


def _buckets(texts: Iterable[str], buckets: int) -> NDArray[np.int32]:
    """CRC-32 is linear, so similar ids would collide in step; the multiplication breaks that up."""
    sums = np.fromiter(map(zlib.crc32, map(str.encode, texts, repeat("utf-8"), repeat("surrogatepass"))), np.uint64)
    return ((sums * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) % np.uint64(buckets)).astype(np.int32)


def hashed_cells(labels: Labels, known: Mapping[str, int], buckets: int, words: bool) -> Any:
    """A CSR matrix with a column for each ordinary cell, then one for each bucket.

    A row has a 1 at its level's cell if that is `known`, and otherwise at its bucket. With `words`, it has a 1 at the
    bucket of each distinct word, in any letter case.
    """
    from scipy.sparse import csr_array

    first, used, names, codes = FIRST_LEVEL + len(known), labels.used(), labels.levels, labels.codes
    if len(used) < len(names):
        names, codes = [names[place] for place in used.tolist()], np.where(codes < 0, -1, used.searchsorted(codes))
    names = names if set(map(type, names)) <= {str} else list(map(level_name, names))

    def marks(cells: NDArray, starts: NDArray) -> Any:
        parts = np.ones(len(cells), np.float32), cells.astype(np.int32, copy=False), starts.astype(np.int32)
        return csr_array(parts, shape=(len(starts) - 1, first + buckets))

    if words:
        lists = [_WORD.findall(name.casefold()) for name in names]
        cells = np.append(first + _buckets(chain.from_iterable(lists), buckets), BLANK)
        by_level = marks(cells, np.cumsum([0, *map(len, lists), 1]))
        by_level.sum_duplicates()
        by_level.data[:] = 1
        return by_level[codes]
    cells = np.fromiter(map(known.get, names, repeat(UNSEEN)), np.int32, len(names))
    cells = np.append(np.where(cells == UNSEEN, first + _buckets(names, buckets), cells), np.int32(BLANK))
    if "" not in known and not all(names):
        cells[[place for place, name in enumerate(names) if not name]] = BLANK
    return marks(cells.take(codes), np.arange(len(codes) + 1))
