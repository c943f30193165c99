"""Cells for a column with too many levels to name, or with free text."""

import re
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from shrinkboost.data.cells import BLANK, FIRST_LEVEL
from shrinkboost.data.values import Labels, level_name

_WORD = re.compile(r"\w+")


def _bucket(text: str, buckets: int) -> int:
    """CRC-32 is linear, so similar ids would collide in step; the multiplication breaks that up."""
    return (zlib.crc32(text.encode(errors="surrogatepass")) * 0x9E3779B97F4A7C15 >> 32 & 0xFFFFFFFF) % buckets


def hashed_cells(labels: Labels, known: Mapping[str, int], buckets: int, words: bool) -> Any:
    """A CSR matrix with a column for each ordinary cell, then one for each bucket.

    A row has a 1 at its level's cell if that is `known`, and otherwise at its bucket. With `words`, it has a 1 at the
    bucket of each distinct word, in any letter case.
    """
    from scipy.sparse import csr_array

    first, used = FIRST_LEVEL + len(known), labels.used()
    names = [level_name(labels.levels[place]) for place in used.tolist()]
    if words:
        lists = [sorted({first + _bucket(word, buckets) for word in _WORD.findall(name.casefold())}) for name in names]
    else:
        lists = [[known.get(name) or (first + _bucket(name, buckets) if name else BLANK)] for name in names]
    lists.append([BLANK])
    cells = np.array([cell for each in lists for cell in each], np.int32)
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    by_level = csr_array((np.ones(len(cells), np.float32), cells, starts), shape=(len(lists), first + buckets))
    return by_level[np.where(labels.codes < 0, len(used), np.searchsorted(used, labels.codes))]
